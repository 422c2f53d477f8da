"""The limit on writing a game out as a table of payoffs."""

import math
from collections.abc import Sequence

from hedgerow.errors import InputError
from hedgerow.formats.table import MOST_PAYOFFS, MOST_PLAYERS
from hedgerow.numerics.limits import check_memory


def check_table_size(actions: Sequence[int]) -> None:
    """Refuse a table for players with these numbers of actions unless it is quick to build."""
    if len(actions) > MOST_PLAYERS or len(actions) * math.prod(actions) > MOST_PAYOFFS // 10:
        raise InputError(
            f"{len(actions):,} players with up to {max(actions):,} actions each are too many to write as a table, "
            f"which holds at most {MOST_PAYOFFS // 10:,} payoffs"
        )
    check_memory(16 * len(actions) * math.prod(actions), "the table of payoffs", "use fewer players or actions")
