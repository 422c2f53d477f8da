"""SciPy's objects are drawn from as their own methods say."""

import numpy as np
import pytest
from scipy import stats

import hedgerow as hr


class Rising(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x


class Falling(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x / 2) / 2


class Die(stats.rv_discrete):
    def _pmf(self, k):
        return k / 21


def sale(values):
    return {"kind": "single-item-auction", "rule": "second-price", "size": 1, "values": values}


def mean_draw(values):
    source = hr.load_game(sale(values)).values.source
    if len(source.cumulative):
        return np.average(source.points, weights=np.diff(source.cumulative, prepend=0))
    odds = np.linspace(-37, 37, len(source.points))
    return np.average(source.points, weights=stats.logistic.pdf(odds))


LAWS = {
    "shifted": (lambda: stats.poisson(3, loc=0.1), 3.1),
    "shifted by name": (lambda: {"binom": {"n": 10, "p": 0.3, "loc": 0.7}}, 3.7),
    "far from its start": (lambda: stats.poisson(5000), 5000),
    "listed": (lambda: stats.rv_discrete(values=([0.25, 1.5, 4], [0.5, 0.25, 0.25])), 1.5),
    "listed and shifted": (lambda: stats.rv_discrete(values=([1, 3], [0.5, 0.5]))(loc=0.3), 2.3),
    "own discrete": (lambda: Die(a=1, b=6)(), 91 / 21),
    "own under a stock name": (lambda: Rising(a=0, b=1, name="uniform")(scale=3), 2),
    "own unbounded": (lambda: Falling(a=0), 2),
    "histogram": (lambda: stats.rv_histogram(([1, 3], [0, 1, 2])), 1.25),
    "histogram with a gap": (lambda: stats.rv_histogram(([1, 0, 2], [0, 1, 2, 3]))(), 11 / 6),
    "newer": (lambda: stats.Uniform(a=1, b=2), 1.5),
    "transformed": (lambda: stats.exp(stats.Normal(mu=0, sigma=0.5)), np.exp(0.125)),
    "truncated": (lambda: stats.truncate(stats.Normal(), lb=0), np.sqrt(2 / np.pi)),
    "made": (lambda: stats.make_distribution(stats.gamma)(a=3), 3),
    "mixture": (lambda: stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)], weights=[0.7, 0.3]), 1.1),
}
if hasattr(stats, "Binomial"):
    LAWS["newer discrete"] = lambda: stats.Binomial(n=10, p=0.3), 3


@pytest.mark.parametrize("name", LAWS)
def test_draws_have_the_right_mean(name):
    law, mean = LAWS[name]
    assert mean_draw(law()) == pytest.approx(mean, rel=1e-4)


def test_a_run_draws_from_a_histogram_and_nothing_from_its_empty_bin():
    law = stats.rv_histogram(([1, 0, 2], [0, 1, 2, 3]))
    result = hr.simulate(sale(law), rounds=20_000, turnover=1)
    assert result.summary()["optimum"] == pytest.approx(11 / 6, rel=0.02)
    values = result.data["bid_value"].values
    assert not ((values > 1) & (values < 2)).any()


def test_an_object_can_be_redrawn():
    values = {"distribution": Die(a=1, b=6), "redraw": True}
    assert hr.simulate(sale(values), rounds=20_000).summary()["optimum"] == pytest.approx(91 / 21, rel=0.02)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (stats.Normal(), "can be negative"),
        (stats.gamma, "needs its parameters: a"),
        (stats.Uniform(a=[0, 1], b=2), "one"),
    ],
)
def test_unusable_objects_are_refused(law, message):
    with pytest.raises(hr.InputError, match=f"values.*{message}"):
        hr.load_game(sale(law))
