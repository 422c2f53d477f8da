"""What holds for every general learner, and for every wrapper around it."""

import pickle

import numpy as np
import pytest
from learners.samples import BUILT_IN, FULL_INFORMATION, GENERAL, regrets

import hedgerow as hr
from hedgerow.core.game import GameState, Plan
from hedgerow.learners.wrapping import Wrapper

WRAPPERS = [name for name in GENERAL if issubclass(BUILT_IN[name], Wrapper)]
# The rest take a few seconds each, and `benchmarks/learners.py --long` runs them all.
QUICK = ["default", "exp3-s"]
RANDOM = np.random.default_rng(3)
PAYOFFS = RANDOM.random((48, 11))
MENUS = 1 + np.arange(48).clip(max=40) // 4
GROWING = np.arange(11) < MENUS[:, None]
VANISHING = GROWING & ((RANDOM.random((48, 11)) < 0.6) | np.eye(11, dtype=bool)[RANDOM.integers(MENUS)])


class Scripted(hr.Game):
    """One player whose menu grows from 1 to 11 actions."""

    vanish: bool

    def plan(self, later=()):
        modes = ("full", "bandit", "expected")
        return Plan(size=1, most_actions=11, feedback=modes, menus_change=True, actions_vanish=self.vanish)

    def open(self, setup):
        def payoffs(data, seat):
            seat.payoffs[:11] = PAYOFFS[seat.play.round, : len(seat.payoffs)]

        def allow(data, seat):
            seat.available[:11] = VANISHING[seat.play.round, : len(seat.payoffs)]

        def menu(data, seat):
            return MENUS[seat.play.round]

        return GameState(data=(), payoffs=payoffs, menu=menu, allow=allow if self.vanish else None)


@pytest.mark.parametrize("vanish", [False, True])
@pytest.mark.parametrize("name", GENERAL)
def test_memory_survives_a_growing_menu(name, vanish):
    available, feedback = VANISHING if vanish else GROWING, "expected" if name in FULL_INFORMATION else "bandit"
    played = hr.simulate(Scripted(vanish=vanish), name, rounds=48, feedback=feedback).data["strategy"].values[:, 0]
    played = np.pad(played, ((0, 0), (0, 11 - played.shape[1])))
    agent = hr.Agent(name, 11, horizon=48)
    if feedback == "expected":
        np.testing.assert_allclose(played, agent.replay(PAYOFFS, available).strategies, atol=1e-9)
    assert (played[~available] == 0).all()
    assert played.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", GENERAL)
def test_one_action_beside_unequal_numbers_of_actions(name):
    payoffs = np.zeros((3, 1, 2, 6))
    payoffs[1, :, 1], payoffs[2, ..., 4] = 1, 1
    players = hr.simulate({"kind": "matrix", "payoffs": payoffs}, name, rounds=5000).summary()["players"]
    assert [np.argmax(player["average_strategy"]) for player in players] == [0, 1, 4]
    assert players[0]["average_strategy"] == [1]
    assert max(player["regret"]["external"] for player in players) < 0.4


@pytest.mark.parametrize("name", GENERAL)
def test_the_first_round_plays_the_start(name):
    agent = hr.Agent({"learner": name, "start": [0.7, 0, 0.3]}, 3, horizon=48)
    strategies = agent.replay(PAYOFFS[:, :3]).strategies
    assert strategies[0] == pytest.approx([0.7, 0, 0.3])
    assert strategies.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", [name for name in GENERAL if "learning_rate" in BUILT_IN[name].model_fields])
def test_a_rate_is_in_the_units_of_payoffs_and_may_be_extreme(name):
    def play(rate, scale):
        return hr.Agent({"learner": name, "learning_rate": rate}, 11, horizon=48).replay(scale * PAYOFFS, VANISHING)[0]

    np.testing.assert_allclose(play(0.05, 1), play(0.05 / 64, 64), atol=1e-9)
    for rate, scale in ((1e6, 1e6), (1e-9, 1e-9), (1, 1e100)):
        assert play(rate, scale).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", FULL_INFORMATION)
def test_rounding_breaks_no_symmetry(name):
    """Each action earns 0.6 against uniform play, summed in another order."""
    a = np.array([[0.1, 0.7, 1.0], [1.0, 0.1, 0.7], [0.7, 1.0, 0.1]])
    players = [name, {"learner": "schedule", "phases": [{"play": [1 / 3] * 3}]}]
    result = hr.simulate({"kind": "matrix", "payoffs": [a, a.T]}, players, feedback="expected", rounds=200)
    final = result.summary()["players"][0]["final_strategy"]
    assert final == pytest.approx([1, 0, 0] if name == "follow-the-leader" else [1 / 3] * 3, abs=1e-6)


