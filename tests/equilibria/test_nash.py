import itertools
import json
from fractions import Fraction

import numpy as np
import pytest

from hedgerow.equilibria import vertices
from hedgerow.equilibria.logit import logit_path
from hedgerow.equilibria.nash import nash_equilibria, one_equilibrium, pure_equilibria
from hedgerow.equilibria.payoffs import nash_gap, shortfalls
from hedgerow.equilibria.zero_sum import minimax
from hedgerow.errors import InputError
from hedgerow.formats.nfg import read_nfg
from hedgerow.numerics.exact import as_integers
from hedgerow.numerics.lp import NEVER, Deadline, TooLarge


def listed(equilibria):
    return sorted(np.concatenate(profile).astype(float).round(9).tolist() for profile in equilibria)


def by_brute_force(payoffs):
    """Every pair of vertices, each found by trying every set of tight constraints."""

    def corners(own):
        replies, count = own.shape
        bounds = np.vstack(
            [np.column_stack([-np.eye(count), np.zeros(count)]), np.column_stack([own, -np.ones(replies)])]
        )
        found = set()
        for tight in itertools.combinations(range(len(bounds)), count):
            system = np.vstack([bounds[list(tight)], [1] * count + [0]])
            if abs(np.linalg.det(system)) > 1e-9:
                point = np.linalg.solve(system, np.eye(count + 1)[-1])
                if (bounds @ point).max() < 1e-9:
                    found.add(tuple(point[:-1].round(11)))
        return map(np.array, found)

    pairs = itertools.product(corners(payoffs[1].T), corners(payoffs[0]))
    return [pair for pair in pairs if nash_gap(payoffs, pair) < 1e-8]


def test_public_games_have_exactly_their_equilibria(data):
    for name, expected in json.loads((data / "nfg" / "expected.json").read_text())["files"].items():
        payoffs = read_nfg(data / "nfg" / name).payoffs
        found = nash_equilibria(payoffs)
        assert pure_equilibria(payoffs).tolist() == sorted(expected["pure_equilibria"]), name
        assert found.gaps.max() < 1e-9 * max(1, np.ptp(payoffs)), name
        if "extreme_equilibria" in expected:
            # The reference lists some equilibria of degenerate games once for each basis.
            exact = {tuple(tuple(map(Fraction, mix)) for mix in profile) for profile in expected["extreme_equilibria"]}
            assert found.complete, name
            assert listed(found.equilibria) == listed(exact), name
        elif not found.complete:
            assert "failed" not in found.reason, name


@pytest.mark.parametrize("scale", [1, 1e-12, 1e20, 0.1, np.pi])
@pytest.mark.parametrize(
    ("payoffs", "expected"),
    [
        ([[[-3, 3], [-3, 5]], [[2, 7], [4, 2]]], [([0, 1], [1, 0]), ([2 / 7, 5 / 7], [1, 0])]),
        ([[[-1, -1, -1], [0, 0, 0], [-1, -1, -10000]]] * 2, [([0, 1, 0], column) for column in np.eye(3)]),
        ([[[3, 0], [5, 1]], [[3, 5], [0, 1]]], [([0, 1], [0, 1])]),
    ],
)
def test_games_that_other_libraries_get_wrong(payoffs, expected, scale):
    assert listed(nash_equilibria((np.array(payoffs) - 10) * scale).equilibria) == listed(expected)


@pytest.mark.parametrize("values", [2, 3, 1000])
def test_all_extreme_equilibria_match_brute_force(values):
    rng = np.random.default_rng(values)
    for _ in range(25):
        payoffs = rng.integers(values, size=(2, *rng.integers(1, 5, 2))).astype(float)
        assert listed(nash_equilibria(payoffs).equilibria) == listed(by_brute_force(payoffs))


def test_rounded_and_integer_arithmetic_find_the_same_vertices():
    behind = shortfalls(np.random.default_rng(0).random((7, 8)), 0)
    rounded, exact = vertices._search(behind, False, NEVER), vertices._search(as_integers(behind), True, NEVER)
    assert np.array_equal(rounded[0], exact[0])


@np.errstate(over="ignore")
def test_floats_stay_exact_where_products_outgrow_them():
    floats = 1.0 * np.random.default_rng(0).integers(1, 1000, (6, 6))
    integers, divisor = floats.astype(int).astype(object), 1
    for step in range(4):
        rounded, exact = np.empty_like(floats), np.empty_like(integers)
        vertices._pivot(integers, divisor, step, step, exact)
        vertices._pivot(floats, float(divisor), step, step, rounded)
        needed_mending = rounded.tolist() != exact.tolist()
        assert vertices._mend(floats, float(divisor), step, step, rounded)
        assert rounded.tolist() == exact.tolist()
        floats, integers, divisor = rounded, exact, integers[step, step]
    assert needed_mending
    assert vertices._compare(2.0**50 + 1, 2.0**50 - 1, 2.0**50, 2.0**50, True) == -1


