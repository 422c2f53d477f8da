"""Runs that the caller drives, that end on their own, or in which players observe or sit out."""

from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from example_samples import scaled_down

import hedgerow as hr
from hedgerow.core.registry import examples

PAYOFFS = np.random.default_rng(0).random((2, 3, 4))
TABLE = {"kind": "matrix", "payoffs": PAYOFFS}
DILEMMA = {"kind": "matrix", "payoffs": [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]}
LINKS = {"kind": "congestion", "size": 21, "costs": [[0, 1], [1, 2], [2, 1]]}


@pytest.mark.parametrize("name", examples())
def test_stepping_and_looking_change_nothing(name):
    scenario = scaled_down(name)
    sim = hr.Simulation(scenario)
    for rounds in (8, 1, 4, 0, 7):
        sim.step(rounds)
        assert sim.result().summary()["rounds"] == sim.round
    sim.step(1000)
    assert sim.is_over
    xr.testing.assert_identical(sim.result().data, hr.run(scenario).data)


@pytest.mark.parametrize("runs", [1, 50])
@pytest.mark.parametrize(
    "game",
    [
        TABLE,
        LINKS,
        {"kind": "position-auction", "rule": "gsp", "values": [1, 0.8, 0.5], "click_rates": [1, 0.5]},
        {"kind": "single-item-auction", "rule": "first-price", "values": [1, 0.8], "budgets": 2, "period": 10},
        "pigou",
    ],
)
def test_a_result_on_the_way_is_that_of_a_shorter_run(game, runs):
    scenario = {"game": hr.load_game(game), "runs": runs, "warmup": 6, "population": {"turnover": 0.1}}
    sim = hr.Simulation(scenario | {"rounds": 5000})
    sim.step(43)
    early, short = sim.result().summary(), hr.run(scenario | {"rounds": 43}).summary()
    for key, value in short.items():
        if isinstance(value, float) or key == "regret":
            assert early[key] == pytest.approx(value), key
    for ours, theirs in zip(early.get("players", ()), short.get("players", ()), strict=True):
        for key in ("payoff", "average_strategy", "final_strategy"):
            assert ours[key] == pytest.approx(theirs[key]), key


@pytest.mark.parametrize("feedback", ["full", "expected"])
def test_an_external_seat_plays_as_a_schedule_does(feedback):
    settings = {"game": TABLE, "rounds": 40, "runs": 9, "feedback": feedback}
    sim = hr.Simulation(settings | {"players": ["external", "hedge"]})
    for _ in range(20):
        paid = sim.step(actions={0: 2})
        if feedback == "full":
            assert all(pair in PAYOFFS[:, 2].T.tolist() for pair in paid.T.tolist())
    sim.step(20, actions={0: [0] * 9})
    phases = [{"share": 0.5, "play": [0, 0, 1]}, {"share": 0.5, "play": [1, 0, 0]}]
    scripted = hr.run(settings | {"players": [{"learner": "schedule", "phases": phases}, "hedge"]}).data
    for name in ("value", "player_regret", "strategy"):
        np.testing.assert_array_equal(sim.result().data[name], scripted[name])


def test_bad_steps_are_refused_and_lose_nothing():
    scenario = {"game": TABLE, "players": ["external", "hedge"], "rounds": 3}
    sim, undisturbed = hr.Simulation(scenario), hr.Simulation(scenario)
    with pytest.raises(hr.InputError, match="nothing has been measured"):
        sim.result()
    for actions in (None, {1: 0}, {0: 3}, {0: -1}, {0: 1.0}, {0: [1, 1]}, [1]):
        with pytest.raises(hr.InputError, match="actions"):
            sim.step(actions=actions)
    assert sim.step(3, {0: 1}).tolist() == undisturbed.step(3, {0: 1}).tolist()
    assert sim.result().summary() == undisturbed.result().summary()
    with pytest.raises(hr.InputError, match="is over"):
        sim.step(actions={0: 1})
    with pytest.raises(hr.InputError, match="needs someone to play it"):
        hr.run(scenario)


def test_a_run_ends_once_play_has_been_stable_since_the_last_change():
    phases = [{"share": 0.03, "play": [1, 0]}, {"share": 0.97, "play": [0, 1]}]
    player = {"learner": "schedule", "phases": phases}
    summary = hr.simulate(DILEMMA, player, rounds=1000, until={"stable": 50}, runs=2).summary()
    # The policies change in round 30, counted from 0, and then stay for 50 more.
    assert (summary["rounds_played"], summary["stable"], summary["rounds"]) == (81, 1, 81)
    assert summary["value"] == pytest.approx((30 * 6 + 51 * 2) / 81)
    assert summary["players"][0]["final_strategy"] == [0, 1]
    assert hr.simulate(DILEMMA, player, rounds=1000, until={"stable": 970}).summary()["stable"] == 0


def test_runs_of_different_lengths_each_count_their_own_rounds(tmp_path):
    settings = {"rounds": 400, "bins": 400, "runs": 6, "warmup": 3}
    ended, whole = hr.simulate(LINKS, until={"stable": 5}, **settings), hr.simulate(LINKS, **settings).data["value"]
    played = ended.data["rounds_played"].values
    assert len(set(played)) > 1 and played.max() < 400
    means = [values[3:rounds].mean() for values, rounds in zip(whole.values, played, strict=True)]
    assert ended.summary()["value"] == pytest.approx(np.mean(means))
    ended.report(tmp_path / "page.html")


