"""Dates and names as people write them."""

import datetime
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.cli import main

# Out of order, and in yet another order as text or with day and month swapped.
MOMENTS = [datetime.datetime(*at) for at in [(2020, 2, 1, 15), (2019, 12, 23, 9), (2020, 1, 2, 8), (2020, 10, 1, 1)]]
IN_ORDER = ["1", "2", "0", "3"]


def timed(times):
    return {"auction": list(range(len(times))), "bidder": ["a"] * len(times), "bid": [1.0] * len(times), "time": times}


def order(log, **options):
    return list(map(str, hr.infer(log, "first-price", **options).log.rows.auctions["auction"]))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y.%m.%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S+01:00"),
        *("%d/%m/%Y", "%d.%m.%Y %H:%M", "%d-%m-%Y", "%d/%m/%y", "%m/%d/%Y", "%m/%d/%y %I:%M %p", "%m/%d/%Y, %H:%M:%S"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%d%b%Y"),
    ],
)
def test_dates_in_the_usual_spellings_put_auctions_in_order(tmp_path, spelling):
    pl.DataFrame(timed([moment.strftime(spelling) for moment in MOMENTS])).write_csv(path := tmp_path / "bids.csv")
    assert order(path) == IN_ORDER
    if spelling != "%Y%m%d":
        assert order(path, since="2020-01-02", until="2020-02-03") == ["2", "0"]


def test_day_and_month_are_asked_for_only_where_no_date_shows_them():
    log = timed(["01/02/2024", "02/01/2024"])
    with pytest.raises(hr.InputError, match=r"line 1: .*--dates day-first or --dates month-first.*01/02/2024"):
        order(log)
    assert (order(log, dates="day-first"), order(log, dates="month-first")) == (["1", "0"], ["0", "1"])
    assert order(log, dates="day-first", since="01/02/2024") == ["0"]
    assert order(timed(["02/02/2024", "01/01/2024"])) == ["1", "0"]


@pytest.mark.parametrize(
    "times",
    [
        ["23/01/2020", "01/24/2020"],
        ["23/01/2020", "31/02/2020"],
        ["2020-01-23", "2020-24-01"],
        ["2020-01-23", "5 March"],
        ["2020-01-23", "12"],
    ],
)
def test_a_date_that_contradicts_the_others_is_refused(times):
    with pytest.raises(hr.InputError, match="line 2: time must be"):
        order(timed(times))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_pandas_dates_of_any_resolution_are_read(unit):
    times = pd.Series(MOMENTS).dt.as_unit(unit)
    forms = [times, times.dt.tz_localize("Asia/Tokyo"), times.dt.date, times.dt.to_period("D"), times - times.min()]
    for form in [*forms, times.astype("category")]:
        assert order(pd.DataFrame(timed(form))) == IN_ORDER
    assert order(timed(times.to_numpy())) == IN_ORDER


def test_a_gzipped_log_leads_to_a_forecast(tmp_path, capsys):
    text = "auction,bidder,bid,time\n1,a,90,02/01/2020\n1,b,95,02/01/2020\n2,a,99,01/02/2020\n2,b,92,01/02/2020\n"
    (path := tmp_path / "bids.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert order(path, dates="month-first") == ["2", "1"]
    main(["infer", str(path), "--rule", "vcg", "--dates", "month-first", "--scenario", str(tmp_path / "market.toml")])
    options = {"learners": "hedge", "turnover": 0, "calibrate": False, "changes": {"rounds": 20, "warmup": 0}}
    assert hr.what_if(tmp_path / "market.toml", rule="first-price", **options).summary()["log"]["revenue"] == 91


def named(names, **options):
    """Each name bids once against the same rival."""
    rows = {"auction": np.repeat(range(len(names)), 2), "bidder": [each for name in names for each in (name, "rival")]}
    answer = hr.infer(pd.DataFrame(rows | {"bid": 1.0}), "vcg", **options)
    return {entry["bidder"]: entry["auctions"] for entry in answer.bidders if entry["bidder"] != "rival"}


@pytest.mark.parametrize("twin", [" Zoë Ltd", "Zoë  Ltd", "Zoë\u00a0Ltd", "Zoë\u3000Ltd\t", "Zoe\u0308 Ltd", "ZOË LTD"])
def test_spellings_of_a_name_are_one_bidder(twin):
    assert named(["Zoë Ltd", twin, "Zoë Ltd"]) == {"Zoë Ltd": 3}


def test_names_that_differ_in_case_are_asked_about_where_merging_is_unsafe():
    with pytest.raises(hr.InputError, match=r"look like codes.*--case merge or --case keep"):
        named(["aB3x", "Ab3X"])
    assert named(["aB3x", "Ab3X"], case="keep") == {"Ab3X": 1, "aB3x": 1}
    assert list(named(["aB3x", "Ab3X"], case="merge").values()) == [2]
    with pytest.raises(hr.InputError, match="bid in the same auction"):
        named(["RIVAL"])
