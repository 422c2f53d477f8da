"""Estimates in the user's terms, each with a status that says how far to trust it."""

from typing import Any

import numpy as np

from hedgerow.games.auctions.inference import estimators as column
from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.curves import BID_SUM, CLICKS, COST, WEIGHT
from hedgerow.games.auctions.inference.fitting import FEWEST_AUCTIONS, Fit, value_span
from hedgerow.games.auctions.inference.grids import step_of
from hedgerow.games.auctions.inference.replay import replay_rows
from hedgerow.games.auctions.inference.variation import varying
from hedgerow.numerics.arrays import Flags, Floats, SmallInts

STATUSES = {
    "never-wins": "it won nothing, so the log bounds its value on one side only",
    "always-wins": "no bid would have won much more, so the log bounds its value on one side only",
    "budget-exhausted": "a budget held its bids down, so the estimate is of the paced value, below the true one",
    "negative-regret": "it beat every constant bid, so it reacts to something: add contexts, value scales or windows",
    "varying-value": "its bids keep varying, at a cost, so it has no one value",
    "out-of-range": "its regret is least outside the range of values considered",
    "few-auctions": f"it bid in fewer than {FEWEST_AUCTIONS} auctions",
    "high-regret": "at any value it gave up over half of what it could have earned, so the estimate may be far off",
    "still-exploring": "its bids narrow, but are still too scattered to tell whether it has one value",
    "wide-bounds": "every value from low to high explains its bids equally well",
    "identified": "one value explains its bids best, though others may be plausible",
}
"""In order of precedence."""
_WIDE, _HIGH_REGRET, _RARE = 0.1, 0.5, 0.001
_USED_UP, _OFTEN = 0.95, 0.2
_BIDS_SAMPLED = 20_000


def exhausted_budgets(log: Log, share: float = _USED_UP) -> Flags:
    """By bidder: whether it was throttled or paced, or used this share of its budget in many of its periods."""
    bidders, count = log.column("bidder"), len(log.rows.names)
    held = np.array([name in log.rows.throttled for name in log.rows.names])
    if log.has("pacing_multiplier"):
        # No pacing is written as 0 by those who divide by 1 + multiplier, and as 1 by those who multiply.
        multipliers = log.column("pacing_multiplier")
        held |= log.by_bidder((multipliers > 0) & (multipliers != 1)) > _OFTEN * log.by_bidder()
    if log.has("budget") and not log.mirror:
        periods = log.column("period") if log.has("period") else 0
        pairs, places = np.unique((bidders.astype(np.int64) << 32) + periods, return_inverse=True)
        costs, budgets, dearest = replay_rows(log).cost, np.full(len(pairs), np.nan), np.zeros(len(pairs))
        np.fmax.at(budgets, places, log.column("budget"))
        np.maximum.at(dearest, places, costs)
        spent = np.bincount(places, costs * log.book.weights)
        used_up = (spent >= share * budgets) | (spent + dearest > budgets)
        held |= np.bincount(pairs >> 32, used_up, count) >= _OFTEN * np.bincount(pairs >> 32, minlength=count)
    return held


def _listed(numbers: Floats) -> list[float | None]:
    return np.where(np.isfinite(numbers), numbers, None).tolist()  # type: ignore[call-overload]


def _listed_pairs(log: Log, pairs: Floats) -> list[Any]:
    return [pair if pair != [None, None] else None for pair in _listed(np.sort(log.shown(pairs)) + 0.0)]


def _plausible(log: Log, fit: Fit) -> Floats:
    """Where regret is at most twice its least. Bids that keep to steps may miss their aim by half of one."""
    pairs, step = fit.estimates[:, [column.NEAR_LOW, column.NEAR_HIGH]], 0.0
    if not log.terms.tick and not log.scaled_by:
        step = step_of(log.column("bid")[:_BIDS_SAMPLED])
    # A value moves further than the bid that is shaded from it.
    shading = np.fmin(np.fmax(fit.estimates[:, column.LOW] * fit.earned[:, WEIGHT] / fit.earned[:, BID_SUM], 1), 2)
    return np.clip(pairs + np.outer(shading, [-step / 2, step / 2]), *value_span(log))


