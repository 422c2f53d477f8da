"""Logs from bidders who learn, in plain NumPy and with no code of the package's."""

import numpy as np
import polars as pl

LEARNERS = ("hedge", "regret-matching", "exp3", "greedy", "daily")


def outcomes(rule, rates, reserve, own, rivals):
    """Clicks and payments, before quality, of the scores `own` (bidder x bid) against `rivals` (bidder x rival)."""
    rates = np.append(rates, 0.0)
    slots = len(rates) - 1
    below = -np.sort(-np.pad(np.maximum(rivals, reserve), ((0, 0), (0, slots + 1)), constant_values=reserve))
    place = np.where(own >= reserve, np.minimum((rivals[:, None] > own[..., None]).sum(2), slots), slots)
    if rule in ("gfp", "first-price"):
        return rates[place], rates[place] * own
    if rule == "vcg":
        harm = np.pad(np.cumsum((-np.diff(rates) * below[:, :slots])[:, ::-1], 1)[:, ::-1], ((0, 0), (0, 1)))
        return rates[place], np.take_along_axis(harm, place, 1)
    return rates[place], rates[place] * np.take_along_axis(below, place, 1)


def chances(learner, totals, earned, age):
    count = totals.shape[1]
    if learner == "regret-matching":
        weights = np.maximum(totals - earned[:, None], 0) + 1e-12
    elif learner == "greedy":
        weights = totals == totals.max(1, keepdims=True)
    else:
        rate = np.sqrt(np.log(count) / age * (8 if learner == "hedge" else 2 / count))
        weights = np.exp(rate[:, None] * (totals - totals.max(1, keepdims=True)))
    exploration = {"greedy": 0.1, "exp3": 0.02}.get(learner, 0.0)
    return (1 - exploration) * weights / weights.sum(1, keepdims=True) + exploration / count


def market_log(learner, rule, values, rates=(1,), reserve=0.1, rounds=3000, entry=0.8, spread=0.0, noise=0.3, seed=0):
    """The log, and the revenue of its second half. Each bidder learns what share of its value to bid.

    `spread` is the standard deviation of a value's logarithm between auctions, and `noise` that of a score's.
    `entry` is the chance of taking part, or flags by round and bidder.
    """
    random, size, shares = np.random.default_rng(seed), len(values), np.linspace(0.04, 1, 25)
    present = random.random((rounds, size)) < entry
    worth = values * random.lognormal(0, 1, (rounds, size)) ** spread
    scores, others = random.lognormal(0, noise, (rounds, size)), ~np.eye(size, dtype=bool)
    totals, earned, age, seats = np.zeros((size, len(shares))), np.zeros(size), np.ones(size), np.arange(size)
    bids, paid, picks = np.zeros((rounds, size)), np.zeros(rounds), np.full(size, 24 if learner == "truthful" else 17)
    for now in range(rounds):
        if learner == "daily" and now % 100 == 99:
            best = len(shares) - 1 - totals[:, ::-1].argmax(1)
            picks = np.where(random.random(size) < 0.5, (picks + best + (best > picks)) // 2, picks)
            totals *= 0.5
        elif learner not in ("daily", "truthful"):
            mix = chances(learner, totals, earned, age)
            picks = (mix.cumsum(1)[:, :-1] < random.random((size, 1))).sum(1)
        own = np.outer(worth[now] * scores[now] * present[now], shares)
        clicks, costs = outcomes(rule, rates, reserve, own, own[seats, picks] * others)
        gains = clicks * own[:, -1:] / values[:, None] - costs / values[:, None]
        if learner == "exp3":
            totals[seats, picks] -= present[now] * (0.5 - gains[seats, picks]) / mix[seats, picks]
        else:
            totals += gains
        earned, age = earned + gains[seats, picks], age + present[now]
        bids[now], paid[now] = worth[now] * shares[picks], costs[seats, picks].sum()
    at = np.nonzero(present)
    log = {"auction": at[0], "bidder": at[1], "bid": bids[at].round(4), "score": scores[at]}
    return pl.DataFrame(log), paid[rounds // 2 :].mean()
