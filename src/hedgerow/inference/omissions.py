"""What a log has and a market fitted to it lacks."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.inference.answer import Estimates
from hedgerow.inference.statuses import exhausted_budgets

# Another rule may well raise a bidder's spending by half.
_NEARLY_USED_UP = 2 / 3
_MATERIAL = 0.05


def _share_of_revenue(estimates: Estimates, chosen: Iterable[bool]) -> float:
    paid = np.array([entry["payment"] * entry["auctions"] for entry in estimates.bidders])
    return float(paid @ np.fromiter(chosen, bool) / (paid.sum() or 1.0))


def _grave_omissions(estimates: Estimates) -> list[str]:
    """Those that shaped the bids, so that a forecast without them is for another market."""
    log = estimates.log
    holds = {
        "contexts": log.has("context") and log.rows.frame.select("bidder", "context").n_unique() > len(log.rows.names),
        "budgets": _share_of_revenue(estimates, exhausted_budgets(log, _NEARLY_USED_UP)) > _MATERIAL,
        "limits": log.book.has_limits,
    }
    return [name for name in holds if holds[name]]


def accept_omissions(estimates: Estimates, game: Any, simplify: bool) -> list[str]:
    """The grave ones that the game still has, which are refused without `simplify`."""
    names = [name for name in _grave_omissions(estimates) if game.optional(name) is None]
    if names and not simplify:
        remedies = {
            "contexts": "infer from the rows of one context at a time",
            "budgets": "give the scenario budgets, a period and the values before pacing",
        }
        advice = "".join(f"{remedies[name]}, or " for name in names if name in remedies)
        raise InputError(
            f"{estimates.log.rows.place}: its bids depend on {' and '.join(names)}, which the fitted market lacks, "
            f"so a forecast would be for another market; {advice}accept that with --simplify (simplify=True in Python)"
        )
    return names


def caveats(estimates: Estimates) -> list[str]:
    log, found = estimates.log, []
    doubtful = [entry["status"] not in ("identified", "wide-bounds") for entry in estimates.bidders]
    if any(doubtful):
        share = _share_of_revenue(estimates, doubtful)
        found.append(
            f"{sum(doubtful):,} bidder(s), with {share:.0%} of the revenue, have only a bound or a doubtful value."
        )
    reserves = log.book.reserves / log.by_auction(log.book.scales)
    lacking = {
        "changes of reserve (it has the mean)": np.ptp(reserves) > 1e-9 * reserves.max(),
        "value scales (it has the mean)": log.scaled_by,
        "contexts": log.has("context"),
        "limits on bids": log.has("limit"),
        "budgets": log.has("budget") or log.has("pacing_multiplier") or log.rows.throttled,
        "weights": log.has("weight"),
    }
    if names := [name for name, holds in lacking.items() if holds]:
        found.append(f"The fitted market leaves out the log's {', '.join(names)}.")
    return found
