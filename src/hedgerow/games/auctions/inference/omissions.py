"""What a log has and a scenario fitted to it lacks, and what no log of its kind can say."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.games.auctions.inference.audit import has_no_losers
from hedgerow.games.auctions.inference.bid_values import MATERIAL, share_of_revenue
from hedgerow.games.auctions.inference.replay import book_under
from hedgerow.games.auctions.inference.statuses import exhausted_budgets
from hedgerow.games.auctions.pricing import TIE

# Another rule may well raise a bidder's spending by half.
_NEARLY_USED_UP = 2 / 3


def omissions(estimates: Estimates, game: Mapping[str, Any]) -> list[str]:
    """What shaped the log's bids and is not in the fitted `game`, so that learners there play another market."""
    log = estimates.log
    reserves = log.book.reserves / log.by_auction(log.book.scales)
    holds = {
        "contexts": log.has("context") and log.rows.frame.select("bidder", "context").n_unique() > len(log.rows.names),
        "budgets": share_of_revenue(estimates.bidders, exhausted_budgets(log, _NEARLY_USED_UP)) > MATERIAL,
        "limits": log.book.has_limits,
        "value scales": np.ptp(log.book.scales) > 0 and not log.mirror and (np.ptp(reserves) > 1e-9 or not reserves[0]),
    }
    by_query = "values" in game.get("queries", [{}])[0]
    return [name for name in holds if holds[name] and not (by_query if name == "contexts" else name in game)]


def still_lacking(names: Sequence[str], game: Any) -> list[str]:
    """The omissions that no edit of the fitted game has made good."""
    return [name for name in names if name != "budgets" or game.optional(name) is None]


def why_withheld(lacking: Sequence[str]) -> str | None:
    if not lacking:
        return None
    return (
        f"The log's bids depend on {' and '.join(lacking)}, which this scenario lacks. Forecast from the log itself: "
        "give what-if the answer of `infer`, or a scenario as `hedgerow infer --scenario` wrote it from a file."
    )


def why_unusable(estimates: Estimates) -> str | None:
    """Faults of the log that no fit would show."""
    log, checked = estimates.log, estimates.facts["audit"]
    if checked and checked["mismatches"] > MATERIAL * len(log.book.entered):
        return f"{checked['mismatches']:,} rows of the log disagree with its stated rules. Correct the rules first."
    if has_no_losers(log) and not log.mirror and np.diff(log.book.starts).max() == 1:
        return "No auction in the log has a second bid, so it does not show the competition. Add the losing bids."
    if share_of_revenue(estimates.bidders, (name in log.rows.throttled for name in log.rows.names)) > MATERIAL:
        return "Bidders were throttled, and the log does not say how the throttle would answer other rules."
    return None


def refuse_unseen(estimates: Estimates, proposal: Mapping[str, Any]) -> None:
    """A looser reserve admits bids that the log must show, and know the values of."""
    log, book = estimates.log, estimates.log.book
    if "reserve" not in proposal or not (log.terms.reserve or log.has("reserve")):
        return
    logged = np.broadcast_to(book.reserves, len(book.entered))
    if (book_under(log, **proposal).reserves < logged * (1 - 1e-5)).mean() <= MATERIAL:
        return
    side = "above" if log.mirror else "below"
    problem = f"reserve: {proposal['reserve']:g} is {side} the log's own, and"
    if not (short := book.bids * book.scores < log.reserves * (1 - TIE)).any():
        raise InputError(f"{problem} the log has no bids {side} that, so it cannot say who else would bid")
    if estimates.facts["values"] == "varying" and np.isnan(estimates.row_values[short]).mean() > 0.5:  # type: ignore[index]
        raise InputError(f"{problem} under {log.terms.rule} a bid that is sure to miss it says nothing of its value")


def caveats(estimates: Estimates) -> list[str]:
    """On the values."""
    sound = ("identified", "wide-bounds", "budget-exhausted")
    varies = estimates.facts["values"] == "varying"
    doubtful = [
        entry["status"] == "always-wins" if varies else entry["status"] not in sound for entry in estimates.bidders
    ]
    share = share_of_revenue(estimates.bidders, doubtful)
    words = f"{sum(doubtful):,} bidder(s), with {share:.0%} of the revenue, have only a bound or a doubtful value."
    return [words] * any(doubtful)


def simplifications(estimates: Estimates, game: Mapping[str, Any]) -> list[str]:
    """On the fitted scenario."""
    log = estimates.log
    reserves = log.book.reserves / log.by_auction(log.book.scales)
    lacking = {
        "changes of reserve (it has the mean)": np.ptp(reserves) > 1e-9 * reserves.max(),
        "value scales (it has the mean)": log.scaled_by,
        "weights": log.has("weight"),
    }
    names = [*omissions(estimates, game), *(name for name, holds in lacking.items() if holds)]
    names = [name for name in names if name != "value scales"]
    return [f"The scenario leaves out the log's {', '.join(names)}."] * bool(names)
