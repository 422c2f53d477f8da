"""Values inferred from logs, and forecasts of a change of rules."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hedgerow as hr
from hedgerow.core.claims import Claim, at_least, at_most, exactly, near, study

TERMS: dict[str, Any] = {"click_rates": [1, 0.6, 0.35], "reserve": 0.1}


def ad_market(rule: str, learner: str, seed: int, overbidding: bool = True, **settings: Any) -> dict[str, Any]:
    """Six bidders with values uniform on [0.3, 1] and noisy scores, for three slots."""
    game = {"kind": "position-auction", "rule": rule, **TERMS, "overbidding": overbidding}
    game |= {"values": np.random.default_rng(seed).uniform(0.3, 1, 6), "bids": {"count": 31, "high": 1.5}}
    game |= {"scores": {"lognormal": [0, 0.3], "redraw": True}}
    feedback = "bandit" if learner.startswith("exp3") else "full"
    return {"game": game, "players": learner, "feedback": feedback, "rounds": 20_000, "seed": seed} | settings


def inferred_from(scenario: dict[str, Any], **options: Any) -> Any:
    """Play the scenario, and infer from its log."""
    with tempfile.TemporaryDirectory() as folder:
        hr.run(scenario | {"measure": "bid-log"}, progress=False).write_log(log := Path(folder) / "bids.parquet")
        return hr.infer(log, scenario["game"]["rule"], **TERMS, **options)


def relative_errors(answer: Any, key: str = "value") -> list[float]:
    """A bidder without an estimate counts as a miss."""
    bidders = answer.summary()["bidders"]
    return [np.inf if entry[key] is None else abs(entry[key] / entry["true_value"] - 1) for entry in bidders]


def direct_change(scenario: dict[str, Any], rule: str, fitted: dict[str, Any]) -> float:
    """The change in revenue with the true values, over as many rounds and runs as the fitted market plays."""
    same = scenario | {key: fitted[key] for key in ("rounds", "warmup", "runs")} | {"seed": scenario["seed"] + 1000}
    old, new = (hr.run(same, changes, progress=False).summary()["revenue"] for changes in ({}, {"game.rule": rule}))
    return new / old - 1


@study
def inferred_values() -> Iterator[Any]:
    """The values of learning bidders can be read from their bids, without assuming equilibrium."""
    for rule, most in (("gsp", 0.02), ("gfp", 0.04)):
        hedge = [inferred_from(ad_market(rule, "hedge", seed), bootstrap=0) for seed in range(10)]
        error = float(np.median(list(map(relative_errors, hedge))))
        yield Claim(f"Median error under {rule.upper()}, with Hedge", at_most(most), error)
    yield hedge[0]
    yield Claim("Rows that the audit disputes", exactly(0), sum(each.facts["audit"]["mismatches"] for each in hedge))


@study
def frozen_bids() -> Iterator[Any]:
    """From GSP to first price, frozen bids promise more revenue, while bidders who relearn bring less."""
    scenario = ad_market("gsp", "hedge", 0)
    answer = inferred_from(scenario, bootstrap=0)
    yield (forecast := hr.what_if(answer, rule="gfp", learners="hedge", turnover=0, progress=False))
    proposal = forecast.summary()["proposals"][0]
    change = proposal["forecasts"][0]["revenue_change"]
    yield Claim("Change in revenue with frozen bids", at_least(0.1), proposal["frozen"]["revenue_change"])
    yield Claim("Change with bidders who relearn", at_most(0), change)
    yield Claim(
        "Its miss against the true values", near(0, 0.02), change - direct_change(scenario, "gfp", answer.scenario())
    )
