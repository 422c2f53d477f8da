"""Newcomers who copy, against newcomers who start afresh."""

import pytest

import hedgerow as hr

SALE = {"kind": "single-item-auction", "rule": "second-price", "size": 6, "values": {"uniform": [0, 1]}}
MARKET = SALE | {"kind": "unit-demand-auction", "items": 3}
AUCTIONS = {
    "crowd": SALE | {"size": 20, "participation": 0.5},
    "pair": SALE | {"size": 2},
    "redrawn": SALE | {"values": {"uniform": [0, 1], "count": 6, "redraw": True}, "participation": 0.5},
    "first price": SALE | {"rule": "first-price", "participation": 0.3},
    "slots": SALE | {"kind": "position-auction", "rule": "vcg", "click_rates": [1, 0.5]},
    "procurement": SALE | {"kind": "procurement-auction", "rule": "first-price", "participation": 0.6},
    "market": MARKET,
    "twins": MARKET | {"size": 3, "values": [[1, 1, 1]] * 3},
    "twins with bundles": MARKET | {"kind": "combinatorial-auction", "size": 3, "demand": 1, "values": [[1, 1, 1]] * 3},
    "project": {"kind": "public-project", "projects": 2, "size": 5, "values": SALE["values"]},
    "units": SALE | {"kind": "multi-unit-auction", "rule": "vcg", "units": 3, "demand": 2},
}


def fresh_and_copying(game, turnover=0.05, **more):
    scenario = {"rounds": 1200, "warmup": 400, "runs": 2, "turnover": turnover} | more
    return [hr.simulate(game, newcomers_start=start, **scenario).summary() for start in ("fresh", "copy")]


@pytest.mark.parametrize("reserve", [{}, {"reserve": 0.4}])
@pytest.mark.parametrize("name", AUCTIONS)
def test_copying_does_not_ratchet_a_market_down(name, reserve):
    fresh, copying = fresh_and_copying(AUCTIONS[name] | reserve)
    assert copying["value"] > 0.95 * fresh["value"]
    if AUCTIONS[name].get("rule") in ("second-price", "vcg"):
        assert copying["revenue"] > 0.95 * fresh["revenue"]


@pytest.mark.parametrize("name", ["pair", "redrawn"])
def test_copying_passes_on_truthful_bidding(name):
    fresh, copying = fresh_and_copying(AUCTIONS[name], rounds=3000)
    assert copying["revenue"] > 1.08 * fresh["revenue"]


def test_a_bidder_learns_nothing_from_the_auctions_that_it_misses():
    # In its first auction a lone bidder bids 0.5 on average, however long it has waited for it.
    game = SALE | {"rule": "first-price", "size": 1, "values": [1], "participation": 0.001}
    data = hr.simulate(game, rounds=20, runs=20_000, bins=1).data
    assert (data["bid_mean"] * data["bid_count"]).sum() / data["bid_count"].sum() == pytest.approx(0.5, abs=0.05)
