"""A scenario fitted to a log: its bidders with their inferred values, scores, attendance and turnover."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from hedgerow.games.auctions.inference.answer import Estimates, working_values
from hedgerow.games.auctions.inference.book import Log
from hedgerow.games.auctions.inference.estimators import ROUNDING
from hedgerow.games.auctions.inference.fitted_queries import POINTS, fit_budgets, fit_queries, redrawn
from hedgerow.games.auctions.inference.grids import fit_grid, short, size_of, step_of
from hedgerow.games.auctions.inference.meetings import Stays, meet_unevenly, stays_of
from hedgerow.games.auctions.inference.pacing import pacing_of
from hedgerow.numerics.arrays import Floats, Ints

_QUANTILES = 200
_FEWEST_ROUNDS, _WORK_PER_RUN, _RUNS = 2000, 10**7, 8
_FEWEST_TURNS, _MOST_TURNS_PER_RUN = 300, 3 * 10**7
_MOST_CHAINED = 200
# Bidders are taken to overbid if this share of bids is this far over the value, or if most bidders ever bid that far.
_OFTEN, _FAR = 0.002, 0.25
_PILE, _FEWEST_IN_PILE = 0.01, 10
_LEAST_WITH_BIDS = 0.1


def money_unit(log: Log) -> float:
    """A fitted market holds every auction at the mean value scale."""
    return log.mean_scale()


def _quantiles(numbers: Floats, weights: Any, count: int) -> Floats:
    order = np.argsort(numbers)
    shares = np.cumsum(weights[order]) / weights.sum()
    return numbers[order[np.searchsorted(shares, (np.arange(count) + 0.5) / count)]]


def _seats(stays: Stays, values: Floats, total: int) -> Ints | None:
    """Each bidder's seat, if newcomers step into the place of a leaver with much the same value."""
    if (stays.end - stays.first == total).all():
        return np.arange(len(values))
    seats, free_from, held = np.zeros(len(values), dtype=np.int64), list[int](), list[list[float]]()
    for bidder in np.argsort(stays.first, kind="stable"):
        free = [seat for seat, end in enumerate(free_from) if end <= stays.first[bidder]]
        if not free:
            free, free_from, held = [len(held)], [*free_from, 0], [*held, [0.0, 1e-300]]
        if len(held) > min(_MOST_CHAINED, 1.25 * (stays.end - stays.first).sum() / total):
            return None
        seat = min(free, key=lambda seat: (-free_from[seat], abs(held[seat][0] / held[seat][1] - values[bidder])))
        seats[bidder], free_from[seat] = seat, stays.end[bidder]
        held[seat] = [held[seat][0] + values[bidder] * stays.bids[bidder], held[seat][1] + stays.bids[bidder]]
    within = np.abs(values - _medians(values, stays.bids, seats)[seats]) @ stays.bids
    return seats if within <= 0.5 * np.abs(values - _quantiles(values, stays.bids, 1)) @ stays.bids else None


def _medians(values: Floats, weights: Any, seats: Ints) -> Floats:
    if len(values) == seats.max() + 1:
        return values[np.argsort(seats)]
    return np.concatenate([_quantiles(values[seats == at], weights[seats == at], 1) for at in range(seats.max() + 1)])


def _fit_draws(log: Log, numbers: Floats, seats: Ints | None, key: str, factors_key: str) -> dict[str, Any]:
    """Scores or qualities: each seat's own level, times noise drawn afresh for each auction."""
    owners = log.column("bidder") if seats is None else seats[log.column("bidder")]
    counts = np.bincount(owners)
    levels = np.bincount(owners, numbers) / counts
    noise = numbers / np.maximum(levels, 1e-300)[owners]
    if seats is not None and np.allclose(numbers, levels[owners]):
        return {key: short(levels)}
    if seats is None and (numbers - levels[owners]).var() < 0.5 * numbers.var():
        return {key: {"choice": short(_quantiles(levels, counts, _QUANTILES))}}
    # Finer in the tails, since learners tune themselves by the extremes.
    tail = 0.5 ** np.arange(1, np.log2(max(len(numbers) / _QUANTILES, 1))) / _QUANTILES
    edges = np.sort(np.concatenate([np.linspace(0, 1, _QUANTILES + 1), tail, 1 - tail]))
    points = np.quantile(numbers if seats is None else noise, (edges[1:] + edges[:-1]) / 2)
    drawn = {"choice": short(points), "weights": short(np.diff(edges) * _QUANTILES), "redraw": True}
    return {key: drawn} | ({} if seats is None else {factors_key: short(levels)})


