"""Inference from bid logs: speed against an argsort and plain NumPy, memory, recovery of values, and forecasts."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import ALL_CORES, best_seconds, print_header, print_row, use_cores

RATES, RESERVE = [1.0, 0.6, 0.35], 0.1
FIXED = {"values": "fixed", "bootstrap": 0}
PARTS = ("speed", "memory", "recovery", "forecast")


def random_log(rows, bidders=6, cents=False, size=6):
    import numpy as np
    import polars as pl

    random, auctions = np.random.default_rng(0), rows // size
    who = (random.integers(bidders, size=(auctions, 1)) * (bidders > size) + np.arange(size)).ravel() % bidders
    bids = random.uniform(0.3, 1, bidders)[who] * random.uniform(0.5, 1, len(who))
    columns = {"auction": np.repeat(np.arange(auctions), size), "bidder": "b" + pl.Series(who).cast(pl.String)}
    columns |= {"bid": bids.round(2)} if cents else {"bid": bids, "score": random.lognormal(0, 0.3, len(who))}
    return pl.DataFrame(columns)


def numpy_values(auction, bidder, bid, score):
    """Additive estimates under GSP for auctions of six, with no ties, checks or other estimators."""
    import numpy as np

    scores, rates = (bid * score).reshape(-1, 6), np.array([*RATES, 0.0])
    order = np.argsort(-scores, axis=1)
    ranked, ranks = np.maximum(np.take_along_axis(scores, order, 1), RESERVE), np.argsort(order, axis=1).ravel()
    slots = np.arange(3)
    rivals = ranked[auction[:, None], slots + (slots >= ranks[:, None])]
    costs = -np.diff(rivals * rates[:3], axis=1, append=0.0)
    clicks, thresholds = score[:, None] * -np.diff(rates), rivals / score[:, None]
    won = np.bincount(bidder, score * rates[np.minimum(ranks, 3)] * (scores.ravel() >= RESERVE))
    values = []
    for own, target in zip(np.split(np.argsort(bidder), np.cumsum(np.bincount(bidder))[:-1]), won, strict=True):
        order = np.argsort(thresholds[own].ravel())
        x, y = (np.append(0.0, steps[own].ravel()[order].cumsum()) for steps in (clicks, costs))
        # The hull's edge over the logged clicks: keep replacing an end by the point furthest below the chord.
        while True:
            slope = (y[-1] - y[0]) / (x[-1] - x[0])
            lowest = np.argmin(y - slope * x)
            if lowest in (0, len(x) - 1):
                break
            x, y = (x[lowest:], y[lowest:]) if x[lowest] < target else (x[: lowest + 1], y[: lowest + 1])
        values.append(slope)
    return values


def speed(quick):
    import numpy as np

    import hedgerow as hr

    floats, plain = np.random.default_rng(1).random(10**6), random_log(10**6)
    cases = [("GSP, 6 bidders", "gsp", plain), ("GFP", "gfp", plain), ("VCG", "vcg", plain)]
    cases += [("GSP, bids in cents, no scores", "gsp", random_log(10**6, cents=True))]
    cases += [("GSP, 1,000 bidders", "gsp", random_log(10**6, 1000))]
    if not quick:
        cases += [("GSP, 100 bidders in each auction", "gsp", random_log(10**6, 100, size=100))]
        cases += [("GSP, rows shuffled", "gsp", plain.sample(fraction=1.0, shuffle=True, seed=0))]
    print_header("A million rows, three slots, one core", "Seconds", "Times an argsort (target 5)")
    for name, rule, log in cases:
        ours, sort = best_seconds(
            lambda log=log, rule=rule: hr.infer(log, rule, RATES, RESERVE, **FIXED).summary(),
            floats.argsort,
            repeats=3,
        )
        print_row(name, f"{ours:.3f}", f"{ours / sort:.1f}")
    numbered = plain.with_columns(bidder=plain["bidder"].str.slice(1).cast(int))
    arrays = [column.to_numpy() for column in numbered]
    values = [entry["value"] for entry in hr.infer(plain, "gsp", RATES, RESERVE, **FIXED).summary()["bidders"]]
    np.testing.assert_allclose(numpy_values(*arrays), values, rtol=1e-6)
    theirs, sort = best_seconds(lambda: numpy_values(*arrays), floats.argsort, repeats=2)
    print_row("Plain NumPy, GSP, the additive estimate alone", f"{theirs:.3f}", f"{theirs / sort:.1f}")


def measure_file(path):
    """Runs in a process of its own, so that the peak is this file's."""
    import hedgerow as hr

    hr.infer(random_log(600), "gsp", RATES, RESERVE, bootstrap=0)
    start = time.perf_counter()
    hr.infer(path, "gsp", RATES, RESERVE, **FIXED).summary()
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(time.perf_counter() - start, int(peak.split()[1]) * 1024)