@pytest.mark.parametrize("name", ["hedge", "adahedge", "default", "regret-matching", "adanormalhedge", "exp3-ix"])
def test_an_action_that_sleeps_loses_nothing_by_it(name):
    """The last action is the best whenever it is there, which is in one round of five, when everything pays little."""
    available = np.ones((20_000, 3), dtype=bool)
    available[:, 2] = np.arange(20_000) % 5 == 0
    payoffs = np.where(available[:, 2:], [0, 0, 0.3], [1, 0.8, 0])
    strategies = hr.Agent(name, 3).replay(payoffs, available).strategies
    assert (regrets(strategies, payoffs) * available).sum(axis=0).max() < 400


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_takes_any_base(wrapper):
    payoffs = np.tile([0.2, 0.9, 0.4], (400, 1))
    for base in FULL_INFORMATION:
        if wrapper == "blum-mansour" and base in ("blum-mansour", "internal-regret-matching"):
            with pytest.raises(hr.InputError, match="base: must keep a fixed number of rows"):
                hr.Agent({"learner": wrapper, "base": base}, 3)
            continue
        if (wrapper, base) == ("discounted", "commuter"):
            with pytest.raises(hr.InputError, match="base: to be discounted"):
                hr.Agent({"learner": wrapper, "base": base}, 3)
            continue
        agent = hr.Agent({"learner": wrapper, "base": base}, 3, horizon=448)
        assert agent.replay(payoffs).strategies.mean(axis=0).argmax() == 1, base
        strategies = agent.replay(PAYOFFS[:, :3], VANISHING[:, :3] | [True, False, False]).strategies
        assert strategies.sum(axis=1) == pytest.approx(1), base


def test_wrappers_refuse_what_cannot_work():
    with pytest.raises(hr.InputError, match="base: must learn from all payoffs"):
        hr.learners.BlumMansour(base="exp3")
    with pytest.raises(hr.InputError, match="learning_rate: unknown key"):
        hr.learners.TreeSwap(base="regret-matching", learning_rate=1)
    with pytest.raises(hr.InputError, match="only where the actions are fixed"):
        hr.simulate(Scripted(vanish=False), hr.learners.TreeSwap(base="blum-mansour"), rounds=48)
    with pytest.raises(hr.InputError, match="either a depth or a horizon"):
        hr.Agent("treeswap", 3)


def test_restarting_keeps_a_bandit_base_blind():
    agent = hr.Agent({"learner": "restarting", "base": "exp3-ix", "period": 500}, 2, feedback="bandit")
    strategies = agent.replay(np.tile([0.0, 1.0], (501, 1))).strategies
    assert strategies[499, 1] > 0.9 and strategies[500, 1] == 0.5


def test_a_pairing_that_cannot_work_names_learners_that_would():
    with pytest.raises(hr.InputError, match=r"hedge cannot learn from bandit feedback; these can: .*exp3-s"):
        hr.simulate(Scripted(vanish=False), "hedge", feedback="bandit")


@pytest.mark.parametrize("name", GENERAL)
def test_long_runs_stay_finite(name):
    rounds = 10**7 if name in QUICK else 10**5
    game = {"kind": "matrix", "payoffs": [[[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[0, 0, 1], [1, 0, 0], [0, 1, 0]]]}
    result = hr.simulate(game, name, rounds=rounds)
    assert result.data["strategy"].values.sum(axis=2) == pytest.approx(1)


@pytest.mark.parametrize("name", GENERAL)
def test_steps_and_pickling_match_a_replay(name):
    whole, agent = (hr.Agent(name, 11, horizon=48, feedback="full", seed=5) for _ in range(2))
    strategies, actions = whole.replay(PAYOFFS, VANISHING)
    for t in range(48):
        assert agent.act(VANISHING[t]) == actions[t]
        if t % 16 == 9:
            agent = pickle.loads(pickle.dumps(agent))
        assert np.array_equal(agent.strategy(), strategies[t])
        agent.learn(PAYOFFS[t] if name in FULL_INFORMATION else PAYOFFS[t, actions[t]])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda agent: agent.learn([1, 2]), r"payoffs: must have the shape \(3,\); got \(2,\)"),
        (lambda agent: agent.learn([1, np.nan, 2]), "payoffs: must be finite"),
        (lambda agent: agent.learn([[1], [2, 3]]), "payoffs: must be numbers"),
        (lambda agent: agent.learn(1.0, action=0), "hedge cannot learn from bandit feedback"),
        (lambda agent: agent.learn([1, 2, 3], action=3), "action: must be one that"),
        (lambda agent: agent.strategy([0, 1, 2]), "available: must be booleans"),
        (lambda agent: agent.strategy([False] * 3), "available: must be booleans"),
        (lambda agent: (agent.strategy(), agent.strategy([True, True, False])), "cannot change within a round"),
        (lambda agent: agent.replay([1, 2, 3]), "payoffs: must have the shape"),
        (lambda agent: hr.Agent("exp3", 3).learn(1.0), "must be told what was played"),
        (lambda agent: hr.Agent("blum-mansour", 10**6), "GB; use fewer"),
    ],
)
def test_an_agent_refuses_misuse(misuse, message):
    with pytest.raises(hr.InputError, match=message):
        misuse(hr.Agent("hedge", 3))
