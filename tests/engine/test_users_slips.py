"""A slip in a user's full game stops the run with a message."""

import numpy as np
import pytest

import hedgerow as hr


def three(data, seat):
    return 3


def fraction(data, seat):
    return 2.5


def fills(data, seat):
    seat.payoffs[:3] = np.arange(3.0)


def returns(data, seat):
    return np.arange(3.0)


def fills_one(data, seat):
    seat.payoffs[seat.action] = 1.0


def forgets_padding(data, seat):
    seat.payoffs[:] = np.arange(3.0)


def game_with(size, payoffs, menu=three):
    class Prizes(hr.Game):
        changeable = ("prize",)
        prize: float = 1.0

        def plan(self, later=()):
            return hr.Plan(size=size, most_actions=3, actions=3)

        def open(self, setup):
            return hr.GameState(data=(self.prize,), menu=menu, payoffs=payoffs)

    return Prizes()


def compiled(function):
    return hr.kernel(type(function)(function.__code__, function.__globals__))


@pytest.mark.parametrize("mark", [lambda function: function, compiled], ids=["plain", "compiled"])
@pytest.mark.parametrize(
    ("payoffs", "menu", "message"),
    [
        (returns, three, "kernel payoffs of the game Prizes must write in place"),
        (fills_one, three, "gave no payoff for an action.* round 0"),
        (forgets_padding, three, r"round 0 \(counted from 0\), seat 0"),
        (fills, fraction, "kernel menu of the game Prizes must return a whole number"),
    ],
)
def test_a_kernel_of_the_wrong_shape_is_named(mark, payoffs, menu, message):
    for size in (2, 2000):
        with pytest.raises(hr.InputError, match=message):
            hr.simulate(game_with(size, mark(payoffs), mark(menu)), rounds=3, threads=1)


def test_an_event_needs_a_state_that_can_change():
    game = game_with(2, fills)
    assert hr.simulate(game, "follow-the-leader", rounds=20, warmup=5).summary()["value"] == 4
    with pytest.raises(hr.InputError, match="needs a method `change`"):
        hr.simulate(game, rounds=20, events=[{"round": 5, "prize": 2.0}])
