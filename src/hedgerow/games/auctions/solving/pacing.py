"""The pacing equilibrium: multipliers at which each bidder is unpaced, or just meets its budget or its target.

Ties must be split in the right shares, so an auction is first shared out by a logit in the logarithms of the bids. Its
temperature is then lowered step by step, while Newton's method follows the multipliers.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from hedgerow.games.auctions.accounts import accounts
from hedgerow.games.auctions.liquid import optimum_of_queries
from hedgerow.games.auctions.pricing import ALL_PAY, FIRST_PRICE, RULES
from hedgerow.games.auctions.solving.rounds import Rounds, rounds_of
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.lp import NEVER, Deadline
from hedgerow.settings import SettingError

_HOTTEST, _COLDEST, _COLDEST_FOR_SAMPLES, _COOLING = 0.5, 1e-7, 1e-4, 0.5
_STEPS, _CLOSE_ENOUGH = 60, 1e-3
_MOST_MULTIPLIER = 8.0
_MOST_ROWS_FOR_OPTIMUM = 100_000
_NO_BID = -700.0


class Limits(NamedTuple):
    """By seat."""

    budgets: Floats
    targets: Floats
    """0 for a bidder whose multiplier keeps its return high enough."""
    caps: Floats
    """The logarithm of an unpaced bidder's multiplier."""


class _Outcome:
    """The market at given logarithms of the multipliers."""

    def __init__(self, rounds: Rounds, limits: Limits, pays_bid: bool, logs: Floats, heat: float) -> None:
        self.rounds, self.limits, self.logs, self.heat = rounds, limits, logs, heat
        auctions, firsts = rounds.auctions, rounds.starts[:-1]
        self.scores = scores = logs[rounds.seats] + np.log(rounds.values * rounds.scores)
        # An unpaced bid that just meets the reserve is accepted.
        floors = np.maximum(np.log(np.maximum(rounds.reserves, 1e-300)), _NO_BID) - 12 * heat
        self.best = best = np.maximum(np.maximum.reduceat(scores, firsts), floors)
        odds = np.exp((scores - best[auctions]) / heat)
        self.shares = odds / (np.add.reduceat(odds, firsts) + np.exp((floors - best) / heat))[auctions]
        self.setters = np.arange(len(scores)) if pays_bid else self._best_rivals(scores)
        asked = np.where(self.setters >= 0, np.exp(scores[self.setters]), 0.0)
        self.is_contested = (self.setters >= 0) & (asked >= rounds.reserves[auctions])
        clicks = rounds.weights[auctions] * self.shares * rounds.qualities
        self.costs = clicks * np.maximum(asked, rounds.reserves[auctions]) / rounds.scores
        self.worths = clicks * rounds.values
        self.spends, self.gains = self.by_seat(self.costs), self.by_seat(self.worths)
        # Room so small that it vanishes with the heat lets a bidder who wins nothing count as content.
        stakes = self.by_seat(rounds.weights[auctions] * rounds.qualities * rounds.values)
        self.room = 0.01 * heat * stakes + 1e-290
        self.owed = limits.targets * self.spends + self.room / 2
        self.slacks = np.array(
            [
                limits.caps - logs,
                heat * (np.log(limits.budgets + self.room) - np.log(self.spends + self.room / 2)),
                np.where(limits.targets > 0, heat * np.log((self.gains + self.room) / self.owed), np.inf),
            ]
        )
        self.excess = self.slacks.min(axis=0)

    def by_seat(self, rows: Floats) -> Floats:
        return np.bincount(self.rounds.seats, rows, len(self.logs)).astype(np.float64, copy=False)

    def _best_rivals(self, scores: Floats) -> Ints:
        """By row, or -1."""
        rounds, rows = self.rounds, np.arange(len(scores))

        def best(scores: Floats) -> Ints:
            is_best = scores == np.maximum.reduceat(scores, rounds.starts[:-1])[rounds.auctions]
            return np.maximum.reduceat(np.where(is_best & (scores > -np.inf), rows, -1), rounds.starts[:-1])

        first = best(scores)[rounds.auctions]
        return np.where(rows == first, best(np.where(rows == first, -np.inf, scores))[rounds.auctions], first)

    def slopes(self) -> Any:
        """How fast each bidder's `excess` falls as each logarithm rises."""
        rounds, size, kept = self.rounds, len(self.logs), self.shares > 1e-14
        places, shape = (rounds.auctions[kept], rounds.seats[kept]), (len(rounds.weights), size)
        shares = sparse.csr_array((self.shares[kept], places), shape)

        def through_shares(rows: Floats) -> Any:
            return sparse.diags_array(self.by_seat(rows)) - sparse.csr_array((rows[kept], places), shape).T @ shares

        kept_prices = kept & self.is_contested
        pairs = rounds.seats[kept_prices], rounds.seats[self.setters[kept_prices]]
        spends = through_shares(self.costs) + self.heat * sparse.csr_array(
            (self.costs[kept_prices], pairs), (size, size)
        )
        is_capped, is_paced, on_target = self.slacks.argmin(axis=0) == np.arange(3)[:, None]
        per_spend = is_paced / (self.spends + self.room / 2) + on_target * self.limits.targets / self.owed
        gains = sparse.diags_array(on_target / (self.gains + self.room)) @ through_shares(self.worths)
        return sparse.diags_array(1.0 * is_capped) + sparse.diags_array(per_spend) @ spends - gains

    def gap(self) -> float:
        """The largest violation of a condition, as a share: overspending, needless pacing, or a lower bid winning."""
        limits, scale = self.limits, 1e-3 * self.gains.sum() / len(self.gains) + 1e-290
        with np.errstate(invalid="ignore"):
            of_budget = np.nan_to_num((limits.budgets - self.spends) / np.maximum(limits.budgets, scale), nan=np.inf)
        of_value = (self.gains - limits.targets * self.spends) / np.maximum(self.gains, scale)
        slack = np.minimum(of_budget, np.where(limits.targets > 0, of_value, np.inf))
        tops = np.maximum(self.best, np.log(np.maximum(self.rounds.reserves, 1e-300)))[self.rounds.auctions]
        outbid = -self.shares * np.expm1(self.scores - tops)
        return float(max(np.abs(np.minimum(slack, -np.expm1(self.logs - limits.caps))).max(), outbid.max()))


