import numpy as np
import pytest
from hedgerow.numerics.fours import four, four_addresses, one_of
from hedgerow.numerics.memory import flags_at, floats_at

from hedgerow._numba.compile import compiled
from hedgerow._numba.packs import exp, packs
from hedgerow.numerics import rows, streams


@compiled
def exponentiate(row):
    for k in packs(row):
        row[k] = exp(row[k])


@compiled
def sample_all(strategy, draws):
    return np.array([rows.sample(strategy, draw) for draw in draws])


@compiled
def softmax_and_sample_four(scores, available, strategies, draws):
    width = scores.shape[1]
    at = [array.ctypes.data for array in (scores, strategies)]
    given, out = [floats_at(four_addresses(a, a + 8 * width, a + 16 * width, a + 24 * width), width) for a in at]
    flags = available.ctypes.data
    allowed = flags_at(four_addresses(flags, flags + width, flags + 2 * width, flags + 3 * width), width)
    rows.softmax(given, four(1.0, 2.0, 3.0, 4.0), allowed, out)
    actions = rows.passed(out, four(draws[0], draws[1], draws[2], draws[3]))
    for player in range(4):
        draws[player] = one_of(actions, player)


def test_exp_matches_numpy():
    given = np.concatenate([np.linspace(-600, 700, 40_000), np.linspace(-1, 1, 4000)])
    row = given.copy()
    exponentiate(row)
    np.testing.assert_allclose(row, np.exp(given), rtol=1e-13)


def test_exp_at_the_extremes():
    row = np.array([0.0, -601, -np.inf, np.nan])
    exponentiate(row)
    np.testing.assert_array_equal(row, [1, 0, 0, np.nan])


def test_sampling_inverts_the_distribution_and_skips_unplayed_actions():
    strategy = np.array([0, 0.25, 0, 0.125, 0, 0, 0.5, 0.125 - 1e-16, 0, 0, 0, 0])
    draws = np.array([0, 0.2, 0.25, 0.374, 0.375, 0.875, np.nextafter(1, 0), 1.0])
    assert sample_all(strategy, draws).tolist() == [1, 1, 3, 3, 6, 7, 7, 7]


@pytest.mark.parametrize("width", [4, 12])
def test_four_players_at_once_match_numpy(width):
    random = np.random.default_rng(width)
    for _ in range(20):
        scores, available, draws = random.normal(size=(4, width)), random.random((4, width)) < 0.7, random.random(4)
        available[:, 1] = True
        wanted = np.exp(scores * [[1], [2], [3], [4]]) * available
        wanted /= wanted.sum(axis=1, keepdims=True)
        actions, strategies = (wanted.cumsum(axis=1) <= draws[:, None]).sum(axis=1), np.zeros((4, width))
        softmax_and_sample_four(scores, available, strategies, draws)
        np.testing.assert_allclose(strategies, wanted, rtol=1e-12)
        np.testing.assert_array_equal(draws, actions)


def test_streams_are_uniform_and_unrelated_across_keys_and_draws():
    from scipy import stats

    numbers = streams.uniforms(streams.branches(0, np.arange(300))[:, None], np.arange(300))
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    for first, second in ((numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.012