def _raised_to_caps(log: Log, bids: Floats, step: float, values: Floats) -> Floats:
    """A bidder who stops at a ceiling of its own, a little above its estimate, is stopping at its value.

    Where its bids pile up there, the value is anywhere short of the next step. Where they do not, the estimate is
    good to half a step, and a ceiling within that reach rules out the values below it. Each range gives its middle.
    """
    bidders, tops = log.column("bidder"), np.zeros(len(values))
    np.maximum.at(tops, bidders, bids)
    if log.mirror or (tops[bidders] == tops.max()).mean() > 0.5:
        return values
    piles_up = np.bincount(bidders, bids == tops[bidders]) >= np.maximum(_PILE * np.bincount(bidders), _FEWEST_IN_PILE)
    most = np.where(piles_up, tops + np.minimum(step, _FAR * tops), values + step / 2)
    # A constant bidder's estimate is its bid, but for rounding that depends on the order of a sum.
    is_below = values < tops * (1 - ROUNDING)
    return np.where(is_below & (tops <= np.minimum(most, (1 + 2 * _FAR) * values)), (tops + most) / 2, values)


def _overbids(estimates: Estimates, bids: Floats, values: Floats) -> bool:
    """Judged on the bidders whose values are known, since a stand-in value lies among the bidder's own bids."""
    log = estimates.log
    bidders, known = log.column("bidder"), np.array([entry["value"] is not None for entry in estimates.bidders])
    own, counts = values[bidders], np.bincount(bidders) * known
    over = np.bincount(bidders, (own - bids if log.mirror else bids - own) > _FAR * own) * known
    return bool(over.sum() > _OFTEN * counts.sum() or counts[over > 0].sum() > 0.5 * counts.sum())


def _rounds(auctions: int, seats: int, bids: float, attendance: float) -> int:
    """The log's length where that is quick to play, and otherwise enough for bidders who seldom take part to learn."""
    to_learn = min(_FEWEST_TURNS / attendance, _MOST_TURNS_PER_RUN / seats)
    return int(max(min(auctions, max(_WORK_PER_RUN / (seats * bids), to_learn)), _FEWEST_ROUNDS))


def share_with_bids(attendance: Any, seats: int) -> float:
    """The chance that anybody takes part in a round. A log has no row for the other rounds."""
    return float(1 - np.prod(1 - np.broadcast_to(attendance, seats)))


def _logged_share(attendance: Any, seats: int) -> float:
    """The share of rounds that the log holds, given each seat's attendance in those rounds."""

    def excess(share: float) -> float:
        return share_with_bids(attendance * share, seats) - share

    return brentq(excess, _LEAST_WITH_BIDS, 1.0) if excess(_LEAST_WITH_BIDS) > 1e-9 else 1.0


def _bids_and_step(log: Log) -> tuple[Floats, float]:
    bids = log.column("bid") / log.book.scales * money_unit(log)
    return bids, log.terms.tick or step_of(bids)


def bidder_values(estimates: Estimates) -> Floats:
    """Each bidder's value in the fitted market, in money."""
    values = np.maximum(working_values(estimates.bidders), 0.0) * money_unit(estimates.log)
    return _raised_to_caps(estimates.log, *_bids_and_step(estimates.log), values)


