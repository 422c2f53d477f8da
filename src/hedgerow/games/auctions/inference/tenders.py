"""Procurement with no reserve, where nothing but a rival's bid limits what a firm could have been paid."""

import polars as pl

from hedgerow.games.auctions.inference.terms import Terms

_STRAY, _USUAL = 1.5, 0.9


def _lowest_two(frame: pl.DataFrame) -> pl.DataFrame:
    """By valid bid in a tender `auction`, in units of the value scale: the tender's lowest bid, and its next."""
    valid = frame.filter(pl.col("bid") >= pl.col("limit").fill_null(0.0)) if "limit" in frame else frame
    offer = pl.col("bid") / (pl.col("value_scale") if "value_scale" in frame else 1.0)
    lowest, following = offer.min().over("auction"), offer.sort().shift(-1).first().over("auction")
    return valid.select("auction", "bidder", offer=offer, lowest=lowest, following=following)


def highest_price(frame: pl.DataFrame) -> float:
    """The most that any firm could have won a tender with. Higher bids change nobody's outcome."""
    return _lowest_two(frame).select(pl.col("following").fill_null(pl.col("lowest")).max()).item() or 1.0


def unopposed(frame: pl.DataFrame, terms: Terms) -> pl.Series:
    """By row: whether its tender has no reserve, and no rival to the winner but for a stray bid.

    Any high enough price would make such a tender outweigh all the winner's others. A bid is stray if it is far above
    both the winning bid and what the winner usually has to beat.
    """
    if not terms.procurement or terms.reserve:
        return pl.repeat(False, len(frame), eager=True)
    wins = pl.col("offer") == pl.col("lowest")
    to_beat = pl.when(wins).then("following").otherwise("lowest")
    usual = pl.max_horizontal(to_beat.quantile(_USUAL, "lower").over("bidder"), "offer")
    is_alone = pl.col("following").is_null() | (wins & (usual > 0) & (to_beat > _STRAY * usual))
    tenders = _lowest_two(frame).filter(is_alone)["auction"]
    is_open = pl.col("reserve").is_null().all().over("auction") if "reserve" in frame else True
    return frame.select(pl.col("auction").is_in(tenders.implode()) & is_open).to_series()
