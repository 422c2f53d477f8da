"""A log's rows put in order: auctions by time, with bidders numbered, and faulty rows refused or dropped."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow._numba.compile import compiled
from hedgerow.errors import InputError
from hedgerow.games.auctions.inference.bid_log import LogTable, read_time
from hedgerow.games.auctions.inference.names import merge_spellings
from hedgerow.games.auctions.inference.ordering import order_by_label
from hedgerow.games.auctions.inference.tenders import unopposed
from hedgerow.games.auctions.inference.terms import Terms
from hedgerow.numerics.arrays import Ints, SmallInts

_LINES_NAMED = 5


@dataclass(frozen=True)
class Rows:
    place: Path
    frame: pl.DataFrame
    """By auction in order of time. `bidder` and `context` are numbers from 0."""
    starts: Ints
    """Auction a has the rows from `starts[a]` up to `starts[a + 1]`."""
    auctions: pl.DataFrame
    """Each auction's label and, if the log has it, its time."""
    names: list[str]
    throttled: set[str]
    dropped: dict[str, Ints]
    """Lines, by their fault."""
    respelled: list[str]
    """The bidders whose names the log spells in several ways."""
    groups: list[str]


def _starts(labels: pl.Series) -> Ints:
    changes = labels.tail(-1) != labels.head(-1)
    return np.concatenate([[0], np.flatnonzero(changes.to_numpy()) + 1, [len(labels)]])


def _as_numbers(labels: pl.Series) -> pl.Series | None:
    numbers = labels if labels.dtype.is_numeric() else labels.cast(pl.String).cast(pl.Float64, strict=False)
    return None if numbers.has_nulls() else numbers


def _is_in_order(heads: pl.DataFrame) -> bool:
    """Whether stretches of rows that begin so are whole auctions, in the order that `_by_auction` wants."""
    numbers = _as_numbers(heads["auction"])
    rising = numbers is not None and (numbers > numbers.shift()).all()
    in_order = heads["time"].is_sorted() if "time" in heads else rising or numbers is None
    return in_order and (rising or heads["auction"].n_unique() == len(heads))


def _codes(labels: pl.Series) -> SmallInts:
    """Small numbers that are equal where the labels are."""
    ends: Any = (labels.min(), labels.max()) if labels.dtype in (pl.Int32, pl.Int64) else (0, np.inf)
    if ends[1] - ends[0] < len(labels):
        return (labels - ends[0]).cast(pl.Int32).to_numpy()
    if labels.dtype.is_numeric():
        return labels.rank("dense").cast(pl.Int32).to_numpy()
    return labels.cast(pl.String).cast(pl.Categorical(pl.Categories.random())).to_physical().cast(pl.Int32).to_numpy()


