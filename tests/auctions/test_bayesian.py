"""Unlike bidders, own reserves, floors and risk, in runs and in `solve`."""

import itertools

import numpy as np
import pytest
from auction_reference import GRID, check_against, check_smoothness, exact, menus, play, seated, seeds, tenths
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow as hr
from hedgerow.engine.replay import Replay
from hedgerow.games.auctions.solving import bayes_nash, kinds

SALE = {"kind": "single-item-auction", "rule": "first-price"}
SECOND = {"rule": "second-price"}


def uniform(high, low=0):
    return {"uniform": [low, high], "redraw": True}


PAIR = {"size": 2, "values": uniform(1)}
UNLIKE = {"values": [uniform(1), uniform(2)]}
EXPONENTIAL = {"size": 2, "values": {"exponential": 1, "redraw": True}}
REVENUES = [
    (PAIR, 1 / 3),
    (PAIR | {"reserve": 0.5}, 5 / 12),
    (EXPONENTIAL, 1 / 2),
    (EXPONENTIAL | {"reserve": 1}, 0.6681),
    (UNLIKE, 0.4590),
    (UNLIKE | SECOND, 5 / 12),
    # The first pays its reserve or the second's value above 1, which it never beats; so 1/8 + (1/4 + 1/4).
    (UNLIKE | SECOND | {"reserve": [0.5, 1]}, 5 / 8),
    (PAIR | {"risk": 0.5}, 4 / 9),
    (PAIR | SECOND | {"risk": 0.5}, 1 / 3),
    (PAIR | {"rule": "all-pay"}, 1 / 3),
    (PAIR | {"participation": 0.5}, 1 / 12),
    (PAIR | {"kind": "procurement-auction"}, 2 / 3),
]


def solve(game, concept="bayes_nash"):
    return hr.solve(SALE | game, concept).summary()[concept]


@pytest.mark.parametrize(("game", "revenue"), REVENUES)
def test_equilibrium_revenue(game, revenue):
    found = solve(game)
    assert found["revenue"] == pytest.approx(revenue, abs=1e-4) and found["gap"] < 1e-5


@pytest.mark.parametrize(("game", "revenue"), [REVENUES[case] for case in (3, 4, 6, 7)])
def test_learners_earn_about_the_same(game, revenue):
    found = hr.run({"game": SALE | game, "rounds": 200_000, "warmup": 100_000}, threads=1).summary()
    assert found["revenue"] == pytest.approx(revenue, abs=0.02)


def test_weak_and_strong_bid_as_in_the_closed_form():
    found = solve(UNLIKE)
    for function, sign in zip(found["bids"], (1, -1), strict=True):
        bids = np.array(function["bids"])
        assert function["values"] == pytest.approx(2 * bids / (1 + sign * 0.75 * bids**2), abs=1e-3)
    assert (found["welfare"], found["optimum"]) == pytest.approx((1.0628, 13 / 12), abs=1e-4)


@pytest.mark.parametrize(
    "game",
    [
        {"values": [uniform(1)] * 7 + [uniform(1.3)] * 3},
        {"values": [uniform(1), uniform(2, 0.5), {"lognormal": [-1, 1]}], "reserve": 0.2, "risk": [1, 0.5, 1]},
        {"values": [{"choice": [0.2, 1]}, {"choice": [0.1, 0.5, 2]}]},
        {"values": [uniform(1), uniform(4, 3)]},
    ],
)
def test_harder_markets_leave_no_gain(game):
    assert solve(game)["gap"] < 1e-3


def test_the_gap_measures_a_wrong_bid():
    # Against a truthful rival, the top value earns 1/4 by bidding 1/2, and nothing by its own bid.
    (kind,), _ = kinds.kinds_of(hr.load_game(SALE | PAIR))
    assert bayes_nash._Opposition([kind], [kind.values], 0, 0).gap(kind.values) == pytest.approx(0.25, abs=1e-3)


def test_the_optimal_auction():
    found = solve(UNLIKE, "myerson")
    assert [found["revenue"], *found["reserves"]] == pytest.approx([31 / 48, 0.5, 1], abs=1e-3)


def test_ironing_matches_a_linear_program_over_all_mechanisms():
    from scipy.optimize import linprog

    values, chances = np.array([1, 1.1, 3, 3.2]), np.array([0.6, 0.05, 0.3, 0.05])
    # Two alike bidders: a chance of winning for each pair of values, and a mean payment for each value.
    wins, pays = np.hstack([np.kron(np.eye(4), chances), np.zeros((4, 4))]), np.eye(20)[16:]
    honest = values[:, None] * wins - pays
    lies = [values[own] * wins[told] - pays[told] - honest[own] for own, told in np.ndindex(4, 4)]
    one_item = [np.eye(20)[4 * first + second] + np.eye(20)[4 * second + first] for first, second in np.ndindex(4, 4)]
    best = -linprog(-2 * chances @ pays, np.vstack([*lies, -honest, *one_item]), [0] * 20 + [1] * 16).fun
    assert solve({"size": 2, "values": {"choice": values, "weights": chances}}, "myerson")["revenue"] == pytest.approx(
        best
    )


def test_solve_takes_the_bundled_example_and_says_what_it_leaves_out(tmp_path):
    answer = hr.solve("first-price")
    grid = np.linspace(0, 1, 21)
    assert answer.summary()["bayes_nash"]["revenue"] == pytest.approx(np.minimum.outer(grid, grid).mean())
    answer.report(tmp_path / "page.html")
    assert "risk" in hr.solve(SALE | PAIR | {"risk": 0.5}).summary()["skipped"]["myerson"]