def memory(quick):
    print_header("File, read and estimated", "Rows", "Seconds", "Peak GB (target 2)")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10**6,) if quick else (10**6, 10**7):
            log = random_log(rows)
            log.write_csv(Path(folder) / "bids.csv")
            log.write_parquet(Path(folder) / "bids.parquet")
            for path in sorted(Path(folder).iterdir()):
                printed = subprocess.check_output([sys.executable, __file__, "--file", path])
                seconds, peak = map(float, printed.split())
                print_row(path.suffix[1:], f"{rows:,}", f"{seconds:.2f}", f"{peak / 1e9:.2f}")


def is_plausible(entry):
    low, high = entry["plausible"] or (None, None)
    return low is not None and low <= entry["true_value"] <= (float("inf") if high is None else high)


def recovery(quick):
    import numpy as np

    from hedgerow.games.auctions.inference.claims import ad_market, inferred_from, relative_errors

    keys = ("additive_value", "multiplicative_value", "quantal_value")
    names = ("Additive (targets 2, 4)", "Multiplicative", "Quantal, 100", "Truth in the plausible range")
    print_header("Error in %, median / 90th percentile", *names)
    count, options = 5 if quick else 20, {"bootstrap": 0, "rationality": 100}
    cases = [("hedge", True), ("exp3", True), ("hedge", False), ("exp3", False)]
    for learner, overbidding in cases[:2] if quick else cases:
        for rule in ("gsp", "gfp"):
            markets = [ad_market(rule, learner, 100 + seed, overbidding) for seed in range(count)]
            answers = [inferred_from(market, **options) for market in markets]
            errors = [[relative_errors(answer, key) for answer in answers] for key in keys]
            ends = [np.quantile(each, [0.5, 0.9], method="higher") for each in errors]
            name = f"{rule.upper()}, {learner}" + ("" if overbidding else ", no overbidding")
            covered = np.mean([is_plausible(entry) for answer in answers for entry in answer.bidders])
            print_row(name, *(f"{100 * median:.1f} / {100 * high:.0f}" for median, high in ends), f"{covered:.0%}")


def forecast(quick):
    import numpy as np

    import hedgerow as hr
    from hedgerow.games.auctions.inference.claims import ad_market, direct_change, inferred_from

    print_header("GSP to GFP, revenue in %", "Frozen bids", "Forecast", "True values", "Largest miss (target 2)")
    cases = [("hedge", 0.0, True), ("hedge", 0.001, True), ("exp3", 0.0, True), ("exp3", 0.001, True)]
    cases += [("default", 0.0, False), ("hedge", 0.001, False), ("exp3", 0.0, False)]
    for learner, turnover, overbidding in cases[:2] if quick else cases:
        rows = []
        for seed in range(100, 102 if quick else 106):
            market = ad_market("gsp", learner, seed, overbidding, population={"turnover": turnover})
            answer = inferred_from(market, bootstrap=0)
            assumed = {"learners": learner, "turnover": turnover, "newcomers": "fresh"}
            found = hr.what_if(answer, rule="gfp", simplify=True, **assumed)  # Measured whether or not it fits.
            proposal = found.summary()["proposals"][0]
            changes = proposal["frozen"]["revenue_change"], proposal["forecasts"][0]["revenue_change"]
            rows.append([*changes, direct_change(market, "gfp", answer.scenario())])
        rows = 100 * np.array(rows)
        name = f"{learner}, turnover {turnover:g}" + ("" if overbidding else ", no overbidding")
        print_row(name, *(f"{mean:+.1f}" for mean in rows.mean(axis=0)), f"{np.abs(np.diff(rows[:, 1:])).max():.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--quick", action="store_true", help="under a minute, once compiled")
    parser.add_argument("--file", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.file:
        measure_file(options.file)
    elif options.only:
        cores = 1 if options.only == "speed" else len(ALL_CORES)
        use_cores(cores)
        os.environ |= {"NUMBA_NUM_THREADS": str(cores), "POLARS_MAX_THREADS": str(cores)}
        globals()[options.only](options.quick)
    else:
        for part in PARTS:
            subprocess.run([sys.executable, __file__, "--only", part, *["--quick"] * options.quick], check=True)
            print(flush=True)


if __name__ == "__main__":
    main()
