import numpy as np
import pytest

from hedgerow._numba.compile import compiled
from hedgerow._numba.packs import exp, packs, transpose
from hedgerow._numba.views import Together, flags_at, row_at
from hedgerow.numerics import rows, streams
from hedgerow.numerics.arrays import aligned_zeros


@compiled
def exponentiate(row):
    for k in packs(row):
        row[k] = exp(row[k])


@compiled
def sample_all(strategy, draws):
    return np.array([rows.passed(strategy, draw) for draw in draws])


@compiled
def softmax_and_sample_a_block(scores, memory):
    """The block's words are a rate, a draw, a row of scores, one of strategies, and the flags."""
    block, width = Together(memory, 0), scores.shape[1]
    figures, given, out = row_at(block, 0, 2), row_at(block, 2, width), row_at(block, 2 + width, width)
    for first in range(0, width, 4):
        transpose(scores, first, given)
    rows.softmax(given, figures[0], flags_at(block, 2 + 2 * width, width), out)
    figures[1] = rows.passed(out, figures[1])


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
    draws = np.array([0, 0.2, 0.25, 0.374, 0.375, 0.875, 1 - 2e-9])
    assert sample_all(strategy, draws).tolist() == [1, 1, 3, 3, 6, 7, 7]


@pytest.mark.parametrize("width", [4, 12])
def test_a_block_of_players_matches_numpy(width):
    random = np.random.default_rng(width)
    for _ in range(20):
        scores, available, draws = random.normal(size=(8, width)), random.random((8, width)) < 0.7, random.random(8)
        available[:, 1], rates, words = True, np.arange(1, 9), aligned_zeros(3 * width, 8)
        wanted = np.exp(scores * rates[:, None]) * available
        wanted /= wanted.sum(axis=1, keepdims=True)
        words[:2] = rates, draws
        words[2 + 2 * width :].reshape(-1).view(bool)[: 8 * width] = available.T.ravel()
        softmax_and_sample_a_block(scores, words.reshape(-1))
        np.testing.assert_allclose(words[2 + width : 2 + 2 * width].T, wanted, rtol=1e-12)
        np.testing.assert_array_equal(words[1], (wanted.cumsum(axis=1) <= draws[:, None]).sum(axis=1))


def test_streams_are_uniform_and_unrelated_across_keys_and_draws():
    from scipy import stats

    numbers = streams.uniforms(streams.branches(0, np.arange(300))[:, None], np.arange(300))
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    for first, second in ((numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1])):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.012
