"""Forecasts against markets from a separate simulator, values against a plain GPV estimator, and a large what-if."""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from timing import print_header, print_row

import hedgerow as hr

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import forecast_reference as reference

PARTS = ("markets", "values", "size")


def markets(first, count):
    rows, slack = [], []
    for seed in range(first, first + count):
        market = reference.draw_market(seed)
        now = reference.play(market)
        found = hr.infer(now["log"], market.rule, market.rates, market.reserve, bootstrap=0)
        slack.append(now["efficiency"] - found.summary()["efficiency"]["at_least"])
        for change in reference.proposals(market, now["log"]):
            (proposal,) = hr.what_if(found, **change, progress=False).summary()["proposals"]
            ends = [(proposal["revenue_change"] or {}).get(key, np.nan) for key in ("estimate", "low", "high")]
            truth = reference.play(market, **change)["revenue"] / now["revenue"] - 1
            rows.append([truth, *ends, proposal["frozen"]["revenue_change"], "rule" in change])
    print_header("Change", "Right sign (95%)", "Median miss (2)", "Covered (85%)", "Width", "Frozen's miss", "Withheld")
    rows = np.array(rows)
    for name, own in (("Reserve", rows[rows[:, -1] == 0]), ("Rule", rows[rows[:, -1] == 1]), ("Both", rows)):
        truth, estimate, low, high, frozen, _ = 100 * own[~np.isnan(own[:, 1])].T
        right = (truth * estimate > 0)[np.abs(truth) > 3]
        miss, width, frozen_miss = (np.median(np.abs(each)) for each in (estimate - truth, high - low, frozen - truth))
        covered, withheld = ((low <= truth) & (truth <= high)).mean(), np.isnan(own[:, 1]).mean()
        cells = f"{miss:.1f}", f"{covered:.0%}", f"{width:.1f}", f"{frozen_miss:.1f}", f"{withheld:.0%}"
        print_row(name, f"{right.sum()} of {len(right)}", *cells)
    print(f"\nThe least efficiency is below the true one in {sum(each > 0 for each in slack)} of {count} markets.")


def values(first, count):
    from scipy import stats

    print_header("Mean error in values, over GPV's (target 1)", "2 bidders", "4", "7")
    shapes = {"uniform": stats.uniform(), "lognormal": stats.lognorm(0.4), "gamma": stats.gamma(3)}
    for name, shape in shapes.items():
        ratios = []
        for size in (2, 4, 7):
            errors = np.zeros(2)
            for seed in range(first, first + 4):
                truth, bids, log = reference.first_price_equilibrium(shape, size, 5000, seed)
                ours = hr.infer(log, "first-price", bootstrap=0).bid_values()["value"].to_numpy()
                errors += [np.abs(each - truth.ravel()).mean() for each in (ours, reference.plain_gpv(bids).ravel())]
            ratios.append(f"{errors[0] / errors[1]:.2f}")
        print_row(name, *ratios)


def size(first, count):
    random, bidders, auctions = np.random.default_rng(first), 2000, 50_000
    worth, levels, activity = (random.lognormal(0, spread, bidders) for spread in (0.5, 0.2, 1))
    where = np.repeat(np.arange(auctions), random.poisson(8, auctions))
    log = pl.DataFrame({"auction": where, "bidder": random.choice(bidders, len(where), p=activity / activity.sum())})
    log = log.unique(maintain_order=True)
    who = log["bidder"].to_numpy()
    print_header("2,000 bidders, 50,000 auctions, to first price", "Seconds (target 60)", "Peak GB (target 2)")
    for name, spread in (("fixed values", 0), ("varying values", 0.4)):
        bids, scores = (each[who] * random.lognormal(0, sd, len(who)) for each, sd in ((worth, spread), (levels, 0.3)))
        start = time.perf_counter()
        hr.what_if(hr.infer(log.with_columns(bid=bids, score=scores), "second-price"), rule="first-price")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print_row(name, f"{time.perf_counter() - start:.1f}", f"{peak:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--first", type=int, default=1024, help="the first seed")
    parser.add_argument("--markets", type=int, default=32)
    options = parser.parse_args()
    for part in [options.only] if options.only else PARTS:
        globals()[part](options.first, options.markets)
        print(flush=True)


if __name__ == "__main__":
    main()
