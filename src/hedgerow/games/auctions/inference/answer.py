"""From a log to every bidder's estimates."""

import copy
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.errors import InputError, choices
from hedgerow.games.auctions.inference.audit import audit, finite, has_no_losers
from hedgerow.games.auctions.inference.bid_log import read_bid_log
from hedgerow.games.auctions.inference.book import Log, open_log
from hedgerow.games.auctions.inference.fitting import fit
from hedgerow.games.auctions.inference.sets import Curve, RationalizableSet, curve_of, set_of
from hedgerow.games.auctions.inference.statuses import describe, exhausted_budgets
from hedgerow.games.auctions.inference.terms import Terms
from hedgerow.games.auctions.inference.tidying import tidy
from hedgerow.numerics.arrays import Flags, Floats, SmallInts

_USUAL_RESAMPLES, _BOOTSTRAP_UP_TO = 200, 200_000
_MOST_LINES = 1000
_BY_WINDOW = ("value", "low", "high", "regret", "multiplicative_regret", "status", "auctions", "mean_bid")

RANGES = {
    "interval": "covers chance in the log at 95%, and not bidders' lasting mistakes, so it often misses the true value",
    "plausible": "holds the values that need at most twice the least regret, and is no confidence interval",
}


@dataclass(repr=False)
class Estimates:
    """What a log says about its bidders' values."""

    log: Log
    bidders: list[dict[str, Any]]
    facts: dict[str, Any]
    file: Path | None

    def summary(self) -> dict[str, Any]:
        """Plain data: what `--json` prints."""
        return {"bidders": list(map(dict, self.bidders)), **copy.deepcopy(self.facts)}

    def _rows(self, bidder: object) -> SmallInts:
        names = self.log.rows.names
        if str(bidder) not in names:
            raise InputError(f"bidder: there is none named {bidder!r}; {choices(bidder, names[:50])}")
        return np.flatnonzero(self.log.column("bidder") == names.index(str(bidder))).astype(np.int32)

    def rationalizable_set(self, bidder: object) -> RationalizableSet:
        """Every pair of a value and a regret that explains this bidder's bids."""
        return set_of(self.log, self._rows(bidder))

    def curve(self, bidder: object) -> Curve:
        """The clicks and payments that each constant bid would have brought this bidder, all contexts together."""
        pooled = replace(self.log.rows, frame=self.log.rows.frame.drop("context", strict=False))
        return curve_of(replace(self.log, rows=pooled), self._rows(bidder))

    def __repr__(self) -> str:
        return f"<Inference: {len(self.bidders):,} bidders in {self.facts['auctions']:,} auctions>"


