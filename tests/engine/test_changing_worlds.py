import numpy as np
import pytest
from engine_reference import external_and_adaptive, lifetimes, logged

import hedgerow as hr
from hedgerow.core.game import GameState, Plan

# The total cost counts the players of type 1, whose only resource costs 1.
SORTING = {
    "kind": "congestion",
    "size": 200,
    "costs": [[0], [1]],
    "types": [{"strategies": [[0]]}, {"strategies": [[1]]}],
}
# Each type has a different free resource.
OPPOSITES = SORTING | {"types": [{"strategies": [[0], [1]]}, {"strategies": [[1], [0]]}]}


def test_an_event_changes_payoffs_from_its_round_on():
    before, after = np.ones((2, 2, 2)), np.full((2, 2, 2), 3.0)
    events = [{"round": 30, "payoffs": after}, {"round": 70, "payoffs": 2 * after}]
    result = hr.simulate({"kind": "matrix", "payoffs": before}, rounds=100, warmup=20, events=events[::-1])
    assert result.data["value"].values[0].tolist() == [2] * 30 + [6] * 40 + [12] * 30
    assert result.summary()["optimum"] == pytest.approx((2 * 10 + 6 * 40 + 12 * 30) / 80)


def test_events_change_costs_and_turnover():
    events = [{"round": 10, "costs": [[0], [0, 0, 1]], "turnover": 1}, {"round": 13, "turnover": 0}]
    result = hr.simulate(SORTING | {"size": 4}, rounds=20, events=events, newcomers=[1])
    assert result.summary()["replacements"] == 12
    assert result.data["value"].values[0, 10:].tolist() == result.data["optimum"].values[0, 10:].tolist() == [64] * 10


def test_newcomers_from_a_table():
    table = [{"type": 0, "share": 9}, {"type": 1, "share": 1}]
    summary = hr.simulate(SORTING, rounds=300, warmup=50, turnover=0.2, newcomers=table).summary()
    assert summary["value"] == pytest.approx(20, rel=0.1)


def test_an_adversary_sees_the_state_and_chooses_each_newcomer():
    seen = []

    def hold_at_thirty(arrival):
        seen.append((arrival.round, arrival.run, arrival.payoffs[arrival.seat] == -arrival.types[arrival.seat]))
        return int(arrival.types.sum() - arrival.types[arrival.seat] < 30)

    summary = hr.simulate(SORTING, rounds=60, warmup=40, runs=2, turnover=0.1, newcomers=hold_at_thirty).summary()
    assert summary["value"] == 30
    assert all(paid_as_the_leaver for *_, paid_as_the_leaver in seen)
    assert sum(round >= 40 for round, *_ in seen) == 2 * summary["replacements"]
    assert {run for _, run, _ in seen} == {0, 1}


def test_an_adversary_from_a_scenario_file(tmp_path):
    (tmp_path / "mine.py").write_text("def worst(arrival):\n    return 1\n")
    (tmp_path / "run.toml").write_text(
        'rounds = 9\nwarmup = 1\n[population]\nturnover = 1\nnewcomers = "mine.py:worst"\n'
        '[game]\nkind = "congestion"\nsize = 3\ncosts = [[0], [1]]\n'
        "types = [{strategies = [[0]]}, {strategies = [[1]]}]"
    )
    assert hr.run(tmp_path / "run.toml").summary()["value"] == 3


def test_a_bad_type_is_refused_with_its_source():
    with pytest.raises(hr.InputError, match=r"population\.newcomers\[1\]: .* from 0 to 1; got 2"):
        hr.simulate(SORTING, newcomers=[0, 2])
    with pytest.raises(hr.InputError, match="the type returned for round 1"):
        hr.simulate(SORTING, turnover=1, newcomers=lambda arrival: 0.5)


@pytest.mark.parametrize("learner", ["default", "hedge", "blum-mansour"])
def test_newcomers_who_copy_take_an_incumbent_of_their_own_type(learner):
    fresh, copying = (
        hr.simulate(OPPOSITES, learner, rounds=300, warmup=250, turnover=0.1, newcomers_start=start).summary()["value"]
        for start in ("fresh", "copy")
    )
    assert fresh > 10
    assert copying < 0.2


def test_drift_changes_types_and_keeps_learners():
    result, log = logged(OPPOSITES | {"size": 20}, rounds=50, drift=0.2)
    types = np.reshape([me.payoffs[0] for me in log], (50, 20))
    assert np.mean(np.diff(types, axis=0) != 0) == pytest.approx(0.1, abs=0.03)
    assert result.summary()["replacements"] == 0
    assert all(me.age == me.round for me in log)


