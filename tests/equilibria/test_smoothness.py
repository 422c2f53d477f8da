import numpy as np
import pytest
from scipy.optimize import linprog

from hedgerow.equilibria.correlated import correlated_equilibrium
from hedgerow.equilibria.smoothness import check_smoothness, smoothness
from hedgerow.games.congestion.bounds import polynomial_smoothness


def tight_affine_game():
    """Three players on six resources of cost x, whose bad equilibrium costs 5/2 of the optimum."""
    menus = [[{i, 3 + i}, {(i + 1) % 3, 3 + (i + 1) % 3, 3 + (i + 2) % 3}] for i in range(3)]
    costs = np.zeros((3, 2, 2, 2))
    for profile in np.ndindex(2, 2, 2):
        chosen = [menu[action] for menu, action in zip(menus, profile, strict=True)]
        costs[:, *profile] = [sum(len(mine & theirs) for theirs in chosen) for mine in chosen]
    return costs


def test_affine_congestion_is_smooth_and_no_smoother():
    costs = tight_affine_game()
    assert smoothness(costs, "cost").bound == pytest.approx(2.5)
    assert check_smoothness(costs, 5 / 3, 1 / 3, "cost") is None
    violation = check_smoothness(costs, 1, 1 / 3, "cost")
    assert (violation.profile, violation.amount) == ((1, 1, 1), pytest.approx(15 - 6 - 5))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_best_pair_matches_a_linear_program(sign):
    rng = np.random.default_rng(0)
    for _ in range(30):
        a, b = payoffs = rng.random((2, 4, 5)) + 1
        total, sense = a + b, "cost" if sign > 0 else "welfare"
        i, j = np.unravel_index((sign * total).argmin(), total.shape)
        gain = (a[i] + b[:, [j]] - total).ravel()
        rho = linprog([0, sign], sign * np.column_stack([gain, np.full(20, -total[i, j])]), -sign * total.ravel()).x[1]
        found = smoothness(payoffs, sense)
        assert found.bound == pytest.approx(rho**sign)
        if found.mu is not None:
            assert check_smoothness(payoffs, found.lambda_, found.mu, sense) is None
            assert check_smoothness(payoffs, found.lambda_ - sign * 0.01, found.mu, sense)


def test_a_first_price_auction():
    first, second = np.meshgrid(*[np.arange(11) / 10] * 2, indexing="ij")
    payoffs = np.array([(first >= second) * (0.6 - first), (first < second) * (1 - second)])
    revenue = np.maximum(first, second)
    found = smoothness(payoffs, revenue=revenue)
    assert (found.lambda_, found.mu) == pytest.approx((0.74733, 1), abs=1e-5)
    worst = correlated_equilibrium(payoffs, coarse=True, worst=True, objective=payoffs.sum(axis=0) + revenue)
    assert worst.value >= found.lambda_
    assert check_smoothness(payoffs, 0.74, 1, revenue=revenue) is None
    assert check_smoothness(payoffs, 0.75, 1, revenue=revenue)


def test_no_ratio_to_an_optimum_of_zero():
    assert "not positive" in smoothness([np.eye(2), -np.eye(2)]).reason


@pytest.mark.parametrize(
    ("degree", "atomic", "weighted", "continuum"),
    [(1, 5 / 2, 2.6180, 4 / 3), (2, 115 / 12, 9.9093, 1.6258), (3, 1163 / 28, 47.819, 1.8956)],
)
def test_polynomial_constants_are_tight(degree, atomic, weighted, continuum):
    whole, real = np.arange(30.0), np.linspace(0, 6, 60_001)
    for kind, bound, x, left in (
        ("atomic", atomic, whole, (whole + 1) ** degree),
        ("weighted", weighted, real, (real + 1) ** degree),
        ("non-atomic", continuum, real, real**degree),
    ):
        found = polynomial_smoothness(degree, kind)
        assert found.bound == pytest.approx(bound, rel=1e-4)
        assert (found.lambda_ + found.mu * x ** (degree + 1) - left).min() == pytest.approx(0, abs=1e-6)
