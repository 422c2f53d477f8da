"""What auctions of several goods or units offer the certificate."""

import functools
from collections.abc import Mapping, Sequence
from typing import Self

from hedgerow.games.auctions.auction import Auction
from hedgerow.games.auctions.certificate.layered import LayeredMatching
from hedgerow.games.auctions.certificate.markets import Market, worth_of
from hedgerow.stability.roster import ExactOptimum, StableBenchmark
from hedgerow.stability.smoothness import Appraisal


class Stocked(Auction):
    @property
    def market(self) -> Market:
        raise NotImplementedError

    def greatest_gain(self, later: Sequence[Self]) -> float:
        return super().greatest_gain(later) * self.market.demand

    def stable_benchmarks(self) -> Mapping[str, type[StableBenchmark]]:
        return {"greedy": LayeredMatching, "optimum": ExactOptimum}

    def benchmark_appraisal(self) -> Appraisal:
        worth = functools.partial(worth_of, self.market)
        return Appraisal(worth, lambda state: worth(state.types[:, 0], state.optimal_shares(0)))