def test_play_is_the_same_without_the_meters(tmp_path):
    metered, bare = (hr.simulate(LINKS, rounds=60, turnover=0.1, measure="swap", regret=on) for on in (True, False))
    np.testing.assert_array_equal(bare.data["value"], metered.data["value"])
    assert bare.summary()["regret"] == {"swap": metered.summary()["regret"]["swap"]}
    hr.simulate(LINKS, rounds=5, regret=False).save(tmp_path / "bare.nc")
    hr.load_result(tmp_path / "bare.nc").report(tmp_path / "page.html")


class TitForTat(hr.Learner):
    observes = True
    numbers = ("last",)

    @hr.kernel
    def offer(self, me):
        if me.observation != me.last:
            raise ValueError
        me.strategy[:] = 0
        me.strategy[me.observation % 2] = 1

    @hr.kernel
    def learn(self, me):
        if me.next_observation // 2 != me.action:
            raise ValueError
        me.last = me.next_observation


def test_a_learner_observes_the_last_joint_action():
    sim = hr.Simulation({"game": DILEMMA, "players": [TitForTat(start=[1, 0]), "external"], "runs": 5})
    moves = np.random.default_rng(1).integers(2, size=(30, 5))
    for mine, theirs in zip([np.zeros(5, int), *moves], moves, strict=False):
        np.testing.assert_array_equal(sim.step(actions={1: theirs}), np.array(DILEMMA["payoffs"])[:, mine, theirs])
    with pytest.raises(hr.InputError, match="offers no observation"):
        hr.simulate(DILEMMA, TitForTat, feedback="expected")


class Turns(NamedTuple):
    size: int
    arrivals: np.ndarray


@hr.kernel
def two_in_turn(turns, play, run, seats):
    seats[0] = 2 * play.round % turns.size
    seats[1] = seats[0] + 1
    return 2


@hr.kernel
def pay_the_second_action(turns, seat):
    seat.payoffs[0], seat.payoffs[1] = 0.0, 1.0


@hr.kernel
def note_arrival(turns, seat):
    turns.arrivals[seat.number, seat.run] += 1


@hr.kernel
def two_actions(turns, seat):
    return 2


class Counted(hr.GameState):
    def finish(self, played):
        return {"arrivals": (("run", "seat"), self.data.arrivals.T)}


class Rota(hr.Game):
    size: int

    def plan(self, later=()):
        return hr.Plan(size=self.size, most_actions=2, actions=2, few_act=True)

    def open(self, setup):
        kernels = {"menu": two_actions, "payoffs": pay_the_second_action, "cast": two_in_turn, "arrive": note_arrival}
        return Counted(data=Turns(self.size, np.zeros((self.size, setup.runs))), **kernels)


def test_only_those_who_act_earn_and_learn():
    leader = {"learner": "follow-the-leader", "start": [1, 0]}
    result = hr.simulate(Rota(size=20), leader, rounds=50, bins=50, runs=3)
    # Each pair loses its first turn, and wins the other four.
    np.testing.assert_array_equal(result.data["value"], [[0] * 10 + [2] * 40] * 3)
    assert result.summary()["regret"]["external"] == pytest.approx(1 / 50)


def test_those_who_sit_out_leave_as_often_as_anyone():
    data = hr.simulate(Rota(size=2000), rounds=201, runs=2, turnover=0.05).data
    replaced = data["arrivals"].values - 1
    np.testing.assert_array_equal(replaced.sum(axis=1), data["replacements"])
    assert (replaced.mean(), replaced.var()) == pytest.approx((10, 9.5), rel=0.06)
    assert replaced[:, [0, -1]].min() > 0


@pytest.mark.parametrize("size", [2, 300])
def test_arrays_that_python_was_shown_stay_valid(size):
    kept = []

    class Keeping(hr.Learner):
        def offer(self, me):
            pass

        def learn(self, me):
            kept.append(me.strategy)

    hr.simulate({"kind": "single-item-auction", "values": [1] * size, "bids": 5001, "rule": "vcg"}, Keeping, rounds=2)
    litter = [np.full(length, 7.0) for length in range(8, 8000, 8)]
    assert [strategy.sum() for strategy in kept] == pytest.approx([1] * 2 * size) and litter


@pytest.mark.parametrize("size", [2, 5, 200])
@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("returned", [0.5, np.array([0.5, 0.5])])
def test_a_strategy_of_the_wrong_shape_stops_the_run(size, blocks, returned):
    class Wrong(hr.Learner):
        in_blocks = blocks

        @hr.kernel
        def offer(self, me):
            return returned

        @hr.kernel
        def learn(self, me):
            pass

    with pytest.raises(hr.InputError, match="wrong shape"):
        hr.simulate(LINKS | {"size": size}, Wrong, rounds=3)


class Scaled(hr.CrowdGame):
    actions: int = 2
    scale: object = 1

    @hr.kernel
    def payoff(self, player, action, others):
        return self.scale * others[action]


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("scale", ["high", [1, 2]])
def test_an_event_with_a_setting_of_the_wrong_type_stops_the_run(size, scale):
    with pytest.raises(hr.InputError, match=r"payoff|another type"):
        hr.simulate(Scaled(size=size), rounds=4, events=[{"round": 2, "scale": scale}])
