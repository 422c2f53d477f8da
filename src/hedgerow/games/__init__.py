"""Games, one module or package to a family."""

from hedgerow.games.auctions.position import PositionAuction, ProcurementAuction, SingleItemAuction
from hedgerow.games.auctions.unit_demand import UnitDemandAuction
from hedgerow.games.base import Game
from hedgerow.games.congestion.game import Congestion
from hedgerow.games.matrix import Matrix
from hedgerow.games.routing.game import Routing
from hedgerow.games.security.game import Security

__all__ = [
    "Congestion",
    "Game",
    "Matrix",
    "PositionAuction",
    "ProcurementAuction",
    "Routing",
    "Security",
    "SingleItemAuction",
    "UnitDemandAuction",
]
