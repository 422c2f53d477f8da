import itertools

import numpy as np
import pytest
from engine_reference import external_and_adaptive, lifetimes, logged
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hedgerow as hr

MEASURES = [
    "swap",
    {"measure": "shifting", "switches": 2},
    {"measure": "approximate", "epsilon": 0.25},
    {"measure": "approximate-adaptive", "epsilon": 0.25},
]
CHICKEN = np.array([[[6, 2], [7, 0]], [[6, 7], [2, 0]]])


def brute_force(payoffs, strategies):
    """Totals for one lifetime, trying every comparator. NaN marks an unavailable action."""
    (rounds, actions), known = payoffs.shape, ~np.isnan(payoffs)
    earned = np.nansum(payoffs * strategies, axis=1, keepdims=True)
    regrets, counted = np.nan_to_num(payoffs - earned), known.any(axis=0)
    handicapped = np.nan_to_num(np.where(payoffs < 0, payoffs * 1.25, payoffs / 1.25) - earned)
    rules = itertools.product(range(actions), repeat=actions)
    ever = np.maximum.accumulate(known)
    sequences = (
        path
        for path in map(np.array, itertools.product(np.flatnonzero(counted), repeat=rounds))
        if len(switches := np.flatnonzero(np.diff(path))) <= 2 and ever[switches + 1, path[switches]].all()
    )
    names = ["external", "adaptive", "approximate", "approximate-adaptive"]
    figures = [*external_and_adaptive(regrets, counted), *external_and_adaptive(handicapped, counted)]
    return dict(zip(names, figures, strict=True)) | {
        "swap": max(np.nansum(strategies * (payoffs[:, rule] - payoffs)) for rule in rules),
        "shifting": max(regrets[np.arange(rounds), path].sum() for path in sequences),
    }


@st.composite
def logs(draw):
    shape = draw(st.integers(1, 5)), draw(st.integers(1, 5))
    payoffs = draw(arrays(float, shape, elements=st.sampled_from([-3, -1, 0, 0.5, 2, np.nan]), fill=st.nothing()))
    payoffs[np.isnan(payoffs).all(axis=1), 0] = 1
    weights = (draw(arrays(float, shape, elements=st.integers(1, 9), fill=st.nothing()))) * ~np.isnan(payoffs)
    return payoffs, weights.argmax(axis=1) if draw(st.booleans()) else weights / weights.sum(axis=1, keepdims=True)


@given(logs())
def test_each_measure_of_a_log_equals_brute_force(log):
    payoffs, play = log
    wanted = brute_force(payoffs, play if play.ndim == 2 else np.eye(payoffs.shape[1])[play])
    assert hr.regret.measure(payoffs, play, MEASURES) == pytest.approx({k: v / len(play) for k, v in wanted.items()})


def test_named_functions_agree_with_worked_figures():
    payoffs, actions = [[1, 0], [1, 0], [0, 2], [0, 2]], [1, 1, 0, 1]
    assert hr.regret.external(payoffs, actions) == 2 / 4
    assert hr.regret.adaptive(payoffs, actions) == 2 / 4
    assert hr.regret.shifting(payoffs, actions, switches=1) == 4 / 4
    assert hr.regret.swap(payoffs, actions) == 2 / 4
    assert hr.regret.approximate(payoffs, actions, epsilon=1) == 0


@pytest.mark.parametrize(
    ("payoffs", "play", "message"),
    [
        ([[1, 0]], [2], r"play\[0\]: must be an action from 0 to 1"),
        ([[1, 0], [1, np.nan]], [0, 1], r"play\[1\]: must not use an unavailable"),
        ([[1, np.inf]], [0], r"payoffs\[0\]: must be finite"),
        ([[1, 0]], [0, 1], "play: must have the shape"),
        ([1, 0], [0], "a row per round"),
    ],
)
def test_bad_logs_are_refused(payoffs, play, message):
    with pytest.raises(hr.InputError, match=message):
        hr.regret.external(payoffs, play)