class Shifting(hr.Game):
    """Menus that grow, actions that close for a while, a seat that stands empty, and two contexts."""

    contexts: int = 1

    def plan(self, later=()):
        return Plan(size=5, most_actions=11, contexts=self.contexts, menus_change=True, actions_vanish=True)

    def open(self, setup):
        def menu(game, seat):
            return (
                0
                if seat.number == 2 and 8 <= seat.play.round < 14
                else min(1 + (seat.play.round + seat.number) // 2, 11)
            )

        def allow(game, seat):
            seat.available[1] &= seat.play.round % 7 < 4

        def payoffs(game, seat):
            seat.payoffs[:] = np.random.default_rng(int(seat.key)).normal(size=len(seat.payoffs))
            seat.payoffs[0] = context(game, seat)

        def context(game, seat):
            return seat.play.round // 3 % game.contexts

        return GameState(data=self, menu=menu, allow=allow, payoffs=payoffs, context=context)


@pytest.mark.parametrize("warmup", [0, 11])
def test_actions_count_only_while_available_and_seats_only_while_filled(warmup):
    result, log = logged(Shifting(), rounds=30, warmup=warmup, turnover=0.03, measure="swap")
    totals, rounds = np.zeros(3), 0
    for life in lifetimes(log, warmup):
        regrets, counted, swaps = np.zeros((len(life), 12)), np.zeros(12, dtype=bool), np.zeros((12, 12))
        for row, me in zip(regrets, life, strict=True):
            row[: len(me.payoffs)] = (me.payoffs - me.earned) * me.available
            counted[: len(me.payoffs)] |= me.available
            swaps[me.action] += row
        totals, rounds = (
            totals + np.array([*external_and_adaptive(regrets, counted), swaps.max(axis=1).sum()]),
            rounds + len(life),
        )
    assert rounds == 5 * (30 - warmup) - (6 if warmup == 0 else 3)
    assert list(result.summary()["regret"].values()) == pytest.approx(totals / rounds)


def test_each_context_has_its_own_learner_and_regret():
    result, log = logged(Shifting(contexts=2), rounds=8)
    assert [me.age for me in log if me.seat == 0] == [0, 1, 2, 0, 1, 2, 3, 4]
    regrets = np.zeros((5, 2, 8))
    for me in log:
        regrets[me.seat, int(me.payoffs[0]), : len(me.payoffs)] += np.where(me.available, me.payoffs - me.earned, 0)
    regrets[regrets == 0] = -np.inf
    seats = [player["regret"]["external"] for player in result.summary()["players"]]
    assert seats[3:] == pytest.approx(regrets.max(axis=2).sum(axis=1)[3:] / 8)


@pytest.mark.parametrize("turnover", [0.1, 1])
def test_a_departing_player_keeps_its_last_payoff(turnover):
    game = {"kind": "matrix", "payoffs": [np.full((2, 3), 1.0), np.full((2, 3), 10.0)]}
    summary = hr.simulate(game, rounds=100, warmup=10, runs=3, turnover=turnover).summary()
    assert summary["value"] == pytest.approx(11)
    assert [player["payoff"] for player in summary["players"]] == pytest.approx([1, 10])


@pytest.mark.parametrize("example", ["turnover-congestion", "turnover-matching", "city"])
def test_newcomers_of_the_same_type_start_afresh_and_leave_the_optimum_alone(example):
    changes = {"rounds": 12, "warmup": 0, "runs": 1, "events": [], "measure": [], "population.turnover": 0.0}
    staying = hr.run(example, changes).summary()
    same = hr.run(example, changes | {"population.turnover": 0.3, "population.newcomers": "same"}).summary()
    assert same["optimum"] == pytest.approx(staying["optimum"], rel=1e-4)
    assert same["replacements"] == pytest.approx(0.3 * 11 * same["size"], rel=0.15)
    assert same["value"] != staying["value"]


def test_an_events_file_is_sought_beside_its_scenario(tmp_path):
    for name, payoff in (("before", 1), ("after", 2)):
        (tmp_path / f"{name}.nfg").write_text('NFG 1 R "" { "A" "B" } { 2 2 }' + f" {payoff}" * 8)
    game, event = '[game]\nkind = "matrix"\nfile = "before.nfg"', '[[events]]\nround = 5\nfile = "after.nfg"'
    (tmp_path / "study.toml").write_text(f"rounds = 10\n[population]\nturnover = 0.1\n{game}\n{event}")
    assert hr.run(tmp_path / "study.toml").summary()["value"] == 3