def _settle(now: _Outcome, pays_bid: bool, deadline: Deadline) -> _Outcome:
    """Implicit steps of raising each multiplier by its excess. They lengthen into Newton's as the excess shrinks."""
    best, damping = now, 0.01
    for _ in range(_STEPS):
        if np.abs(now.excess).max() < _CLOSE_ENOUGH * now.heat * min(1.0, 100 * now.heat**0.5):
            return now
        deadline.check()
        shift = damping * np.abs(now.excess) / now.heat + 1e-9
        step = np.nan_to_num(spsolve(sparse.csc_array(now.slopes() + sparse.diags_array(shift)), now.excess))
        reach = now.heat / damping
        logs = np.minimum(now.logs + np.clip(step, -reach, reach), now.limits.caps)
        then = _Outcome(now.rounds, now.limits, pays_bid, logs, now.heat)
        grew = np.linalg.norm(then.excess) / np.linalg.norm(now.excess)
        if grew > 1.01 and damping < 1:
            damping *= 4
            continue
        now, damping = then, damping / 2 if grew <= 1.01 else damping
        best = min(best, now, key=lambda outcome: float(np.linalg.norm(outcome.excess)))
    return best


def _limits(game: Any, pays_bid: bool) -> tuple[Limits, Floats]:
    """Also each seat's target for liquid welfare."""
    targets = np.ones(game.seats) * (1.0 if game.targets is None else game.targets)
    maximises = np.isin(np.arange(game.seats), game.value_maximisers)
    maximises |= game.targets is not None and not game.value_maximisers
    caps = np.where(maximises, (1.0 if pays_bid else _MOST_MULTIPLIER) / targets, 1.0)
    caps = np.minimum(caps, 1.0) if game.overbidding is False else caps
    return Limits(game.budgets_per_round, targets * (maximises & (not pays_bid)), np.log(caps)), targets


def pacing(game: Any, deadline: Deadline = NEVER) -> dict[str, Any]:
    """Each bidder bids one multiple of its value in all its auctions, and its limits hold on average."""
    if game.mirror or RULES[game.rule] == ALL_PAY:
        raise SettingError("rule", "pacing is solved for sales at the first or the second price")
    if game.rates[1:].any():
        raise SettingError("click_rates", "pacing is solved for one slot only")
    if game.has_personal_reserves:
        raise SettingError("reserve", "pacing is solved only where an auction's bidders face one reserve and no floors")
    rounds, pays_bid = rounds_of(game), RULES[game.rule] == FIRST_PRICE
    limits, targets = _limits(game, pays_bid)
    heat, coldest = _HOTTEST, _COLDEST_FOR_SAMPLES if rounds.sampled else _COLDEST
    best = now = _settle(_Outcome(rounds, limits, pays_bid, np.minimum(limits.caps, 0.0), heat), pays_bid, deadline)
    before = now.logs
    while (heat := heat * _COOLING) >= coldest:
        # Tied bids differ by a multiple of the heat, so their path is nearly straight in it.
        guesses = now.logs, np.minimum(now.logs + _COOLING * (now.logs - before), limits.caps)
        starts = (_Outcome(rounds, limits, pays_bid, logs, heat) for logs in guesses)
        start = min(starts, key=lambda outcome: float(np.linalg.norm(outcome.excess)))
        before, now = now.logs, _settle(start, pays_bid, deadline)
        best = min(now, best, key=_Outcome.gap)
    multipliers, optimum = np.exp(best.logs), None
    if not rounds.sampled and len(rounds.seats) <= _MOST_ROWS_FOR_OPTIMUM:
        worths = rounds.values * rounds.qualities / targets[rounds.seats]
        rows = rounds.auctions, rounds.seats, worths
        optimum = optimum_of_queries(rounds.weights, *rows, limits.budgets, np.ones(1), deadline)
    return {
        "multipliers": multipliers.tolist(),
        "revenue": float(best.spends.sum()),
        "welfare": float(best.gains.sum()),
        "liquid_welfare": float(np.minimum(best.gains / targets, limits.budgets).sum()),
        "liquid_optimum": optimum,
        "gap": best.gap(),
        "sampled_auctions": rounds.sampled or None,
        "bidders": accounts(game, multipliers, best.gains, best.spends),
    }
