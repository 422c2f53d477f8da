"""Efficiency under turnover, after Lykouris, Syrgkanis and Tardos."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, at_most, between, exactly, near, study


def _theorem(example: str, share: float, expected: tuple[float, float, float], rounds: int) -> Iterator[Any]:
    """The example as it stands, and then at a turnover of 1 / ln(players).

    `expected` holds the measured, certified and advance efficiencies that the example's comment states.
    """
    yield (result := hr.run(example))
    slow = result.summary()
    fast = hr.run(example, {"population.turnover": 1 / math.log(slow["size"]), "rounds": rounds}).summary()
    chain, most = slow["certificate"], slow["certificate"]["largest_turnover"]
    yield Claim("Measured efficiency at turnover 0.001", near(expected[0], 0.02), 1 / slow["ratio"])
    yield Claim("Certified efficiency", near(expected[1], 0.02), chain["efficiency"])
    yield Claim("It reaches the theorem's share", at_least(share), chain["efficiency"])
    yield Claim("Efficiency known in advance", near(expected[2], 0.02), chain["advance"]["efficiency"])
    yield Claim("Largest turnover at which the theorem's share is known in advance", between(1e-9, 1), most)
    yield Claim("Measured efficiency at turnover 1 / ln(players)", at_least(share), 1 / fast["ratio"])
    yield Claim("The advance bound is empty there", exactly(True), fast["certificate"]["advance_tuned"]["empty"])


@study
def turnover_congestion() -> Iterator[Any]:
    """Under turnover, affine congestion costs at most 2.5 (1 + 0.1) times the changing optimum."""
    yield from _theorem("turnover-congestion", 1 / (2.5 * 1.1), (0.98, 0.4, 0.25), 1000)


@study
def turnover_matching() -> Iterator[Any]:
    """Under turnover, a matching market keeps 1 / (4 (1 + 0.1)) of the changing optimum."""
    yield from _theorem("turnover-matching", 1 / (4 * 1.1), (0.87, 0.75, 0.37), 500)


@study
def turnover_substitutes() -> Iterator[Any]:
    """Under turnover, a large market with gross substitutes keeps 1 / (2 (1 + 0.1)) of the changing optimum."""
    yield from _theorem("turnover-substitutes", 1 / (2 * 1.1), (0.97, 0.77, 0.3), 300)


@study
def hedge_falls_behind() -> Iterator[Any]:
    """Plain Hedge falls behind an adaptive learner as the best road changes."""
    yield (curve := hr.turnover_curve("hedge-falls-behind"))
    payoffs = [player["payoff"] for player in hr.run("hedge-falls-behind").summary()["players"]]
    yield Claim("Hedge's cost over the default's, side by side", near(1.3, 0.1), sum(payoffs[:6]) / sum(payoffs[6:]))
    hedge, adaptive = (point["measured"] for point in curve.points[:2])
    yield Claim("Efficiency lost when all use Hedge", at_least(0.1), adaptive - hedge)


@study
def stable_benchmarks() -> Iterator[Any]:
    """Greedy and private benchmarks stay near the optimum, and move few players."""
    market = {"kind": "unit-demand-auction", "rule": "first-price", "values": {"uniform": [0.1, 1]}}
    greedy, exact = (hr.stability.Follower(market | {"size": 200, "items": 200}, way) for way in ("greedy", "optimum"))
    # Bidders take the most valuable item within a layer. That is worth 0.03 at first, and wears off as they leave.
    share = greedy.turn_over(600) / exact.turn_over(600)
    yield Claim("Layered matching's share of the optimum, in its first 600 replacements", near(0.93, 0.01), share)
    yield Claim("Others that it moves per replacement", near(1, 0.2), greedy.changes_per_replacement)
    yield Claim("Others that the exact optimum moves", near(14, 2), exact.changes_per_replacement)
    share = greedy.turn_over(3000) / exact.turn_over(3000)
    yield Claim("Layered matching's share in the next 3,000", near(0.908, 0.005), share)

    types = [{"strategies": [[first], [second]]} for first, second in itertools.combinations(range(6), 2)]
    links = {"kind": "congestion", "size": 1000, "costs": [[0, link] for link in range(1, 7)], "types": types}
    private, best = hr.stability.Follower(links, "private", kappa=100), hr.stability.Follower(links, "optimum")
    yield Claim("Private congestion over the optimum", between(1, 1.03), private.turn_over(3000) / best.turn_over(3000))
    yield Claim("Others that it moves per replacement", at_most(5), private.changes_per_replacement)

    large = market | {"size": 10_000, "items": 4, "values": {"uniform": [0, 1]}}
    pairs = large | {"kind": "combinatorial-auction", "demand": 2}
    for name, game, noise in (("matching", large, 5), ("substitutes", pairs, 10)):
        auction = hr.stability.Follower(game | {"supplies": 250 * noise}, "private", noise=noise)
        auction.turn_over(20)
        yield Claim(f"Private {name}: share of the optimum", near(0.9, 0.02), auction.value / auction.optimum)
        yield Claim(f"Private {name}: times oversold", exactly(0), auction.failures)