@pytest.mark.parametrize(("feedback", "warmup"), [("full", 0), ("full", 6), ("expected", 6)])
def test_meters_in_a_run_follow_lifetimes(feedback, warmup):
    game = {"kind": "matrix", "payoffs": np.random.default_rng(1).normal(size=(2, 2, 3))}
    settings = {"rounds": 40, "warmup": warmup, "turnover": 0.45, "feedback": feedback}
    result, log = logged(game, measure=[*MEASURES, "lifetimes"], **settings)
    totals, by_age, by_length = {}, {}, {}
    for life in lifetimes(log, warmup):
        payoffs = np.array([me.payoffs[me.available] for me in life])
        play = np.array([(np.eye(4)[me.action] if me.action >= 0 else me.strategy)[me.available] for me in life])
        for name, total in brute_force(payoffs, play).items():
            totals[name] = totals.get(name, 0) + total / (2 * (40 - warmup))
        if not warmup or life[0].round > warmup:
            so_far = (payoffs - [[me.earned] for me in life]).cumsum(axis=0).max(axis=1)
            by_length.setdefault(len(life), []).append(so_far[-1] / len(life))
            for age, added in enumerate(np.diff(so_far, prepend=0), 1):
                by_age.setdefault(age, []).append(added)
    summary = result.summary()
    assert summary["regret"] == pytest.approx(totals)
    for key, count, wanted in (("by_age", "rounds", by_age), ("by_length", "lifetimes", by_length)):
        for rounds, band in zip((1, 2, 3), summary["lifetimes"][key], strict=False):
            assert band == pytest.approx(
                {"from": rounds, "to": rounds, "regret": np.mean(wanted[rounds]), count: len(wanted[rounds])}
            )
        for band in summary["lifetimes"][key]:
            assert band[count] == sum(len(wanted.get(rounds, ())) for rounds in range(band["from"], band["to"] + 1))


def test_lifetimes_weigh_a_continuum_by_its_demand():
    links = [
        {"id": name, "from": name[0], "to": name[1], "time": time, "capacity": 2, "b": 1, "power": 1}
        for name, time in [("ab", 1), ("bd", 1), ("ad", 5), ("bc", 1), ("cd", 3)]
    ]
    game = {"kind": "routing", "links": links, "trips": {"a->d": 9, "b->d": 0.5}, "atomic": False}
    summary = hr.simulate(game, rounds=32, measure="lifetimes").summary()
    assert summary["lifetimes"]["by_length"][0]["regret"] == pytest.approx(summary["regret"]["external"])


@pytest.mark.parametrize("feedback", ["full", "expected"])
def test_joint_distribution_matches_the_log(feedback):
    game = {"kind": "matrix", "payoffs": np.random.default_rng(2).random((3, 2, 3, 2))}
    result, log = logged(game, rounds=30, warmup=10, measure="joint", feedback=feedback)
    mixes = [(np.eye(4)[me.action] if me.action >= 0 else me.strategy)[me.available] for me in log[30:]]
    wanted = np.einsum("ta,tb,tc->abc", mixes[0::3], mixes[1::3], mixes[2::3]) / 20
    summary = result.summary()
    np.testing.assert_allclose(summary["joint"]["distribution"], wanted)
    regret = max(player["regret"]["external"] for player in summary["players"])
    assert summary["joint"]["coarse_correlated"]["gap"] == pytest.approx(max(regret, 0))
    if feedback == "full":
        actions = np.reshape([me.action for me in log[30:]], (20, 3))
        np.testing.assert_allclose(hr.regret.joint_distribution(actions, (2, 3, 2)), wanted)


def test_distances_with_known_values():
    # At most half of a correlated equilibrium of Chicken lies on both swerving.
    assert hr.regret.joint_distance(CHICKEN, [[1, 0], [0, 0]])["correlated"] == pytest.approx(
        {"gap": 1, "distance": 0.5}
    )
    draws_pay = np.array([[2, 0, 3], [3, 2, 0], [0, 3, 2]])
    diagonal = hr.regret.joint_distance([draws_pay, draws_pay.T], np.eye(3) / 3)
    assert diagonal["coarse_correlated"] == pytest.approx({"gap": 0, "distance": 0})
    assert diagonal["correlated"] == pytest.approx({"gap": 1, "distance": 2 / 3})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("learner", "target"),
    [
        ("hedge", "coarse_correlated"),
        ("regret-matching", "coarse_correlated"),
        ("blum-mansour", "correlated"),
        ("internal-regret-matching", "correlated"),
    ],
)
def test_self_play_approaches_its_equilibrium_set(learner, target, seed):
    game = {"kind": "matrix", "payoffs": np.random.default_rng(seed).random((2, 4, 5))}
    early, late = (
        hr.simulate(game, learner, rounds=rounds, measure="joint").summary()["joint"][target]
        for rounds in (30, 100_000)
    )
    assert late["gap"] < min(0.006, early["gap"] / 5)
    assert late["distance"] < min(0.06, early["distance"])


def test_measures_may_be_listed_with_commas():
    game = {"kind": "matrix", "payoffs": [[[1, 0], [0, 2]]] * 2}
    typed, listed = (hr.simulate(game, rounds=20, measure=given) for given in ("swap, shifting", ["swap", "shifting"]))
    assert typed.summary() == listed.summary()