@np.errstate(invalid="ignore", divide="ignore")
def describe(log: Log, labels: SmallInts, fit: Fit, exhausted: Flags) -> list[dict[str, Any]]:
    """By label, which each row has. What is not known is None."""
    terms, found, means = log.terms, fit.estimates.T, fit.earned.T / fit.earned[:, WEIGHT]
    low, high, never = found[column.LOW], found[column.HIGH], means[CLICKS] == 0
    # The share of clicks forgone is the multiplicative regret at an unbounded value. Where that is tiny, or nearly as
    # small as at any other value, the few losses are slips, and say nothing of how high the value is.
    slips = np.clip(2 * found[column.RATIO], _RARE, column.FEW_CLICKS)
    always = (found[column.FORGONE] >= -column.ROUNDING) & (found[column.FORGONE] <= slips)
    outside = (found[column.OUTSIDE] > 0) & ~never & ~always
    bounded = never | always | outside | ~np.isfinite(high)
    # Where bidding one's value is best, the bid itself says more than the middle of the gap that it fell into.
    additive = np.clip(means[BID_SUM], low, high) if terms.is_truthful else (low + high) / 2
    values = {
        "additive": np.where(bounded, np.nan, additive),
        "multiplicative": np.where(bounded, np.nan, (found[column.RATIO_LOW] + found[column.RATIO_HIGH]) / 2),
        "quantal": np.where(bounded & (terms.value_range is None), np.nan, found[column.QUANTAL]),
    }
    wide = ~bounded & (high - low > _WIDE * log.shown(additive))
    payments = log.mirror * means[CLICKS] - means[COST] if log.mirror else means[COST]
    few = fit.auctions < FEWEST_AUCTIONS
    judged = ~(never | always | exhausted | few)
    varies, explores = varying(log, labels, found[column.RATIO], payments * fit.auctions, judged)
    tests = [never, always, exhausted, found[column.REGRET] < 0, varies, outside, few]
    tests += [~never & (found[column.RATIO] > _HIGH_REGRET), explores, wide]
    flags = [
        [name for name, holds in zip(STATUSES, row, strict=False) if holds] for row in np.transpose(tests).tolist()
    ]
    high, intervals, plausible = high.copy(), fit.intervals.copy(), _plausible(log, fit)
    # Such a bidder's regret is nearly flat, and least at the price of its last few clicks, which may be any amount.
    cautious = np.clip(np.fmin(found[column.NEAR_LOW], means[BID_SUM]), *value_span(log))
    low = np.where(always & (found[column.REGRET] != 0), cautious, low)
    plausible[always, 0] = np.fmin(plausible[:, 0], low)[always]
    high[always] = plausible[always, 1] = value_span(log)[1]
    high[exhausted] = plausible[exhausted, 1] = np.inf
    if log.mirror and not terms.value_range:
        # A seller that never wins may have a cost above every reserve.
        low, plausible = (np.where(ends <= log.mirror / 2, -np.inf, ends) for ends in (low, plausible))
    intervals[bounded] = np.nan
    ends = np.sort(log.shown(np.column_stack([low, high])))
    entries = {
        "value": _listed(log.shown(values[terms.estimator])),
        "low": _listed(ends[:, 0]),
        "high": _listed(ends[:, 1]),
        "regret": _listed(found[column.REGRET]),
        "multiplicative_regret": _listed(np.round(found[column.RATIO], 12) + 0.0),
        "status": [(own or ["identified"])[0] for own in flags],
        "flags": flags,
        "interval": _listed_pairs(log, intervals),
        "plausible": _listed_pairs(log, plausible),
        **{f"{name}_value": _listed(log.shown(numbers)) for name, numbers in values.items()},
        "auctions": fit.auctions.tolist(),
        "mean_bid": log.shown(means[BID_SUM]).tolist(),
        "clicks": means[CLICKS].tolist(),
        "payment": payments.tolist(),
    }
    return [dict(zip(entries, row, strict=True)) for row in zip(*entries.values(), strict=True)]
