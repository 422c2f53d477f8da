"""Ad markets with known values, in plain NumPy and with no code of the package's.

Each day some advertisers move halfway to the multiplier that would have done best the day before, and miss it a little.
Those with budgets also pace. Markets mix keywords, values that vary by query, budgets and sparse entry.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

MULTIPLIERS = np.linspace(1, 0.2, 41)


@dataclass
class Market:
    seed: int
    rule: str
    rates: np.ndarray
    reserve: float
    members: np.ndarray
    """By keyword: its advertisers."""
    values: np.ndarray
    """By keyword and member."""
    levels: np.ndarray
    entry: np.ndarray
    spread: float
    score_noise: float
    budgets: np.ndarray
    logs_pacing: bool
    daily: int
    features: str


def draw_market(seed, daily=300):
    """The lowest bits of the seed choose the features, so that any 32 seeds in a row have every mix."""
    random = np.random.default_rng(seed)
    varies, has_keywords, has_budgets, is_sparse, pays_bid = (bool(seed >> bit & 1) for bit in range(5))
    keywords, size = 5 if has_keywords else 1, int(random.integers(5, 9)) * (4 if is_sparse else 1)
    size //= 2 if has_keywords and is_sparse else 1
    members = np.arange(keywords * size).reshape(keywords, size)
    values = random.lognormal(0, 0.5 * has_keywords, (keywords, 1)) * random.lognormal(0, 0.35, members.shape)
    rates = np.array([[1.0], [1, 0.5], [1, 0.6, 0.35]][random.integers(3)])
    entry = np.minimum(random.uniform(0.6, 1.4, members.size) * (4.5 / size if is_sparse else 0.8), 1)
    names = np.array(["varying", "keywords", "budgets", "sparse"])[[varies, has_keywords, has_budgets, is_sparse]]
    market = Market(
        *(seed, "gfp" if pays_bid else "gsp", rates, 0.1, members, values, random.lognormal(0, 0.15, members.size)),
        *(entry, varies * random.uniform(0.3, 0.6), random.uniform(0.2, 0.4), np.full(members.size, np.inf)),
        *(bool(random.integers(2)), daily * (2 if has_keywords else 1), " ".join(names) or "plain"),
    )
    if has_budgets:
        spent = play(market, days=20, kept=8)["spent"]
        limited = (random.random(len(spent)) < 0.4) & (spent > 0.2 * spent.mean())
        market.budgets = np.where(limited, spent * random.uniform(0.5, 0.9, len(spent)), np.inf)
    return market


def prices(rule, rates, own, below):
    """Clicks and cost, in units of score, of `own` against the scores `below`, which fall and end in the reserve."""
    rates, slots = np.append(rates, 0.0), len(rates)
    place = np.where(own >= below[:, -1:], (below[:, None, :slots] > own[..., None]).sum(2), slots)
    if rule == "gfp":
        return rates[place], rates[place] * own
    costs = below[:, :slots] * (rates[:-1] if rule == "gsp" else -np.diff(rates))
    costs = costs if rule == "gsp" else costs[:, ::-1].cumsum(1)[:, ::-1]
    return rates[place], np.take_along_axis(np.pad(costs, ((0, 0), (0, 1))), place, 1)


def play(market, rule=None, reserve=None, days=50, kept=25):
    """The log of the last days, with their revenue per auction, efficiency, and daily spending by advertiser."""
    rule, reserve = rule or market.rule, market.reserve if reserve is None else reserve
    random, count, slots = np.random.default_rng([market.seed, 1]), market.members.size, len(market.rates)
    shades, paces, logs, sums, spending = np.full(count, 0.8), np.ones(count), [], np.zeros(3), np.zeros(count)
    for day in range(days):
        keyword = random.integers(len(market.members), size=market.daily)
        who = market.members[keyword]
        present = random.random(who.shape) < market.entry[who]
        values = market.values[keyword] * random.lognormal(0, 1, who.shape) ** market.spread
        scores = market.levels[who] * random.lognormal(0, market.score_noise, who.shape)
        bids = np.maximum((values * (shades * paces)[who]).round(3), 0.001)
        offers = np.pad(bids * scores * present, ((0, 0), (0, slots + 1)))
        order = np.argsort(-offers, axis=1)[:, : slots + 1]
        top, (auction, seat) = np.take_along_axis(offers, order, 1), np.nonzero(present)
        rivals = -np.sort(-np.where(order[auction] == seat[:, None], 0, top[auction]), axis=1)
        below, name, worth = np.maximum(rivals, reserve), who[present], (values * scores)[present]
        below[:, -1] = reserve
        clicks, cost = (each[:, 0] for each in prices(rule, market.rates, offers[auction, seat, None], below))
        spent = np.bincount(name, cost, count)
        if day >= days - kept:
            best = -np.sort(-np.pad(values * scores * present, ((0, 0), (0, slots))))[:, :slots] @ market.rates
            sums, spending = sums + np.array([cost.sum(), clicks @ worth, best.sum()]), spending + spent
            rows = {"auction": day * market.daily + auction, "bidder": name, "bid": bids[present]}
            rows["score"] = scores[present]
            if np.isfinite(market.budgets).any():
                rows |= {"period": day, "budget": np.where(np.isfinite(market.budgets), market.budgets, np.nan)[name]}
                rows |= {"pacing_multiplier": paces[name]} if market.logs_pacing else {}
            logs.append(pl.DataFrame(rows))
        moves = random.random(count) < 0.5
        tried, paced = moves[name], worth * paces[name]
        won, paid = prices(rule, market.rates, np.outer(paced[tried], MULTIPLIERS), below[tried])
        gains = np.array([np.bincount(name[tried], each, count) for each in (won * paced[tried, None] - paid).T])
        aim = (shades + MULTIPLIERS[gains.round(9).argmax(0)]) / 2 * random.lognormal(0, 0.02, count)
        shades = np.where(moves, np.minimum(aim, 1), shades)
        paces = np.clip(paces * np.clip(market.budgets / (spent + 1e-9), 0.5, 2) ** 0.12, 0.02, 1)
    facts = {"revenue": sums[0] / kept / market.daily, "efficiency": sums[1] / sums[2], "spent": spending / kept}
    return facts | {"log": pl.concat(logs)}


def proposals(market, log):
    """A reserve among the scores that now win, and another rule."""
    random = np.random.default_rng([market.seed, 2])
    tops = log.group_by("auction").agg(top=(pl.col("bid") * pl.col("score")).max())["top"]
    rule = "gfp" if market.rule == "gsp" else "gsp"
    rule = "vcg" if len(market.rates) > 1 and random.random() < 0.3 else rule
    return [{"reserve": round(tops.quantile(random.uniform(0.05, 0.5)), 2)}, {"rule": rule}]


def first_price_equilibrium(shape, size, auctions, seed):
    """Values drawn from a SciPy distribution, their bids in the symmetric equilibrium, and the log."""
    values = shape.rvs((auctions, size), random_state=seed)
    grid = np.linspace(shape.ppf(1e-9), values.max(), 20_001)
    wins = shape.cdf(grid) ** (size - 1)
    bids = np.interp(values, grid, grid - (wins.cumsum() - wins / 2) * (grid[1] - grid[0]) / wins).round(4).clip(0)
    auction, bidder = np.indices(bids.shape).reshape(2, -1)
    return values, bids, pl.DataFrame({"auction": auction, "bidder": bidder, "bid": bids.ravel()})


def plain_gpv(bids):
    """Guerre, Perrigne and Vuong's estimator with a box kernel of Silverman's width, cut off at the ends."""
    pooled = np.sort(bids.ravel())
    reach = 1.84 * pooled.std() * len(pooled) ** -0.2
    width = np.minimum(bids + reach, pooled[-1]) - np.maximum(bids - reach, pooled[0])
    near = np.searchsorted(pooled, bids + reach) - np.searchsorted(pooled, bids - reach)
    return bids + np.searchsorted(pooled, bids, "right") * width / near / (bids.shape[1] - 1)
