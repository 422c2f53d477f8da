"""Fitted values corrected for the bias that one kind of learner leaves in them.

Bidders who explore a lot win more, or less, than their values warrant. Simulating the log with such bidders and
inferring from that shows by how much, and the values are moved until the simulated log gives the real one's estimates.
"""

from typing import Any

import numpy as np

from hedgerow.core.scenario import Scenario
from hedgerow.engine.playing import run_scenario
from hedgerow.games.auctions.bid_measure import log_rows
from hedgerow.games.auctions.inference.answer import estimate_values
from hedgerow.games.auctions.inference.market import fit_market
from hedgerow.games.auctions.inference.terms import Terms
from hedgerow.numerics.arrays import Floats

_RUNS_BY_STEP = (1, 2, 4)
_FURTHEST = 0.5


def values_of(game: Any) -> Floats:
    """The numbers in a fitted market's `values`: one for each seat, or equally likely ones."""
    values = game["values"] if isinstance(game, dict) else dict(game.values) if game.is_drawn else game.values
    return np.array(values["choice"] if isinstance(values, dict) else values, dtype=np.float64)


def moved_alike(values: Floats, fitted: Any, corrected: Any) -> Floats:
    """Bidders' values, moved as those of a fitted game were in the corrected one."""
    before, after = values_of(fitted), values_of(corrected)
    order = np.argsort(before)
    return values + np.interp(values, before[order], (after - before)[order])


def _with_values(game: Any, values: Floats) -> Any:
    return game.with_settings(values=game.values.with_settings(choice=values) if game.is_drawn else values)


def _inferred(scenario: Scenario, terms: Terms, count: int) -> Floats:
    """`count` quantiles of the values that are fitted to one simulated log."""
    result = run_scenario(scenario, threads=1)
    rows = log_rows(result.data, result.scenario).drop("slot", "price", "true_value").collect()
    if rows.is_empty():
        return np.full(count, np.nan)
    values = values_of(fit_market(estimate_values(rows, terms))["game"])
    return np.quantile(values, (np.arange(count) + 0.5) / count, method="inverted_cdf")


def calibrated(scenario: Scenario, terms: Terms, auctions: int) -> Any:
    """The scenario's game with corrected values, taking its players to have begun learning as the log began."""
    game: Any = scenario.game
    kept = {key: getattr(terms, key) for key in ("rule", "click_rates", "procurement", "estimator", "rationality")}
    simple, fitted = Terms(**kept, bootstrap=0, values="fixed"), values_of(game)
    order, values, seed = np.argsort(fitted), fitted.copy(), scenario.seed
    # A seller's stake is its margin under the reserve.
    room = _FURTHEST * np.abs(game.reserve - fitted if terms.procurement else fitted)
    for runs in _RUNS_BY_STEP:
        log = {"game": _with_values(game, values), "rounds": min(auctions, scenario.rounds), "warmup": 0, "runs": 1}
        # Other seeds than the forecast's own.
        seeds, seed = [(seed + 1 + run) % 2**63 for run in range(runs)], seed + runs
        found = [
            _inferred(scenario.with_settings(**log, seed=each, measure="bid-log", events=[]), simple, len(values))
            for each in seeds
        ]
        values[order] += np.nan_to_num(fitted[order] - np.mean(found, axis=0))
        values = np.clip(values, np.maximum(fitted - room, 0.0), fitted + room)
    return _with_values(game, values)