def _add_windows(log: Log, bidders: list[dict[str, Any]], exhausted: Flags) -> list[dict[str, Any]]:
    """Estimate each bidder again in each of several stretches with equally many auctions. Returns the stretches."""
    windows, auctions = log.terms.windows, log.rows.auctions
    if windows > len(auctions):
        raise InputError(f"windows: must be at most the number of auctions, {len(auctions):,}; got {windows}")
    of_auction = np.arange(len(auctions)) * windows // len(auctions)
    pairs = log.column("bidder").astype(np.int64) * windows + of_auction[log.book.auctions]
    pairs, labels = np.unique(pairs, return_inverse=True)
    stretches = labels.astype(np.int32)
    found = describe(log, stretches, fit(log, stretches, len(pairs)), exhausted[pairs // windows])
    for pair, entry in zip(pairs.tolist(), found, strict=True):
        own = bidders[pair // windows].setdefault("windows", [])
        own.append({"window": pair % windows} | {key: entry[key] for key in _BY_WINDOW})
    marks = auctions["time" if "time" in auctions else "auction"]
    edges = np.searchsorted(of_auction, np.arange(windows + 1)).tolist()
    return [{"first": str(marks[edges[at]]), "last": str(marks[edges[at + 1] - 1])} for at in range(windows)]


def _add_truth(log: Log, bidders: list[dict[str, Any]]) -> float | None:
    """Returns the median relative error."""
    truth = log.column("true_value")
    with np.errstate(all="ignore"):
        means = log.by_bidder(np.nan_to_num(truth)) / log.by_bidder(~np.isnan(truth))
    for entry, mean in zip(bidders, means, strict=True):
        entry["true_value"] = finite(mean)
    known = [entry for entry in bidders if entry["true_value"] and entry["value"] is not None]
    return float(np.median([abs(entry["value"] / entry["true_value"] - 1) for entry in known])) if known else None


def working_values(bidders: list[dict[str, Any]]) -> Floats:
    """Where the value is only bounded, the nearest within the bounds to the mean bid stands in."""
    value, low, high, bid = (
        np.array([entry[key] for entry in bidders], dtype=float) for key in ("value", "low", "high", "mean_bid")
    )
    return np.where(np.isnan(value), np.fmin(np.fmax(bid, low), high), value)


def _median(bidders: list[dict[str, Any]], terms: Terms) -> dict[str, Any]:
    """Over all bidders, since those with an estimate are no fair sample: they are the ones who sometimes win.

    A bid stands in well for a value under a truthful rule. Under another, estimates must outnumber the stand-ins.
    """
    estimated = [entry for entry in bidders if entry["value"] is not None]
    is_known = terms.is_truthful or 2 * len(estimated) >= len(bidders)
    return {
        "median_value": float(np.median(working_values(bidders))) if is_known else None,
        "rests_on": {
            "bidders": len(bidders),
            "estimated": len(estimated),
            "identified": sum(entry["status"] == "identified" for entry in estimated),
        },
    }


def estimate_values(source: Any, terms: Terms) -> Estimates:
    table = read_bid_log(source, terms.columns, terms.procurement, terms.dates)
    headers, rows = table.headers, tidy(table, terms)
    del table
    log = open_log(rows, terms)
    checked, notes = audit(log), log.notes
    if checked and checked["mismatches"]:
        notes.append(
            f"{checked['mismatches']:,} row(s) disagree with the stated rules. Check the rule, the click rates, the "
            "reserve and the scores, and that slots count from 1, before trusting any value."
        )
    if rows.respelled:
        named = ", ".join(map(repr, rows.respelled[:3])) + ", ..." * (len(rows.respelled) > 3)
        notes.append(f"Spellings that differ only in white space or case were merged for {named}.")
    if "unopposed" in rows.dropped:
        notes.append("Tenders with no reserve and no rival, or only a stray bid, are left out: no price limits them.")
    if has_no_losers(log):
        notes.append("No auction has a loser. If the log leaves out losing bids, these estimates are wrong.")
    usual = _USUAL_RESAMPLES * (len(rows.frame) <= _BOOTSTRAP_UP_TO)
    resamples, exhausted = usual if terms.bootstrap is None else terms.bootstrap, exhausted_budgets(log)
    labels = log.column("bidder")
    found = describe(log, labels, fit(log, labels, len(rows.names), resamples), exhausted)
    bidders: list[dict[str, Any]] = [{"bidder": name} | entry for name, entry in zip(rows.names, found, strict=True)]
    facts = {
        "rule": terms.rule,
        "procurement": terms.procurement,
        "estimator": terms.estimator,
        "rows": len(rows.frame),
        "auctions": len(rows.auctions),
        "columns": headers,
        "value_scale": log.scaled_by,
        **_median(bidders, terms),
        "bootstrap": resamples,
        "ranges": dict(RANGES),
        "audit": checked,
        "dropped": {
            fault: {"count": len(lines), "lines": lines[:_MOST_LINES].tolist()} for fault, lines in rows.dropped.items()
        },
        "notes": notes,
    }
    if terms.windows > 1:
        facts["windows"] = _add_windows(log, bidders, exhausted)
    if log.has("true_value"):
        facts["median_error"] = _add_truth(log, bidders)
    return Estimates(log, bidders, facts, rows.place.resolve() if isinstance(source, str | os.PathLike) else None)
