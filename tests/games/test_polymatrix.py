import numpy as np
import pytest

import hedgerow as hr
from hedgerow.games import CyclicMatchingPennies, Matrix, Polymatrix, SellerAndBuyer


def random_graph_game(seed, players=5, edges=7):
    random = np.random.default_rng(seed)
    counts = random.integers(1, 6, players)
    pairs = [(i, i + 1) for i in range(players - 1)]
    pairs += [tuple(random.choice(players, 2, replace=False)) for _ in range(edges - len(pairs))]
    shapes = [(2,) * (number % 3 > 0) + (counts[i], counts[j]) for number, (i, j) in enumerate(pairs)]
    return Polymatrix(
        edges=[{"between": p, "payoffs": random.normal(size=s)} for p, s in zip(pairs, shapes, strict=True)]
    )


@pytest.mark.parametrize("seed", range(6))
def test_table_and_optimum_match_a_sum_over_edges(seed):
    game = random_graph_game(seed)
    table = game.table().payoffs
    profile = tuple(np.array(table.shape[1:]) // 2)
    paid = np.zeros(5)
    for edge in game.edges:
        i, j = edge.between.astype(int)
        paid[[i, j]] += edge.payoffs[..., profile[i], profile[j]] * np.array([1, edge.payoffs.ndim == 3])
    assert table[:, *profile] == pytest.approx(paid)
    assert game.best_welfare == (pytest.approx(table.sum(axis=0).max()), True)


@pytest.mark.parametrize("feedback", ["full", "expected"])
def test_play_is_that_of_the_table(feedback):
    game, learner = random_graph_game(1), hr.learners.Hedge(learning_rate=0.05)
    ours, theirs = (
        hr.simulate(each, learner, rounds=200, runs=2, feedback=feedback).summary()
        for each in (game, Matrix(payoffs=game.table().payoffs))
    )
    assert ours["value"] == pytest.approx(theirs["value"])
    assert ours["regret"] == pytest.approx(theirs["regret"])


def test_a_dense_graph_gets_a_bound():
    pairs = [(i, j) for i in range(24) for j in range(i)]
    value, exact = Polymatrix(edges=[{"between": pairs, "payoffs": 1 - np.eye(2)}]).best_welfare
    assert not exact
    assert 12 * 12 <= value <= len(pairs)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([{"between": [0, 0], "payoffs": np.eye(2)}], "two different players"),
        ([{"between": [1, 2], "payoffs": np.eye(2)}], "player 0 is on no edge"),
        ([{"between": [[0, 1], [1, 2]], "payoffs": np.ones((2, 3))}], "must agree"),
        ([{"between": [0, 1], "payoffs": [1, 2]}], "shape"),
    ],
)
def test_bad_edges(edges, message):
    with pytest.raises(hr.InputError, match=message):
        Polymatrix(edges=edges)


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_optimum_of_the_ring(size):
    game = CyclicMatchingPennies(size=size, reward=8)
    assert game.best_welfare.values == game.table().payoffs.sum(axis=0).max()


@pytest.mark.parametrize(("reward", "welfare"), [(2, 2.999763051), (8, 8.998131392), (100, 100.9416247)])
def test_hedge_beats_nash_on_the_ring(reward, welfare):
    players = [hr.learners.Hedge(learning_rate=0.1, start=[p, 1 - p]) for p in (0.2, 0.5, 0.7)]
    result = hr.simulate(CyclicMatchingPennies(reward=reward), players, rounds=100_000, feedback="expected")
    assert result.summary()["value"] == pytest.approx(welfare, abs=1e-6)
    assert np.ptp(result.data["strategy"].values[2:, :, 0], axis=0).max() > 0.9


def test_the_default_start_leaves_the_symmetric_line():
    def welfare(**start):
        learner = hr.learners.Hedge(learning_rate=0.1, **start)
        return hr.simulate(CyclicMatchingPennies(), learner, rounds=20_000, feedback="expected").summary()["value"]

    assert welfare() > 2.97
    assert welfare(start=[0.5, 0.5]) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("per_value", [False, True])
def test_a_seller_takes_a_third_from_hedge(per_value):
    game = SellerAndBuyer(values=[0.25, 0.5, 1], shares=[0.5, 0.25, 0.25], prices=[0, 1], per_value=per_value)
    seller = hr.learners.Schedule(phases=[{"share": 0.5, "play": [1, 0]}, {"share": 0.5, "play": [0, 1]}])
    summary = hr.simulate(game, [seller, "hedge"], rounds=200_000).summary()
    assert summary["players"][0]["payoff"] == pytest.approx(1 / 3, abs=0.005)
    assert summary["optimum"] == pytest.approx(0.5, abs=0.002 * per_value)
