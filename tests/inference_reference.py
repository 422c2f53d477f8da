"""Literal replay of small logs, in exact fractions and over every order of ties."""

import functools
import itertools
from fractions import Fraction

import numpy as np
import polars as pl


@functools.cache
def exact(number):
    return Fraction(number).limit_denominator(10**6)


def outcome(rule, rates, rows, bidder, bid, procurement=False):
    """Expected clicks and payment of one bidder in one auction, had it bid `bid`."""
    rates, reserve = [*map(exact, rates), 0], exact(rows[0]["reserve"])
    bids = {row["bidder"]: exact(row["bid"]) for row in rows} | {bidder: bid}
    me = next(row for row in rows if row["bidder"] == bidder)
    score = exact(me.get("score", 1))
    quality, sign = exact(me.get("quality", score)), -1 if procurement else 1
    scores = {
        row["bidder"]: exact(row.get("score", 1)) * bids[row["bidder"]]
        for row in rows
        if row.get("limit") is None or sign * bids[row["bidder"]] <= sign * exact(row["limit"])
    }
    entered = [name for name in scores if sign * scores[name] >= sign * reserve]
    if bidder not in entered:
        return 0, 0
    level = [name for name in entered if scores[name] == scores[bidder]]
    others = [name for name in entered if name not in level]
    orders, clicks, paid = list(itertools.permutations(level)), 0, 0
    for order in orders:
        ranked = sorted([*order, *others], key=lambda name: -sign * scores[name])
        slot = ranked.index(bidder)
        below = [scores[name] for name in ranked[1:]] + [reserve] * len(rates)
        if slot < len(rates) - 1:
            clicks += rates[slot]
            harm = sum((rates[m] - rates[m + 1]) * below[m] for m in range(slot, len(rates) - 1))
            paid += {"gfp": rates[slot] * bid, "gsp": rates[slot] * below[slot] / score, "vcg": harm / score}[rule]
    return quality * clicks / len(orders), quality * paid / len(orders)


def replay(rule, rates, log, bidder, bid=None, context=None, procurement=False):
    """Clicks and payment per auction of the bidder's, at a constant bid or else as logged, in one context or all."""
    clicks = paid = weight = 0
    for auction in log.partition_by("auction"):
        rows = auction.to_dicts()
        for me in (row for row in rows if row["bidder"] == bidder):
            scale, times = exact(me.get("value_scale", 1)), exact(me.get("weight", 1))
            weight += times
            if context in (None, me.get("context")):
                offer = exact(me["bid"]) if bid is None else bid * scale
                won, cost = outcome(rule, rates, rows, bidder, offer, procurement)
                clicks, paid = clicks + times * scale * won, paid + times * cost
    return float(clicks / weight), float(paid / weight)


def tied_log(seed, *columns, auctions=6):
    """Bids in tenths and scores in halves, so that bids tie with each other and with the reserve."""
    random, rows = np.random.default_rng(seed), []
    for auction in range(auctions):
        shared = {"reserve": random.choice([0.0, 0.2, 0.3]), "value_scale": random.choice([1.0, 2.0])}
        shared |= {"limit": random.choice([None, 0.3, 0.45]), "weight": random.choice([1.0, 3.0])}
        for bidder in ["a", *random.choice(list("bcde"), random.integers(5), replace=False)]:
            row = {"auction": auction, "bidder": str(bidder), "bid": random.integers(7) / 10, **shared}
            row |= {"score": random.choice([0.5, 1.0, 1.0, 3.0]), "quality": random.choice([0.5, 1.0])}
            row["context"] = str(random.choice(["day", "night"]))
            rows.append({key: row[key] for key in ("auction", "bidder", "bid", "reserve", *columns)})
    return pl.DataFrame(rows)
