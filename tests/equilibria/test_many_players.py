import itertools

import numpy as np
import pytest
from scipy.optimize import fsolve

import hedgerow as hr
from hedgerow.equilibria.concepts import solve_concepts
from hedgerow.equilibria.nash import nash_equilibria
from hedgerow.equilibria.payoffs import contract, nash_gap
from hedgerow.formats.nfg import read_nfg
from hedgerow.numerics.lp import Deadline
from hedgerow.report.terminal import show


def agreement(players, prizes):
    """All earn an action's prize if all choose it."""
    own = np.zeros((len(prizes),) * players)
    own[(np.arange(len(prizes)),) * players] = prizes
    return np.array([own] * players)


def with_gains(*gains):
    """A 2x2x2 game from each player's gain by its first action, as a function of the chances of the first actions."""
    payoffs = np.zeros((3, 2, 2, 2))
    for player, profile in itertools.product(range(3), np.ndindex(2, 2, 2)):
        payoffs[player][profile] = (profile[player] == 0) * gains[player](*(1 - np.array(profile)))
    return payoffs


def rows(found):
    return np.array([np.concatenate(profile) for profile in found.equilibria])


def lists(found, chances, within=1e-7):
    return np.abs(rows(found) - chances).max(axis=1).min() < within


def by_newton_from_many_starts(payoffs, rng):
    subsets = [[own for own in itertools.product([False, True], repeat=n) if any(own)] for n in payoffs.shape[1:]]
    for support in itertools.product(*subsets):
        played = np.concatenate(support)

        def profile(chances, played=played):
            full = np.zeros(len(played))
            full[played] = chances
            return np.split(full, np.cumsum(payoffs.shape[1:-1]))

        def errors(chances, support=support):
            mixes = profile(chances)
            ties = [np.diff(contract(payoffs[i], mixes, [i])[list(own)]) for i, own in enumerate(support)]
            return np.concatenate([*ties, [mix.sum() - 1 for mix in mixes]])

        for _ in range(3):
            root = fsolve(errors, rng.random(played.sum()), full_output=True, xtol=1e-12)[0]
            if root.min() > 0 and np.abs(errors(root)).max() < 1e-11 and nash_gap(payoffs, profile(root)) < 1e-10:
                yield np.concatenate(profile(root))


def test_three_who_must_agree():
    found = hr.solve({"kind": "matrix", "payoffs": agreement(3, [4, 1])}).summary()["nash"]
    assert (len(found["equilibria"]), found["complete"]) == (3, True)
    assert np.array(found["equilibria"][-1]) == pytest.approx(np.array([[1 / 3, 2 / 3]] * 3))
    assert found["price_of_anarchy"] == pytest.approx(9)


@pytest.mark.parametrize("prizes", [[1, 2, 3], [1e-9, 2e-9, 5e-9], [1, 1e8]])
def test_each_set_of_actions_has_the_equilibrium_of_its_closed_form(prizes):
    found = nash_equilibria(agreement(3, prizes))
    assert found.complete
    for played in itertools.product([0, 1], repeat=len(prizes)):
        if any(played):
            weights = played / np.sqrt(prizes)
            assert lists(found, np.tile(weights / weights.sum(), 3), 1e-10)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 3, 2), (2, 2, 2, 2)])
def test_newtons_method_finds_no_other(shape):
    rng, mixed = np.random.default_rng(0), 0
    for _ in range(12 if shape == (2, 2, 2) else 2):
        payoffs = rng.random((len(shape), *shape))
        found = nash_equilibria(payoffs)
        for chances in by_newton_from_many_starts(payoffs, rng):
            mixed += np.count_nonzero(chances) > len(shape)
            assert lists(found, chances)
    assert mixed


@pytest.mark.parametrize("shape", [(3, 3, 3), (4, 3, 2), (3, 2, 2, 3), (2, 2, 2, 2, 2)])
def test_a_random_game_has_an_odd_number_whatever_the_order_of_players(shape):
    rng = np.random.default_rng(1)
    for _ in range(8):
        payoffs = rng.normal(size=(len(shape), *shape))
        found, turned = nash_equilibria(payoffs), nash_equilibria([own.T for own in payoffs[::-1]])
        assert found.complete and found.gaps.max() < 1e-12
        assert len(found.equilibria) % 2 == 1
        assert len(turned.equilibria) == len(found.equilibria)
        assert all(lists(found, np.concatenate(profile[::-1])) for profile in turned.equilibria)


