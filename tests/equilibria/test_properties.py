import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hedgerow.equilibria.concepts import solve_concepts
from hedgerow.equilibria.correlated import correlated_gap
from hedgerow.equilibria.nash import nash_equilibria
from hedgerow.equilibria.stackelberg import stackelberg
from hedgerow.equilibria.zero_sum import minimax
from hedgerow.formats.table import PayoffTable


def games(players, most):
    shapes = st.tuples(*[st.integers(1, most)] * players)
    return shapes.flatmap(lambda shape: arrays(float, (players, *shape), elements=st.integers(0, 3), fill=st.nothing()))


@given(games(2, 4) | games(3, 2), st.sampled_from([1, -1]))
def test_each_concept_lies_within_the_next(payoffs, sign):
    found = solve_concepts(PayoffTable(sign * payoffs, (), ()), "welfare" if sign > 0 else "cost")
    nash, correlated, coarse = (found[key] for key in ("nash", "correlated", "coarse_correlated"))
    ladder = [kind["worst"] for kind in (coarse, correlated, nash)] + [k["best"] for k in (nash, correlated, coarse)]
    assert np.diff(sign * np.array([*ladder, found["optimum"]])).min() > -1e-8
    for profile in nash["equilibria"]:
        assert correlated_gap(sign * payoffs, np.prod(np.meshgrid(*profile, indexing="ij"), axis=0)) < 1e-8
    assert correlated_gap(sign * payoffs, correlated["worst_distribution"], coarse=True) < 1e-8
    if found["smoothness"]["bound"] is not None:
        assert coarse["price_of_anarchy"] <= found["smoothness"]["bound"] + 1e-8
        assert found["smoothness"]["gap"] < 1e-8


@given(games(2, 5))
def test_commitment_gains_nothing_in_a_zero_sum_game(payoffs):
    found, value = stackelberg([payoffs[0], -payoffs[0]]), minimax(payoffs[0]).value
    assert (found.value, found.guaranteed) == pytest.approx((value, value), abs=1e-9)


@given(games(2, 4), st.floats(-12, 12), st.floats(-100, 100), st.randoms())
def test_units_and_labels_do_not_matter(payoffs, power, shift, random):
    rows, columns = (random.sample(range(count), count) for count in payoffs.shape[1:])
    changed = ((payoffs + shift) * 10**power)[:, rows][:, :, columns]
    before = [np.append(x[rows], y[columns]).round(9).tolist() for x, y in nash_equilibria(payoffs).equilibria]
    after = [np.append(x, y).round(9).tolist() for x, y in nash_equilibria(changed).equilibria]
    assert sorted(before) == sorted(after)
    concepts = ["correlated", "coarse_correlated", "stackelberg"]
    old, new = (solve_concepts(PayoffTable(table, (), ()), "welfare", concepts) for table in (payoffs, changed))
    for concept, keys in zip(concepts, [("best", "worst")] * 2 + [("value", "guaranteed")], strict=True):
        for key in keys:
            restored = new[concept][key] / 10**power - shift * (1 if concept == "stackelberg" else 2)
            assert restored == pytest.approx(old[concept][key], abs=1e-7)
