import itertools

import numpy as np
import pytest
from auction_reference import (
    GRID,
    check_against,
    check_smoothness,
    exact,
    menus,
    play,
    random_profile,
    seated,
    seeds,
    tenths,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hedgerow as hr
from hedgerow.games.valid_utility import optimum

tables = st.lists(st.lists(tenths, min_size=3, max_size=3), min_size=1, max_size=4)


@given(st.lists(tenths, min_size=1, max_size=3), st.sampled_from([1, 0.5, 0.8]), st.sampled_from([GRID, 41]), seeds)
def test_kelly_shares_in_proportion(values, power, bids, seed):
    game, replay = seated(kind="kelly", values=values, power=power, bids=bids)

    def outcome(actions):
        paid = game.grid[actions]
        return values * (paid / (paid.sum() or 1)) ** power, paid

    best = check_against(replay, outcome, seed)["optimum"]
    splits = np.array([split for split in itertools.product(range(41), repeat=len(values) - 1) if sum(split) <= 40])
    splits = np.column_stack([splits, 40 - splits.sum(axis=1)]) / 40
    assert 0.98 * best <= (splits**power @ values).max() <= best + 1e-12
    assert check_smoothness(game, replay, splits[seed % len(splits)], seed) == pytest.approx(best)


@settings(max_examples=100)
@given(tables, st.sampled_from([0, 0, 0.3, 0.35]), st.sampled_from([GRID, GRID[:3], GRID[1:]]), seeds)
def test_the_project_with_most_behind_it_is_built(values, reserve, grid, seed):
    game, replay = seated(kind="public-project", values=values, reserve=reserve, bids=grid)
    offers = [[(j, bid) for j in range(3) for bid in grid if 0 < row[j] >= bid] or [(0, 0)] for row in values]

    def outcome(actions):
        bids = np.zeros((len(values), 3))
        for seat, action in enumerate(actions):
            bids[seat, offers[seat][action][0]] = offers[seat][action][1]
        totals = np.array(list(map(exact, bids.sum(axis=0))))
        built = totals >= max(*totals, exact(reserve))
        chances = built / max(built.sum(), 1)
        return values @ chances, bids @ chances

    best = np.sum(values, axis=0).max()
    assert check_against(replay, outcome, seed)["optimum"] == pytest.approx(best)
    assert check_smoothness(game, replay, [seed % 3] * len(values), seed) == pytest.approx(best)


@given(st.sampled_from(["facility", "equal", "marginal"]), st.integers(1, 4), seeds)
def test_valid_utility_games(kind, size, seed):
    random = np.random.default_rng(seed)
    options = [random.permutation(6)[: random.integers(1, 5)].tolist() for _ in range(size)]
    benefits = random.integers(0, 4, (6, 7)) / 3
    if kind == "facility":
        game, replay = seated(kind="facility-location", benefits=benefits, options=options)
    else:
        sets, weights = [np.flatnonzero(row > 0.5).tolist() for row in benefits], random.integers(0, 5, 7)
        benefits = (benefits > 0.5) * weights
        game, replay = seated(kind="coverage", sets=sets, weights=weights, sharing=kind, options=options)

    def offers(actions):
        return benefits[[row[action] for row, action in zip(options, actions, strict=True)]]

    def welfare(rows):
        return rows.max(axis=0, initial=0).sum()

    actions = random_profile(replay, random)
    payoffs, series = play(replay, actions)
    assert series["value"] == pytest.approx(welfare(offers(actions)))
    for seat, menu in enumerate(menus(replay)):
        for action in menu:
            rows = offers([*actions[:seat], action, *actions[seat + 1 :]])
            shared = (rows[seat] / np.maximum((rows > 0).sum(axis=0), 1)).sum()
            added = welfare(rows) - welfare(np.delete(rows, seat, axis=0))
            assert payoffs[seat, action] == pytest.approx(shared if kind == "equal" else added)
    best = max(welfare(offers(profile)) for profile in itertools.product(*menus(replay)))
    found = replay.game_state.benchmarks()["optimum"]
    assert found.exact and found.values[0] == pytest.approx(best)
    assert check_smoothness(game, replay, random_profile(replay, random), seed) == pytest.approx(best)


def test_coverage_keeps_only_what_its_sets_hold():
    # Each player has a set of one element and a set of two, all its own. A full table would take 26 GB.
    size = 20_000
    sets = [[3 * (site // 2) + 1, 3 * (site // 2) + 2] if site % 2 else [3 * (site // 2)] for site in range(2 * size)]
    options = np.arange(2 * size).reshape(size, 2).tolist()
    game = {"kind": "coverage", "sets": sets, "weights": np.ones(4 * size), "options": options}
    summary = hr.simulate(game, "follow-the-leader", rounds=3, warmup=1).summary()
    assert (summary["value"], summary["optimum"], summary["optimum_is"]) == (2 * size, 2 * size, "exact")


def test_a_large_siting_is_bounded_from_above(monkeypatch):
    benefits, options = sparse.csr_array(np.random.default_rng(0).random((12, 30))), np.tile(np.arange(12), (3, 1))
    solved = optimum.best_siting(benefits, options)
    monkeypatch.setattr(optimum, "_MOST_ENTRIES", 0)
    bounded = optimum.best_siting(benefits, options)
    assert solved.exact and not bounded.exact
    assert solved.welfare < bounded.welfare < 2 * solved.welfare
