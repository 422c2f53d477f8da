import itertools

import numpy as np
import pytest
from auction_reference import sell_slots
from scipy import stats

import hedgerow as hr
from hedgerow.core.game import Game
from hedgerow.games.auctions.values import drifted, quantile
from hedgerow.numerics.streams import branches

POSITION = {"kind": "position-auction", "rule": "gsp", "click_rates": [1, 0.5], "values": [1, 0.5]}
MARKET = {"kind": "unit-demand-auction", "rule": "first-price", "values": [[1, 0], [0.5, 0.2]]}
DRAWN = {"size": 2, "values": {"uniform": [0, 1]}}


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (POSITION | {"click_rates": [0.5, 1]}, "click_rates: must not rise"),
        (POSITION | {"values": [1, -0.5]}, "values: must not be negative"),
        (POSITION | {"values": [[1, 2]]}, "values: must be a list"),
        (POSITION | {"values": []}, "values: must be a list"),
        (POSITION | {"size": 3}, "values: .* size = 3"),
        (POSITION | {"bids": []}, "bids: must be a list"),
        (POSITION | {"bids": [0, 0.5, 0.5]}, "bids: must rise"),
        (POSITION | {"bids": 1e-9}, "bids.step"),
        (POSITION | {"bids": True}, "bids: must hold numbers"),
        (POSITION | {"rule": "gps"}, "rule: .*did you mean 'gsp'"),
        (POSITION | {"rule": "all-pay"}, "rule: .*got all-pay"),
        (POSITION | {"scores": [1, 0]}, "scores: must be above 0"),
        (POSITION | {"scores": [1, 1, 1]}, "scores: .* 2 bidders"),
        (POSITION | {"budgets": 10}, "period"),
        (POSITION | {"values": {"uniform": [0, 1]}}, "size: .*required"),
        (POSITION | DRAWN | {"values": {"uniform": [-1, 1]}}, "values.uniform"),
        (POSITION | DRAWN | {"values": {"beta": [2, 2], "redraw": True, "count": 2000}}, "values.count: .*1,000"),
        (POSITION | DRAWN | {"values": {"unifrom": [0, 1]}}, "did you mean 'uniform'"),
        (POSITION | DRAWN | {"values": {"normal": [1, 1]}}, "values.normal: can be negative"),
        (POSITION | DRAWN | {"values": {"beta": [2]}}, "values.beta: cannot take"),
        (POSITION | DRAWN | {"values": {"beta": [-2, 1]}}, "values.beta: .*domain"),
        (POSITION | DRAWN | {"values": {"choice": [1, 2], "weights": [1]}}, "values.weights"),
        (MARKET | {"items": 3}, r"values: .*3 columns; got shape \(2, 2\)"),
        (MARKET | {"values": [1, 2]}, "values: must be a table"),
        (MARKET | {"values": [[1, 2], [1]]}, "values: .*equal length"),
        (MARKET | {"supplies": [1, 0.5]}, "supplies"),
        (MARKET | DRAWN, "items: .*required"),
        (MARKET | DRAWN | {"items": 3, "wants": 4}, "^(game.)?wants: must be from 1 to 3"),
        (MARKET | {"kind": "combinatorial-auction", "bids": [0, 1]}, "bids: .*fractions"),
        (MARKET | DRAWN | {"kind": "combinatorial-auction", "items": 100, "demand": 50}, "demand: .*too many"),
        (MARKET | {"kind": "multi-unit-auction", "units": 2, "values": [[1, 2]]}, "values: must not rise"),
        ({"kind": "coverage", "size": 2, "weights": [1], "sets": [[1]]}, r"sets\[0\]"),
        ({"kind": "facility-location", "benefits": [[1]], "options": [[1]]}, "options: must list"),
    ],
)
def test_bad_settings_name_their_key(game, message):
    with pytest.raises(hr.InputError, match=message):
        hr.load_game(game)


@pytest.mark.parametrize("bids", [5, 0.25, [0, 0.25, 0.5, 0.75, 1], {"count": 5}, {"min": 0, "max": 1, "step": 0.25}])
def test_spellings_of_one_grid(bids):
    assert Game.read(POSITION | {"bids": bids}).grid.tolist() == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("rule", ["GFP", "first-price", "First Price", "first_price", "first"])
def test_spellings_of_one_rule(rule):
    assert Game.read(POSITION | {"rule": rule}).terms == Game.read(POSITION | {"rule": "gfp"}).terms


def test_size_may_stand_beside_the_distribution():
    assert Game.read(POSITION | {"values": {"uniform": [0, 1], "size": 7}}).plan().size == 7


@pytest.mark.parametrize(("game", "newcomer"), [(POSITION, 3), (MARKET, {"1": 3})])
def test_a_default_grid_does_not_cut_a_newcomer_short(game, newcomer):
    with pytest.raises(hr.InputError, match=r"give game\.bids"):
        Game.read(game).read_type(newcomer)
    assert Game.read(game | {"bids": {"high": 3}}).read_type(newcomer)[0] == 3


def source(values):
    return Game.read(POSITION | {"size": 2, "values": values}).values.source


