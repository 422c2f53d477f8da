"""What a log has and a market fitted to it lacks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.games.auctions.inference.meetings import meet_unevenly
from hedgerow.games.auctions.inference.statuses import exhausted_budgets

# Another rule may well raise a bidder's spending by half.
_NEARLY_USED_UP = 2 / 3
_MATERIAL = 0.05
_REMEDIES = {
    "contexts": "infer from the rows of one context at a time",
    "budgets": "give the scenario budgets, a period and the values before pacing",
}
_REASONS = {
    "varying values": "Bids in the log vary too much to come from one value for each bidder, and the fitted market "
    "lacks values that vary between auctions. If a column says how they vary, name it with --column "
    "value_scale=HEADER. If values changed, or bidders were still exploring, choose a steady stretch with --since.",
    "keywords": "Bidders in the log meet rivals of their own, as on keywords, and the fitted market lacks that: its "
    "bidders all meet by chance. Infer from the rows of one keyword at a time.",
}


def _share_of_revenue(estimates: Estimates, chosen: Iterable[bool]) -> float:
    paid = np.array([entry["payment"] * entry["auctions"] for entry in estimates.bidders])
    return float(paid @ np.fromiter(chosen, bool) / (paid.sum() or 1.0))


def grave_omissions(estimates: Estimates) -> list[str]:
    """Those that shaped the bids, so that a forecast without them is for another market."""
    log = estimates.log
    varies = ("varying-value" in entry["flags"] for entry in estimates.bidders)
    holds = {
        "contexts": log.has("context") and log.rows.frame.select("bidder", "context").n_unique() > len(log.rows.names),
        "budgets": _share_of_revenue(estimates, exhausted_budgets(log, _NEARLY_USED_UP)) > _MATERIAL,
        "limits": log.book.has_limits,
        "varying values": _share_of_revenue(estimates, varies) > _MATERIAL,
        "keywords": meet_unevenly(log),
    }
    return [name for name in holds if holds[name]]


def still_lacking(names: Sequence[str], game: Any) -> list[str]:
    """The grave omissions that no edit of the fitted game has made good."""
    return [
        name for name in names if (not game.is_redrawn if name == "varying values" else game.optional(name) is None)
    ]


def why_withheld(lacking: Sequence[str]) -> str | None:
    """Omissions that the log's own columns state are refused. Those that only its bids show are the answer."""
    if stated := [name for name in lacking if name not in _REASONS]:
        advice = "".join(f"{_REMEDIES[name]}, or " for name in stated if name in _REMEDIES)
        raise InputError(
            f"log: its bids depend on {' and '.join(stated)}, which the fitted market lacks, so a forecast would be "
            f"for another market; {advice}accept that with --simplify (simplify=True in Python)"
        )
    return " ".join(_REASONS[name] for name in lacking) or None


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