def test_a_12_by_12_game_of_digits_needs_no_slow_integers():
    behind = shortfalls(1.0 * np.random.default_rng(0).integers(0, 10, (12, 12)), 0)
    floats, exact = vertices._search(behind, True, NEVER), vertices._search(as_integers(behind), True, NEVER)
    assert np.array_equal(floats[0], exact[0])


def test_floats_give_up_where_entries_outgrow_them():
    assert vertices._search(1.0 * np.random.default_rng(0).integers(0, 10**6, (6, 6)), True, NEVER) is None


def test_a_time_limit_stops_the_listing_but_leaves_an_equilibrium():
    payoffs = np.random.default_rng(0).integers(0, 100, (2, 12, 12))
    found = nash_equilibria(payoffs, deadline=Deadline(1e-9))
    assert not found.complete
    assert "time limit" in found.reason
    assert nash_gap(payoffs, found.equilibria[0]) < 1e-9


def test_a_huge_penalty_hides_no_equilibrium():
    payoffs = np.random.default_rng(3).random((2, 4, 4))
    payoffs[:, 0, 0] = -1e7
    mild = nash_equilibria(payoffs)
    payoffs[:, 0, 0] = -1e13
    harsh = nash_equilibria(payoffs)
    assert harsh.complete
    assert np.array(listed(harsh.equilibria)) == pytest.approx(np.array(listed(mild.equilibria)), abs=1e-5)


def test_coordination_has_an_equilibrium_for_every_set_of_actions():
    assert len(nash_equilibria([np.eye(9)] * 2).equilibria) == 2**9 - 1


@pytest.mark.parametrize("shape", [(60, 45), (3, 3, 3), (2, 3, 2, 4)])
@pytest.mark.parametrize("ties", [False, True])
def test_one_equilibrium_where_none_is_pure(shape, ties):
    rng, solved = np.random.default_rng(1), 0
    while solved < 3:
        payoffs = rng.integers(4 if ties else 10**9, size=(len(shape), *shape)).astype(float)
        payoffs[1] -= payoffs[0]
        if not len(pure_equilibria(payoffs)):
            solved += 1
            found = nash_equilibria(payoffs)
            assert not found.complete or len(shape) > 2
            assert nash_gap(payoffs, one_equilibrium(payoffs)) < 1e-9 * np.ptp(payoffs)
            assert nash_gap(payoffs, found.equilibria[0]) < 1e-9 * np.ptp(payoffs)


def test_dominance_leaves_two_of_three_players_a_choice():
    pennies = np.array([[1.0, -1], [-1, 1]])[..., None] * np.ones(2)
    found = nash_equilibria([pennies, -pennies, np.zeros((2, 2, 2)) + np.arange(2)])
    assert found.complete
    assert listed(found.equilibria) == [[0.5, 0.5, 0.5, 0.5, 0, 1]]
    assert not nash_equilibria(np.zeros((3, 2, 2, 2))).complete


def test_the_logit_path_meets_its_definition_and_selects_the_risk_dominant_equilibrium():
    hunt = np.array([[4.0, 0], [3, 3]])
    path = logit_path([hunt, hunt.T], precision=0.7)
    x, y = (strategies[-1] for strategies in path.strategies)
    assert path.precisions[[0, -1]] == pytest.approx([0, 0.7])
    assert x == pytest.approx(np.exp(0.7 * hunt @ y) / np.exp(0.7 * hunt @ y).sum())
    assert logit_path([hunt, hunt.T]).strategies[0][-1] == pytest.approx([0, 1])


def test_zero_sum_values():
    assert minimax([[3, -1], [-2, 1]]).value == pytest.approx(1 / 7)
    for matrix in (np.random.default_rng(0).random((90, 70)), np.random.default_rng(0).integers(2, size=(70, 90))):
        solution = minimax(matrix)
        assert (solution.row @ matrix).min() == pytest.approx((matrix @ solution.column).max(), abs=1e-10)


def test_bad_tables_and_time_limits():
    with pytest.raises(InputError, match=r"payoffs\[1, 0, 0\] must be finite"):
        nash_equilibria([[[1.0]], [[np.nan]]])
    with pytest.raises(InputError, match="shape"):
        nash_equilibria(np.eye(3))
    with pytest.raises(TooLarge, match="time limit"):
        one_equilibrium(np.random.default_rng(0).random((3, 3, 3, 3)), deadline=Deadline(0))