def row_values(estimates: Estimates) -> Floats:
    """Each row's value in the fitted market, in money. A bid stands in for an unknown one."""
    log = estimates.log
    if estimates.facts["values"] == "fixed":
        values = bidder_values(estimates)[log.column("bidder")]
    else:
        values = np.where(np.isnan(estimates.row_values), log.book.bids / log.book.scales, estimates.row_values)  # type: ignore[arg-type]
        values = log.shown(values) * money_unit(log)
    return values / _paces(log)[log.column("bidder")]


def _paces(log: Log) -> Floats:
    """By bidder, and 1 for all unless all are known."""
    paces = pacing_of(log).paces
    return np.ones(len(paces)) if np.isnan(paces).any() else paces.clip(1e-3)


def fit_market(estimates: Estimates) -> dict[str, Any]:
    """A scenario as plain data."""
    log, terms, book = estimates.log, estimates.log.terms, estimates.log.book
    unit, total, stays = money_unit(log), len(book.entered), stays_of(log)
    varies, bidders, paces = estimates.facts["values"] == "varying", log.column("bidder"), _paces(log)
    values, by_row, (bids, step) = bidder_values(estimates) / paces, row_values(estimates), _bids_and_step(log)
    reserve = short(float(log.shown(book.reserves / log.by_auction(book.scales)).mean()) * unit)
    queries, budgets = fit_queries(estimates, unit, paces, meet_unevenly(log)), fit_budgets(log, pacing_of(log))
    if queries or budgets:
        stays = Stays(np.zeros_like(stays.first), np.full_like(stays.end, total), stays.bids)
    seats, lengths = _seats(stays, values, total), stays.end - stays.first
    ranks = log.has("score") or log.has("quality") or terms.rates.tolist() != [1.0]
    kind = "procurement" if terms.procurement else "position" if ranks else "single-item"
    game: dict[str, Any] = {"kind": f"{kind}-auction", "rule": terms.rule, "reserve": reserve, **budgets}
    game |= {"click_rates": terms.rates.tolist()} if ranks else {}
    if seats is None:
        size = max(round(lengths.sum() / total), 1)
        game |= {"size": size, "values": {"choice": short(_quantiles(values, stays.bids, _QUANTILES))}}
        attendance = np.minimum(len(bids) / (size * total), 1.0)
    else:
        size, game["values"] = int(seats.max()) + 1, short(_medians(values, stays.bids, seats))
        attendance = np.bincount(seats, stays.bids) / total
    if varies:
        is_pooled = seats is None or (estimates.valuation.is_rare.mean() > 0.5 and not log.has("group"))
        game |= {"size": size, "values": redrawn(by_row, None if is_pooled else seats[bidders])}  # type: ignore[index]
        by_row = np.minimum(by_row, np.quantile(by_row, 1 - 0.5 / POINTS))
    game["bids"] = fit_grid(log, bids, step, by_row, reserve)
    game["overbidding"] = not varies and _overbids(estimates, bids, values)
    if queries:
        game = {key: game[key] for key in game if key not in queries[0]} | {"size": size, "queries": queries}
    logged_share = 1.0 if queries else _logged_share(attendance, size)
    attendance = attendance * logged_share
    game |= {"participation": short(attendance)} if attendance.min() < 0.999 and not queries else {}
    for column, key, factors in (("score", "scores", "score_factors"), ("quality", "qualities", "quality_factors")):
        game |= _fit_draws(log, log.column(column), seats, key, factors) if log.has(column) else {}
    usual_attendance = np.sum(attendance**2) / np.sum(attendance) / (POINTS if varies else 1)
    rounds = _rounds(
        round(total / logged_share) * (POINTS if varies else 1), size, size_of(game["bids"]), usual_attendance
    )
    return {
        "title": f"The market fitted to {log.rows.place.name}",
        "rounds": rounds,
        "warmup": rounds // 2,
        "runs": _RUNS,
        "population": {"turnover": float(f"{logged_share * (stays.end < total).sum() / lengths.sum():.3g}")},
        "game": game,
    }