def test_the_plot_of_a_run_draws_each_seats_equilibrium():
    from matplotlib.figure import Figure

    result, figure = hr.run({"game": SALE | UNLIKE, "rounds": 500}), Figure()
    next(block for block in result.blocks() if block.title == "Bids against values").draw(figure)
    for line, bid in zip(figure.axes[0].lines, (0.2630, 0.2393), strict=False):
        assert np.interp(0.5, *line.get_data()) == pytest.approx(bid, abs=1e-3)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (UNLIKE | {"size": 3}, "values: .*size = 3"),
        ({"values": [uniform(1), {"unifrom": [0, 1]}]}, r"values\[1\].*did you mean"),
        (PAIR | {"reserve": [1, 2, 3]}, "reserve: .*2 bidders"),
        (PAIR | {"risk": 0}, "risk: must be above 0"),
        (PAIR | {"risk": 2}, "risk: must be at most 1"),
        (UNLIKE | {"reserve": [0.5, 1]}, "reserve: .*one reserve for all"),
        ({"values": [1, 2]}, "values: .*drawn"),
    ],
)
def test_refusals(game, message):
    with pytest.raises(hr.InputError, match=message):
        solve(game)


def sell_above(rule, rates, scores, least):
    """Clicks and cost in units of score, over all orders of ties. Under VCG each further click costs its threshold."""
    rates, entered = [*rates, *[0] * len(scores)], [i for i, score in enumerate(scores) if score >= least[i]]
    orders = [
        o for o in itertools.permutations(entered) if all(scores[i] >= scores[j] for i, j in itertools.pairwise(o))
    ]
    found = np.zeros((2, len(scores)))
    for order in orders:
        for slot, i in enumerate(order):
            needs = [max(scores[j], least[i]) for j in order[slot + 1 :]] + [least[i]] * len(rates)
            vcg = sum(-np.diff(rates[slot:]) * np.array(needs[: len(rates) - slot - 1], float))
            paid = {"gfp": rates[slot] * scores[i], "gsp": rates[slot] * needs[0], "vcg": vcg}[rule]
            found[:, i] += np.array([rates[slot], paid], float) / len(orders)
    return found


levels = st.sampled_from([0, 0.1, 0.25, 0.3])


@settings(max_examples=60)
@given(
    st.sampled_from(["gfp", "gsp", "vcg"]),
    st.sampled_from([[1], [1, 0.6], [1, 0.6, 0.3, *[0] * 12]]),
    st.lists(st.tuples(tenths, st.sampled_from([1, 1, 3, 0.5]), levels, levels), min_size=1, max_size=4),
    seeds,
)
def test_own_reserves_and_floors_equal_clearing_again(rule, rates, bidders, seed):
    values, scores, reserves, floors = map(list, zip(*bidders, strict=True))
    market = {"kind": "position-auction", "rule": rule, "click_rates": rates, "bids": GRID}
    game, replay = seated(**market, values=values, scores=scores, reserve=reserves, floors=floors)
    least = [max(exact(reserve), exact(floor) * exact(score)) for _, score, reserve, floor in bidders]

    def outcome(actions):
        ranked = [exact(GRID[action]) * exact(score) for action, score in zip(actions, scores, strict=True)]
        clicks, costs = sell_above(rule, rates, ranked, least)
        return clicks * scores * values, costs

    revenue = check_against(replay, outcome, seed)["revenue"]
    assert replay.game_state.data.sales[..., 1].sum() == pytest.approx(revenue)
    check_smoothness(game, replay, [0] + [-1] * (len(values) - 1), seed)


@pytest.mark.parametrize(("rule", "top"), [("first-price", 0.4), ("second-price", 0.7)])
def test_risk_applies_to_each_outcome_of_a_tie(rule, top):
    _, replay = seated(**SALE | {"rule": rule}, values=[1, 1], bids=GRID, risk=[0.5, 1])
    payoffs, _ = play(replay, [3, 3])
    assert payoffs[:, menus(replay)[0]] == pytest.approx(
        np.array([[0, 0, 0, 0.7**0.5 / 2, top**0.5], [0, 0, 0, 0.35, top]])
    )


def test_each_seat_keeps_its_own_distribution_through_turnover_and_events():
    game = SALE | SECOND | {"values": [{"uniform": [0, 1]}, {"uniform": [2, 3]}, 0.25], "bids": 301}
    scenario = {"population": {"turnover": 0.3, "drift": 0.3}, "events": [{"round": 10, "reserve": [0, 9, 0]}]}
    result = hr.run({"game": game, "players": "pacing", "rounds": 20_000, "warmup": 10} | scenario)
    assert result.data["player_gain"].values[0] == pytest.approx([15 / 32, 0, 1 / 16], abs=0.01)
    assert result.summary()["optimum"] == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize("rule", ["gfp", "gsp", "vcg"])
def test_drawn_ties_pay_one_order_and_average_to_the_expectation(rule):
    market = {"kind": "position-auction", "rule": rule, "click_rates": [1, 0.5], "values": [1] * 4, "bids": GRID}
    actions = np.array([[2], [2], [2], [1]])
    mean = Replay(hr.load_game(market)).play(actions)[0][:, 0]
    payoffs, series = Replay(hr.load_game(market | {"ties": "drawn"}), 4000).play(np.tile(actions, 4000))
    assert payoffs.mean(axis=1) == pytest.approx(mean, abs=0.02)
    assert np.sort(payoffs[:3, :, 2].T) == pytest.approx(np.tile([0, 0.4, 0.8], (4000, 1)))
    assert series["value"] == pytest.approx(1.5)
