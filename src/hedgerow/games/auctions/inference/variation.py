"""Bidders whose bids vary too much to come from one value.

A learner with one value may scatter its bids too: over bids that all earn the same, in rare experiments, or while it
is still finding its way. So variation counts only if it is costly, affects most bids, and does not narrow with time.
"""

import numpy as np
import polars as pl

from hedgerow.games.auctions.inference.book import Log
from hedgerow.numerics.arrays import Flags, Floats, SmallInts

_COSTLY, _COSTLY_IF_SLOW, _HOPELESS = 0.02, 0.08, 0.5
"""Multiplicative regrets."""
_NEIGHBOURS, _DRIFT, _WIDE = 0.2, 0.25, 1 / 3
"""Shares of the mean bid."""
_NARROWS, _ERRORS = 0.15, 2.5
# Experiments in up to a fifth of the auctions leave these quantiles alone.
_MOST_CHANGES, _TAIL = 0.6, 0.15


def _spreads(log: Log, labels: SmallInts, chosen: Flags) -> dict[str, Floats]:
    """By chosen label: how far its bids move within a context, early and late in its own history."""
    rows = chosen[labels]
    columns = {"label": labels, "bid": log.column("bid") / log.book.scales}
    columns |= {"context": log.column("context")} if log.has("context") else {}
    frame, own = pl.LazyFrame({name: column[rows] for name, column in columns.items()}), [*columns.keys() - {"bid"}]
    bid, change, third = pl.col("bid"), pl.col("change"), pl.col("third")
    frame = frame.with_columns(
        change=bid.diff().abs().over(own),
        offset=bid - bid.median().over(own),
        third=(3 * pl.int_range(pl.len()) // pl.len()).over("label"),
    )
    early, late, settled = change.filter(third == 0), change.filter(third == 2), pl.col("offset").filter(third > 0)
    size = (early.mean() + late.mean()) / 2
    # Bids that follow a value narrow as they fall, and experiments do not. Which these are is unknown, so half counts.
    fall = (bid.filter(third == 0).mean() - bid.filter(third == 2).mean()) / bid.mean()
    found = frame.group_by("label").agg(
        mean=bid.mean(),
        step=change.filter(change > 1e-9 * bid).min(),
        jitter=late.quantile(_MOST_CHANGES, "lower"),
        drift=settled.quantile(1 - _TAIL) - settled.quantile(_TAIL),
        narrowing=(early.mean() - late.mean()) / size - fall / 2,
        # Each bid enters two changes, which adds a half to the variance of their mean.
        error=(1.5 * change.var() * (1 / early.count() + 1 / late.count())).sqrt() / size,
    )
    return {column.name: column.to_numpy() for column in found.sort("label").collect()}


def varying(log: Log, labels: SmallInts, ratios: Floats, payments: Floats, judged: Flags) -> tuple[Flags, Flags]:
    """By label: whether its bids keep varying, and whether they narrow but are still too wide to tell.

    `ratios` are the least multiplicative regrets. One far below 0 means bids that follow something in the auction.
    """
    chosen, varies, explores = judged & (np.abs(ratios) > _COSTLY), np.zeros_like(judged), np.zeros_like(judged)
    if not chosen.any():
        return varies, explores
    found, ratios = _spreads(log, labels, chosen), ratios[chosen]
    jitter, mean, narrowing, error = (found[name] for name in ("jitter", "mean", "narrowing", "error"))
    usual_bid = np.maximum(mean, np.median(log.column("bid") / log.book.scales))
    scatters = jitter > np.minimum(1.5 * found["step"], _NEIGHBOURS * usual_bid)
    drifts = (found["drift"] > _DRIFT * mean) & (ratios > _COSTLY_IF_SLOW)
    learns = narrowing > np.maximum(_NARROWS, _ERRORS * error)
    # A short history shows no trend by itself, nor does that of a bidder with next to nothing to win.
    known = np.isfinite(narrowing + error)
    weights = payments[chosen][known] / (payments[chosen][known].sum() or 1.0)
    together = weights @ narrowing[known]
    if together > max(_NARROWS, _ERRORS * float(np.linalg.norm(weights * error[known]))):
        learns |= (narrowing > together - _ERRORS * error) | (ratios > _HOPELESS)
    varies[chosen], explores[chosen] = (scatters | drifts) & ~learns, scatters & learns & (jitter > _WIDE * mean)
    return varies, explores