@pytest.mark.parametrize(
    ("values", "law"),
    [
        ({"uniform": [1, 3]}, stats.uniform(1, 2)),
        (stats.uniform(1, 2), stats.uniform(1, 2)),
        ({"beta": [2, 5]}, stats.beta(2, 5)),
        ({"lognormal": [1, 0.3]}, stats.lognorm(0.3, scale=np.e)),
        ({"pareto": {"b": 1.5}}, stats.pareto(1.5)),
        ({"exponential": 2}, stats.expon(scale=2)),
        ({"poisson": 3}, stats.poisson(3)),
    ],
)
def test_draws_follow_scipy_into_the_tails(values, law):
    ranks, table = [1e-6, 0.01, 0.3, 0.5, 0.77, 0.999, 1 - 1e-9], source(values)
    assert [quantile(table, rank) for rank in ranks] == pytest.approx(law.ppf(ranks), rel=1e-5)


@pytest.mark.parametrize("values", [{"uniform": [1, 3]}, {"gamma": 2}, {"choice": [3, 1, 2], "weights": [1, 6, 3]}])
@np.errstate(over="ignore")
def test_drift_moves_values_and_keeps_their_distribution(values):
    table = source(values | {"drift": 0.3})
    before = np.array([quantile(table, rank) for rank in (np.arange(3000) + 0.5) / 3000])
    after = np.array([drifted(table, *pair) for pair in zip(before, branches(1, np.arange(3000)), strict=True)])
    assert stats.ks_2samp(before, after).statistic < 0.02
    assert 0.5 < np.corrcoef(before, after)[0, 1] < 0.95


def test_values_come_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "values.csv").write_text("Our survey\n\nValue;Weight\n0,5;1\n2;3\n0,5;1\n")
    table = source({"file": path})
    assert (table.points.tolist(), table.cumulative.tolist()) == ([0.5, 2], [2, 5])


def test_a_small_auction_is_a_table_of_its_open_bids():
    values, grid = [1, 0.5, 0.7], [0, 0.5, 1]
    table = Game.read(POSITION | {"values": values, "bids": grid}).table()
    assert table.actions == (("0", "0.5", "1"), ("0", "0.5"), ("0", "0.5"))
    for profile in itertools.product(range(3), range(2), range(2)):
        clicks, costs = sell_slots("second-price", [1, 0.5], [grid[action] for action in profile])
        assert table.payoffs[:, *profile] == pytest.approx(clicks * values - costs)


@pytest.mark.parametrize(
    ("more", "key"), [({"overbidding": True}, "overbidding"), ({"budgets": 1, "period": 5}, "budgets")]
)
def test_smoothness_is_refused_where_it_does_not_hold(more, key):
    with pytest.raises(hr.InputError, match=key):
        Game.read(POSITION | more).smoothness()


@pytest.mark.parametrize("values", [[1, 0.73, 0.4], [0, 0], {"uniform": [0.1, 1]}, {"uniform": [0, 1], "count": 11}])
def test_even_steps_stand_alone_where_they_tell_values_apart(values):
    size = {"size": 500} if isinstance(values, dict) else {}
    assert hr.load_game(POSITION | size | {"values": values}).grid == pytest.approx(np.linspace(0, 1, 21))


@pytest.mark.parametrize(
    ("values", "law", "size"),
    [
        ({"lognormal": [0, 1.5]}, stats.lognorm(1.5), 2),
        ({"uniform": [90, 100]}, stats.uniform(90, 10), 5),
        ({"pareto": 1.5}, stats.pareto(1.5), 3),
    ],
)
def test_the_default_grid_tells_most_bidders_apart(values, law, size):
    grid = hr.load_game(POSITION | {"values": values, "size": size}).grid
    assert np.diff(law.cdf(grid)).max() < 0.11
    assert len(hr.load_game(POSITION | {"values": values, "size": size, "bids": 21}).grid) == 21


def test_the_default_grid_reaches_the_winners_of_a_large_market():
    grid = hr.load_game(POSITION | {"values": {"exponential": 1}, "size": 50_000}).grid
    assert 0.005 < 50_000 * stats.expon.sf(grid[-1]) < 0.021


def test_small_bidders_beside_a_large_one_can_bid():
    game = POSITION | {"rule": "vcg", "click_rates": [1, 1], "values": [1000, 3, 2]}
    assert {2, 3} < set(hr.load_game(game).grid)
    summary = hr.simulate(game, rounds=2000, warmup=1000).summary()
    assert summary["value"] == pytest.approx(1003, abs=0.2)  # With 0 as their only bid, the two would tie.


def test_a_crowd_under_kelly_is_offered_its_small_bids():
    game = hr.load_game({"kind": "kelly", "size": 400, "values": 1})
    assert np.abs(game.grid / (399 / 400**2) - 1).min() < 0.1  # What each bids in equilibrium.
    assert len(game.with_settings(size=10).grid) == 41


@pytest.mark.parametrize("values", [{"lognormal": [0, -1]}, {"exponential": 0}, {"lognormal": [800, 1]}])
def test_familiar_distributions_check_their_parameters(values):
    with pytest.raises(hr.InputError, match=r"values.*(domain|can exceed)"):
        hr.load_game(POSITION | DRAWN | {"values": values})
