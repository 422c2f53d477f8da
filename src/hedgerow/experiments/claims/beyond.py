"""Cycles that beat Nash, oligopoly, coalitions and exploits."""

from collections.abc import Iterator
from typing import Any

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, at_most, exactly, near, study

_GAMES = {
    "two phases": ([[[1, 0, 4], [4, 3, 1]], [[5, 4, 2], [0, 3, 4]]], 22 / 9),
    "three phases": ([[[2, 5, 1], [5, 1, 5], [3, 1, 1]], [[4, 3, 1], [1, 4, 3], [2, 1, 2]]], 9 / 2),
    "five phases": ([[[4, 2, 3], [1, 4, 0], [2, 1, 5]], [[3, 4, 1], [0, 3, 5], [4, 1, 3]]], 577 / 126),
    "no gain": ([[[1, 3, 5], [0, 2, 1]], [[3, 2, 0], [0, 2, 3]]], 8 / 3),
}


@study
def pennies_ring() -> Iterator[Any]:
    """On a ring of matching pennies, learning cycles and beats the only Nash equilibrium, whose welfare is under 3."""
    for reward, welfare in ((2, 2.99757), (100, 100.4641), (8, 8.98038)):
        path = hr.dynamics.replicator(hr.games.CyclicMatchingPennies(reward=reward), [0.2, 0.5, 0.7], 1000)
        yield Claim(f"Replicator's mean welfare, reward {reward}", near(welfare, 1e-4), path.mean_welfare)
    yield path
    cycle = " ".join(map("".join, path.verdict.itinerary or []))
    yield Claim("Its cycle", exactly("HHT HTT HTH TTH THH THT"), cycle)
    yield Claim("Hedge's welfare, reward 8", near(8.99813, 1e-5), hr.run("pennies-ring").summary()["value"])


@study
def price_fixing() -> Iterator[Any]:
    """Bertrand firms without regret can keep much of a monopoly's profit."""
    for size, share in ((4, 0.310087), (3, 0.456407), (2, 0.721648)):
        answer = hr.solve(hr.games.Bertrand(size=size, steps=20), "agreement")
        found = answer.summary()["agreement"]["share_of_monopoly"]
        yield Claim(f"Best share of monopoly profit, {size} firms", near(share, 1e-6), found)
    yield answer
    run = hr.run("price-fixing").summary()
    yield Claim("Two coordinated firms' share", near(0.721648, 1e-4), run["value"] / run["optimum"])
    yield Claim("Their regret per round", at_most(1e-4), run["regret"]["external"])


@study
def cournot() -> Iterator[Any]:
    """Cournot firms without regret earn the Nash profit, and no agreement earns more."""
    yield (result := hr.run("cournot"))
    yield Claim("Three learners' profit", near(3 / 16, 1e-3), result.summary()["value"])
    best = hr.solve("cournot", "agreement").summary()["agreement"]["profit"]
    yield Claim("The best agreement's", near(3 / 16, 1e-7), best)


@study
def coalitions() -> Iterator[Any]:
    """Cournot firms that may form coalitions lose far less to competition."""
    counts = [len(hr.dynamics.stable_partitions(firms)) for firms in (10, 20, 50, 100)]
    yield Claim("Stable partitions of 10, 20, 50 and 100 firms", exactly([3, 10, 90, 1013]), counts)
    found = hr.solve("coalitions", "coalitions").summary()["coalitions"]
    yield Claim("Price of anarchy of 20 firms", near(1.5625, 1e-9), found["price_of_anarchy"])
    yield (result := hr.run("coalitions"))
    shortfall = (result.data["equilibrium"] - result.data["value"]).values[0, -10:].mean()
    yield Claim("Learning coalitions' last profit, short of Nash", near(0, 0.005), shortfall)


@study
def bait_and_switch() -> Iterator[Any]:
    """A leader takes more than the Stackelberg value from mean-based learners, but not from swap-regret ones."""
    yield (
        answer := hr.exploit(
            "bait-and-switch", ["hedge", "ftpl", "blum-mansour", "internal-regret-matching", "treeswap"]
        )
    )
    found = answer.summary()
    yield Claim("Stackelberg value", near(0, 1e-9), found["stackelberg"])
    yield Claim("Best schedule", near(0.9, 1e-9), found["value"])
    for replay, expected in zip(found["replays"], [at_least(0.85)] * 2 + [at_most(0.02)] * 3, strict=True):
        yield Claim(f"Taken from {replay['learner']}", expected, replay["leader"])
    for name, (payoffs, value) in _GAMES.items():
        best = hr.exploit({"kind": "matrix", "payoffs": payoffs}, None).summary()["value"]
        yield Claim(f"Best schedule in a game with {name}", near(value, 1e-8), best)


@study
def no_regret_buyer() -> Iterator[Any]:
    """A seller earns more from a mean-based buyer than any posted price could."""
    yield (answer := hr.exploit("no-regret-buyer"))
    yield Claim("Best posted price", near(1 / 4, 1e-9), answer.summary()["stackelberg"])
    yield Claim("Best schedule", near(1 / 3, 1e-9), answer.summary()["value"])
    seller = hr.run("no-regret-buyer", {"game.per_value": True}).summary()["players"][0]["payoff"]
    yield Claim("Taken from one Hedge for each value", near(1 / 3, 0.005), seller)
    game: Any = hr.load_game("no-regret-buyer")
    yield Claim("From a buyer who never overbids", near(7 / 24, 1e-9), game.falling_reserve.revenue)