@pytest.mark.parametrize(("offset", "count"), [(1e-8, 2), (0, 1), (-1e-8, 0)])
def test_two_equilibria_that_meet_and_vanish(offset, count):
    """All are indifferent where p = q = r and (p - 1/2)^2 = offset."""
    found = nash_equilibria(
        with_gains(lambda p, q, r: q - r, lambda p, q, r: p - r, lambda p, q, r: (p - 0.5) * (q - 0.5) - offset)
    )
    inside = rows(found)[rows(found).min(axis=1) > 0, 0]
    assert found.complete
    assert sorted(inside) == pytest.approx(0.5 + np.sqrt(abs(offset)) * np.linspace(-1, 1, count), abs=1e-6)


def test_an_equilibrium_that_only_unplayed_actions_pin_down():
    found = nash_equilibria(with_gains(lambda p, q, r: q + r - 2, lambda p, q, r: 3 * p - 1, lambda p, q, r: 1 - 3 * p))
    assert found.complete
    assert lists(found, [1 / 3, 2 / 3, 1, 0, 1, 0], 1e-12)


def test_a_continuum_hides_no_isolated_equilibrium():
    """Where two choose one action and two the other, nobody can agree, whatever the fifth does."""
    found = nash_equilibria(agreement(5, [16, 1]))
    assert not found.complete
    assert lists(found, [1 / 3, 2 / 3] * 5)


def test_a_continuum_is_sampled_sparingly():
    rng = np.random.default_rng(0)
    for _ in range(20):
        found = nash_equilibria(rng.integers(3, size=(3, 3, 3, 2)))
        assert max(np.unique(rows(found) > 0, axis=0, return_counts=True)[1]) < 10


def test_a_list_that_reaches_the_correlated_bound_gives_exact_prices():
    found = hr.solve({"kind": "matrix", "payoffs": agreement(5, [16, 1]) + 1}, "nash").summary()["nash"]
    assert not found["complete"]
    assert (found["price_of_stability"], found["price_of_anarchy"]) == pytest.approx((1, 17))


def test_an_incomplete_list_prints_a_range(monkeypatch, capsys):
    monkeypatch.setattr("hedgerow.equilibria.supports._MOST_SUPPORTS", 0)
    show(hr.solve({"kind": "matrix", "payoffs": agreement(3, [4, 1])}, "nash"))
    assert "4 to 13" in capsys.readouterr().out


@pytest.mark.parametrize("sense", ["welfare", "cost"])
def test_the_range_holds_the_true_price(monkeypatch, sense):
    table = hr.games.Matrix(payoffs=agreement(3, [4, 1]) - 5 * (sense == "cost")).table()
    exact = solve_concepts(table, sense)
    monkeypatch.setattr("hedgerow.equilibria.supports._MOST_SUPPORTS", 0)
    for options in ({}, {"concepts": ["nash"]}, {"objective": np.ones((2, 2, 2))}):
        found = solve_concepts(table, sense, **options)["nash"]
        low, high = found["price_of_anarchy_between"]
        assert low < exact["nash"]["price_of_anarchy"] <= high == pytest.approx(exact["correlated"]["price_of_anarchy"])
        assert (found["price_of_anarchy"], found["bounded_by"]) == (None, "correlated")


def test_a_time_limit_leaves_the_list_incomplete():
    found = nash_equilibria(agreement(3, [4, 1]), deadline=Deadline(0))
    assert (len(found.equilibria), found.complete) == (2, False)
    assert "time limit" in found.reason


@pytest.mark.parametrize(("name", "count"), [("2x2x2", 9), ("2x2x2x2", 3), ("3x3x3", 5), ("coord333", 13)])
def test_public_games(data, name, count):
    found = nash_equilibria(read_nfg(data / "nfg" / f"{name}.nfg").payoffs)
    assert (len(found.equilibria), found.complete) == (count, True)