def _by_auction(frame: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
    """Auctions go by time, then by number if their labels are numbers, and otherwise as they first appear."""
    starts = _starts(frame["auction"])
    if _is_in_order(frame.select(pl.col("^(auction|time)$").gather(starts[:-1]))):
        return frame, starts
    codes = _codes(frame["auction"])
    order, starts = order_by_label(codes, int(codes.max()) + 1)
    starts = starts[np.diff(starts, prepend=-1) > 0]
    firsts = order[starts[:-1]]
    keys = {"number": _as_numbers(frame["auction"].gather(firsts)), "first": firsts}
    if "time" in frame:
        keys = {"time": np.minimum.reduceat(frame["time"].to_physical().to_numpy()[order], starts[:-1])} | keys
    turns = pl.DataFrame(keys).select(pl.arg_sort_by(*keys)).to_series()
    if not turns.is_sorted():
        sizes, begun = np.diff(starts)[turns], starts[turns]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        order = order[np.repeat(begun - starts[:-1], sizes) + np.arange(len(frame))]
    return frame[order], starts


def _numbered(labels: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each label's place among the distinct ones, which are sorted so that b2 comes before b10."""
    if labels.dtype.is_numeric():
        distinct = labels.unique().sort()
        names = distinct.cast(pl.String).str.strip_suffix(".0")
        return distinct.search_sorted(labels).cast(pl.Int32).alias(labels.name), names.to_list()
    categories = pl.Categories.random()
    coded = labels.cast(pl.String).cast(pl.Categorical(categories))
    codes = coded.to_physical()
    distinct = categories.to_series().drop_nulls()
    padded = pl.col("name").str.replace_all(r"\d+", "0" * 20 + "$0").str.replace_all(r"0*(\d{20})", "$1")
    known = pl.DataFrame({"name": distinct, "code": distinct.cast(coded.dtype).to_physical()}).sort(padded, "name")
    places = np.zeros(known["code"].to_numpy().max() + 1, dtype=np.int32)
    places[known["code"].to_numpy()] = np.arange(len(known))
    return pl.Series(labels.name, places).gather(codes), known["name"].to_list()


@compiled
def _has_repeats(starts: Ints, bidders: SmallInts, last_seen: Ints) -> bool:
    for auction in range(len(starts) - 1):
        for row in range(starts[auction], starts[auction + 1]):
            if last_seen[bidders[row]] == auction:
                return True
            last_seen[bidders[row]] = auction
    return False


def _drop_faults(place: Path, frame: pl.DataFrame, terms: Terms) -> tuple[pl.DataFrame, dict[str, Ints]]:
    """Of a bidder's several bids in one auction, the one that would win is kept."""
    bids = frame.select("line", "auction", "bidder", "bid")
    bids = bids.sort("bid", descending=not terms.procurement, nulls_last=True, maintain_order=True)
    faults = {
        "missing": frame.filter(pl.col("bid").is_null())["line"],
        "repeated": bids.filter(~pl.struct("auction", "bidder").is_first_distinct())["line"],
    }
    lines = {fault: np.sort(found.to_numpy()).astype(np.int64) for fault, found in faults.items() if len(found)}
    allowed = np.concatenate([[], *(found for fault, found in lines.items() if fault in terms.drop)])
    words = {"missing": "with no bid", "repeated": "with a further bid by the same bidder in the same auction"}
    problems = [
        f"{len(found):,} {fault} bid(s): rows {words[fault]}, at line {', '.join(map(str, found[:_LINES_NAMED]))}"
        + (", ..." if len(found) > _LINES_NAMED else "")
        for fault, found in lines.items()
        if not np.isin(found, allowed).all()
    ]
    if problems:
        kept = f" (each bidder's {'lowest' if terms.procurement else 'highest'} bid stays)" * ("repeated" in lines)
        option = f"--drop {','.join(lines)}, or drop={list(lines)} in Python"
        raise InputError(f"{place}: {'; '.join(problems)}. Correct them, or leave them out with {option}{kept}")
    return frame.filter(~pl.col("line").is_in(pl.concat(faults.values()).implode())), lines


def _within(table: LogTable, terms: Terms) -> pl.DataFrame:
    place, frame = table.place, table.frame
    for key in ("since", "until"):
        if (given := getattr(terms, key)) is None:
            continue
        if "time" not in frame:
            raise InputError(f"{key}: {place} has no time column; name one, as in --column time=auction")
        began, moment = pl.col("time").min().over("auction"), read_time(key, given, table)
        frame = frame.filter(began >= moment if key == "since" else began < moment)
        if frame.is_empty():
            raise InputError(f"{key}: this leaves no auction of {place}; got {given}")
    return frame


def tidy(table: LogTable, terms: Terms) -> Rows:
    place, frame, throttled, dropped = table.place, _within(table, terms), set[str](), dict[str, Ints]()
    bidders, names = _numbered(frame["bidder"])
    frame, names, respelled = merge_spellings(place, frame.with_columns(bidders), names, terms.case)
    if "throttled" in frame:
        throttled = {names[number] for number in frame.filter("throttled")["bidder"].unique()}
        frame = frame.filter(~pl.col("throttled")).drop("throttled")
    if frame["bid"].has_nulls():
        frame, dropped = _drop_faults(place, frame, terms)
    if frame.is_empty():
        raise InputError(f"{place}: no bid is left in it; it needs a row for each auction and bidder")
    frame, starts = _by_auction(frame)
    if _has_repeats(starts, frame["bidder"].to_numpy(), np.full(len(names), -1)):
        frame, dropped = _drop_faults(place, frame, terms)
        frame, starts = _by_auction(frame)
    if (alone := unopposed(frame, terms)).all():
        raise InputError(f"{place}: no tender has a rival bid or a reserve; add the losing bids, or give --reserve")
    if alone.any():
        dropped["unopposed"] = np.sort(frame["line"].filter(alone).to_numpy()).astype(np.int64)
        frame, starts = _by_auction(frame.filter(~alone))
    if respelled or len(frame) < len(bidders):
        bidders, kept = _numbered(frame["bidder"])
        frame, names = frame.with_columns(bidders), [names[int(number)] for number in kept]
    auctions = frame.select(pl.col("^(auction|time)$").gather(starts[:-1]))
    if "group" in frame:
        frame = frame.with_columns(pl.col("group").cast(pl.String).fill_null(""))
    words = [name for name in ("context", "group") if frame.schema.get(name) == pl.String]
    frame = frame.with_columns(pl.col(words).str.to_lowercase())
    groups = _numbered(frame["group"])[1] if "group" in frame else []
    others = [_numbered(frame[name])[0] for name in ("context", "group", "period") if name in frame]
    frame = frame.drop(auctions.columns).with_columns(others)
    return Rows(place, frame, starts, auctions, names, throttled, dropped, respelled, groups)
