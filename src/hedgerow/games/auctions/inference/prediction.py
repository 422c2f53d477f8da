"""A forecast made on the log's own auctions, and checked on a part of them that the fit did not see."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.games.auctions.inference import pools
from hedgerow.games.auctions.inference.agreement import FITS_WITHIN, change
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.games.auctions.inference.bid_values import share_of_revenue
from hedgerow.games.auctions.inference.book import Book, Log, reserves_by_row
from hedgerow.games.auctions.inference.inversion import has_independent_bids
from hedgerow.games.auctions.inference.pacing import Pacing, pacing_of
from hedgerow.games.auctions.inference.rebidding import PASSES, Bidders, Outcome, rebid
from hedgerow.games.auctions.inference.replay import book_under, payments, replay_rows, surplus
from hedgerow.games.auctions.inference.terms import Terms
from hedgerow.games.auctions.inference.valuation import BID_FUNCTION, ONE_MULTIPLIER, ONE_VALUE, Valued
from hedgerow.games.auctions.pricing import FIRST_PRICE, clear
from hedgerow.numerics.arrays import Flags, Floats, SmallInts
from hedgerow.report.progress import Bar

CLEARED_AGAIN = "same bids"
OUTCOMES = ("revenue", "welfare")
_STRETCHES, _HELD_OUT_EVERY = 24, 3
_HEADROOMS = (1.4, 1.0, 2.5)
"""Multiples of its lower bound at which a value with no upper bound is tried, the likeliest first."""
# Replies to a whole bid function overshoot, and ripple through it, unless they are slow.
_STEPS = {ONE_VALUE: 0.3, ONE_MULTIPLIER: 0.3, BID_FUNCTION: 0.08}
_EXPLORING, _MANY = 0.04, 0.3
"""A multiplicative regret, and a share of revenue."""
_MOST_CELLS, _BIDS_PER_CELL = 12, 400
# Bidders never reply exactly. The allowance for that is a part of revenue, and a part of the effect of their replies.
_ALLOWANCE, _ALLOWANCE_FOR_REPLIES = 0.012, 0.07
_Sums = dict[str, Floats]


class Assumption(NamedTuple):
    bidding: str
    headroom: float | None = None

    @property
    def label(self) -> dict[str, Any]:
        return {
            "bidding": self.bidding,
            "headroom": self.headroom,
            "learner": None,
            "turnover": None,
            "newcomers": None,
        }


def _terms(log: Log, proposal: Mapping[str, Any]) -> Terms:
    return log.terms.model_copy(update={key: proposal[key] for key in ("rule", "click_rates") if key in proposal})


def doubt_about_replies(estimates: Estimates, proposal: Mapping[str, Any]) -> str | None:
    """Why bidders with one value each might not end up at their best replies."""
    log = estimates.log
    if estimates.facts["values"] == "varying":
        return None
    explores = (
        (entry["multiplicative_regret"] or 0) > _EXPLORING and entry["status"] != "budget-exhausted"
        for entry in estimates.bidders
    )
    if share_of_revenue(estimates.bidders, explores) > _MANY:
        return "Bidders in the log often stray from their best bids, so the outcome depends on how they learn."
    is_certain = pools.has_steady_score(log, log.column("bidder")).all()
    if is_certain and any(each.pays_bid and len(each.rates) > 1 for each in (log.terms, _terms(log, proposal))):
        return "With fixed values and scores, first prices for several slots may cycle, by how bidders learn."
    return None


def _cells(labels: SmallInts, values: Floats) -> SmallInts:
    """Each label's rows cut by value, so that high and low values can be shaded differently."""
    sizes, order, ranks = np.bincount(labels), np.lexsort((values, labels)), np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return pools.numbered(labels, ranks * np.clip(sizes // _BIDS_PER_CELL, 1, _MOST_CELLS)[labels] // sizes[labels])


def _in_equilibrium(book: Book, values: Floats) -> Outcome:
    """By revenue equivalence, symmetric bidders win and on average pay the same under either rule."""
    cleared = clear("second-price", book.slots.rates[:-1], values, book.starts, reserves=book.reserves)
    bids = cleared.cost / np.maximum(cleared.clicks, 1e-300) if book.rule == FIRST_PRICE else values
    return Outcome(bids, cleared.clicks, cleared.cost)


def _ratio(new: Floats, old: Floats) -> tuple[float | None, float | None]:
    """The change, and its standard error over paired stretches of the log."""
    if (rise := change(new.sum(), old.sum())) is None:
        return None, None
    return rise, float(np.std(new - (1 + rise) * old) / old.mean() / np.sqrt(max(len(old) - 1, 1)))


@dataclass
class Market:
    """The log's auctions, with what is known of the bidders in them."""

    estimates: Estimates
    bar: Bar

    def __post_init__(self) -> None:
        self.log, self.valuation = self.estimates.log, self.estimates.valuation
        self.pacing: Pacing = pacing_of(self.log)
        auctions = len(self.log.book.entered)
        self.stretches = self.log.book.auctions.astype(np.int64) * min(_STRETCHES, auctions) // auctions
        self.held_out = self.stretches % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        self.auctions = self.log.by_auction(self.log.book.weights).sum()
        self.valued = {account: self.valuation.under(account) for account in self.accounts()}

    def accounts(self) -> list[str]:
        """Bids alone cannot tell a multiplier from a bid function. Advertisers mostly use the first, so it leads."""
        log = self.log
        if self.estimates.facts["values"] == "fixed":
            return [ONE_VALUE]
        if log.mirror:
            return [BID_FUNCTION]
        is_for_ads = log.has("score") or len(log.terms.rates) > 1 or log.has("pacing_multiplier")
        return [ONE_MULTIPLIER, BID_FUNCTION] if is_for_ads else [BID_FUNCTION, ONE_MULTIPLIER]

    def assumptions(self) -> Iterator[Assumption]:
        for account, valued in self.valued.items():
            is_open = valued.is_floor.any() or np.isnan(self.pacing.paces).any()
            yield from (Assumption(account, headroom) for headroom in (_HEADROOMS if is_open else [None]))

    def _values(self, valued: Valued, headroom: float | None) -> tuple[Floats, Floats]:
        """By row before any pacing, and by bidder the pace in the log."""
        log, room = self.log, headroom or 1.0
        paces = np.nan_to_num(self.pacing.paces, nan=1 / room).clip(1e-3)
        values = valued.values / paces[log.column("bidder")]
        # A seller's margin is raised, since its value is only the mirror of a cost.
        base = log.book.bids if log.mirror else 0.0
        return np.where(valued.is_floor, base + (values - base) * room, values), paces

    def _sums(self, outcome: Outcome, values: Floats) -> _Sums:
        """By stretch of the log."""
        log, book = self.log, self.log.book
        columns = {"revenue": payments(log, outcome.clicks, outcome.cost)}
        columns["welfare"] = surplus(log, values) * outcome.clicks
        # Weighted by clicks, since a bid that cannot win may be anything.
        columns["mean_bid"] = payments(log, outcome.clicks, outcome.clicks * outcome.bids)
        columns["clicks"] = outcome.clicks
        return {name: np.bincount(self.stretches, each * book.weights).astype(float) for name, each in columns.items()}

    def frozen(self, proposal: Mapping[str, Any], values: Floats | None = None) -> _Sums:
        cleared = replay_rows(self.log, **proposal)
        if values is None:
            values = self._values(next(iter(self.valued.values())), _HEADROOMS[0])[0]
        return self._sums(Outcome(self.log.book.bids, cleared.clicks, cleared.cost), values)

    @functools.cached_property
    def is_symmetric(self) -> bool:
        """Whether each auction sells one item to bidders who are alike, independent and free of budgets."""
        book, labels = self.log.book, self.valuation.shared_strategies
        are_alike = (labels == labels[book.starts[book.auctions]]).all() and np.isinf(self.pacing.budgets).all()
        return bool(are_alike) and has_independent_bids(self.log, labels)

    def played(self, assumption: Assumption, proposal: Mapping[str, Any], valued: Valued | None = None) -> _Sums:
        log, valuation, account = self.log, self.valuation, assumption.bidding
        book, valued = book_under(log, **proposal), valued or self.valued[account]
        values, paces = self._values(valued, assumption.headroom)
        if account == BID_FUNCTION and self.is_symmetric and len(book.slots.rates) == 2:
            self.bar.advance(PASSES)
            return self._sums(_in_equilibrium(book, values), values)
        labels, bidders = valuation.strategies, log.column("bidder")
        if account == BID_FUNCTION:
            labels = _cells(valuation.shared_strategies, values / book.scales)
        elif account == ONE_VALUE and valuation.is_rare.any():
            labels = pools.numbered(labels, _cells(labels, values / book.scales) * valuation.is_rare)
        # A reserve that changes with each auction may be secret, unless bids are shares of it.
        is_known = log.mirror or min(np.ptp(book.reserves), np.ptp(book.reserves / log.by_auction(book.scales))) < 1e-9
        knows = pools.has_steady_score(log, labels) & bool(is_known)
        floors = reserves_by_row(book) / book.scores * (knows & (account != ONE_MULTIPLIER))
        shares = np.ones(int(labels.max()) + 1)
        if book.rule == log.book.rule:
            above = np.maximum([book.bids - floors, values * paces[bidders] - floors], 0)
            shares = np.clip(np.bincount(labels, above[0]) / np.maximum(np.bincount(labels, above[1]), 1e-300), 0.01, 1)
        who = Bidders(bidders.copy(), labels, values, floors, shares, self.pacing.budgets, paces)
        truthful = _terms(log, proposal).is_truthful and not book.has_limits
        return self._sums(rebid(book, who, truthful, _STEPS[account], self.bar.advance), values)

    def needs_no_replies(self, proposal: Mapping[str, Any]) -> bool:
        """Whether both rules are truthful and no budget binds under either."""
        log, pacing = self.log, self.pacing
        if not (log.terms.is_truthful and _terms(log, proposal).is_truthful) or pacing.is_held.any():
            return False
        return bool((log.by_bidder(replay_rows(log, **proposal).cost) <= pacing.budgets).all())

    def figures(self, sums: _Sums) -> dict[str, float]:
        means = {name: float(sums[name].sum() / self.auctions) for name in OUTCOMES}
        return means | {"mean_bid": float(sums["mean_bid"].sum() / (sums["clicks"].sum() or 1.0))}

    def checked(self, assumption: Assumption) -> dict[str, Any]:
        """Values fitted to two thirds of the log, played under its own rules, against the other third."""
        valued = self.valuation.under(assumption.bidding, ~self.held_out)
        played = self.played(assumption, {}, valued)
        logged = self.frozen({}, self._values(valued, assumption.headroom)[0])
        unseen: Flags = np.bincount(self.stretches, self.held_out) > 0
        found = {name: _ratio(played[name][unseen], logged[name][unseen]) for name in FITS_WITHIN}
        fits = all(
            gap is not None and abs(gap) <= most + min(2 * (error or 0.0), most)
            for name, most in FITS_WITHIN.items()
            for gap, error in [found[name]]
        )
        gaps, errors = ({name: pair[at] for name, pair in found.items()} for at in (0, 1))
        return {"gap": gaps, "standard_error": errors, "fits": fits, "value_correction": None}

    def compared(self, new: _Sums, old: _Sums) -> dict[str, Any]:
        figures, errors = dict[str, Any](), dict[str, Any].fromkeys(OUTCOMES)
        for name in OUTCOMES:
            figures[name] = self.figures(new)[name]
            figures[f"{name}_change"], errors[f"{name}_change"] = _ratio(new[name], old[name])
        return figures | {"standard_error": errors}


def _headline(forecasts: Sequence[Mapping[str, Any]], frozen: Mapping[str, Any], gap: float) -> dict[str, Any]:
    """The first assumption that fits, in a range over all that do, widened by chance and by inexact replies."""
    ranges = dict[str, Any]()
    for key in (f"{name}_change" for name in OUTCOMES):
        known = [each for each in forecasts if each["fits"] and each[key] is not None]
        ranges[key], ends = None, []
        for each in known:
            allowance = 2 * each["standard_error"][key]
            if each["bidding"] != CLEARED_AGAIN and (each[key] or frozen[key]):
                replies = _ALLOWANCE_FOR_REPLIES * abs(each[key] - (frozen[key] or 0.0))
                allowance = float(np.linalg.norm([allowance, _ALLOWANCE + replies, gap]))
            ends += [max(each[key] - allowance, -1.0), each[key] + allowance]
        if known:
            ranges[key] = {"estimate": known[0][key], "low": min(ends), "high": max(ends)}
    return ranges


def predict(estimates: Estimates, proposals: Sequence[Mapping[str, Any]], bar: Bar) -> dict[str, Any]:
    """`log`, `baselines`, and for each of `proposals` its ranges, `frozen` and `forecasts`."""
    market = Market(estimates, bar)
    logged, is_plain = market.frozen({}), [market.needs_no_replies(each) for each in proposals]
    # Bidders with one value who scatter their bids would do so differently under another reserve.
    assumptions = [each for each in market.assumptions() if not all(is_plain) or each.bidding == ONE_VALUE]
    bar.expect(PASSES * len(assumptions) * (2 + len(proposals)), "Bidding again")
    present = [market.played(each, {}) for each in assumptions]
    baselines: list[dict[str, Any]] = [
        each.label | market.figures(sums) | market.checked(each)
        for each, sums in zip(assumptions, present, strict=True)
    ]
    gap = next((abs(each["gap"]["revenue"]) for each in baselines if each["fits"]), 0.0)
    answers = []
    for proposal, plain in zip(proposals, is_plain, strict=True):
        frozen = market.compared(market.frozen(proposal), logged)
        forecasts = [Assumption(CLEARED_AGAIN).label | {"fits": True} | frozen] * plain
        for assumption, old, baseline in zip(assumptions, present, baselines, strict=True):
            if not plain or assumption.bidding == ONE_VALUE:
                new = market.played(assumption, proposal)
                forecasts.append(assumption.label | {"fits": baseline["fits"]} | market.compared(new, old))
        basis = CLEARED_AGAIN if plain else "best replies"
        answers.append(_headline(forecasts, frozen, gap) | {"basis": basis, "frozen": frozen, "forecasts": forecasts})
    notes = []
    if (unknown := np.isnan(market.pacing.paces)).any():
        notes.append(
            f"Budgets held {unknown.sum():,} bidder(s) back, and the log does not say from what values. The range "
            f"allows for up to {max(_HEADROOMS):g} times the paced ones; a pacing_multiplier column would narrow it."
        )
    return {"proposals": answers, "log": market.figures(logged), "baselines": baselines, "notes": notes}
