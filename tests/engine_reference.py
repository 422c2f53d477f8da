"""Plain NumPy versions of what the engine computes, and a way to log a run round by round."""

from typing import ClassVar

import numpy as np

import hedgerow as hr


def expected_payoffs(payoffs, strategies, player):
    table = payoffs[player]
    for other in reversed(range(len(strategies))):
        if other != player:
            table = np.tensordot(table, strategies[other], axes=([other], [0]))
    return table


def hedge_self_play(payoffs, rounds, rate, starts=None):
    """Each player's strategies and payoff vectors, round by round."""
    scores = [np.log(start) for start in starts] if starts else [np.zeros(count) for count in payoffs.shape[1:]]
    history = [([], []) for _ in scores]
    for _ in range(rounds):
        strategies = [np.exp(score - score.max()) / np.exp(score - score.max()).sum() for score in scores]
        for player, (played, paid) in enumerate(history):
            played.append(strategies[player])
            paid.append(expected_payoffs(payoffs, strategies, player))
            scores[player] += rate * paid[-1]
    return [(np.array(played), np.array(paid)) for played, paid in history]


def external_and_adaptive(regrets, counted=slice(None)):
    """From one lifetime's regrets by round and action, trying every interval."""
    sums = np.vstack([np.zeros(regrets.shape[1]), regrets.cumsum(axis=0)])
    return sums[-1][counted].max(), max((sums[end] - sums[: end + 1]).max() for end in range(len(sums)))


class Logger(hr.learners.Learner):
    """Plays at random with uneven odds, in plain Python, and logs all that it sees."""

    log: ClassVar[list] = []

    def offer(self, me):
        weights = np.random.default_rng(int(me.key)).random(len(me.strategy)) ** 2 * me.available
        me.strategy[:] = weights / weights.sum()

    def learn(self, me):
        arrays = {name: getattr(me, name).copy() for name in ("strategy", "available", "payoffs")}
        self.log.append(me._replace(rows=None, numbers=None, **arrays))


def logged(game, **settings):
    """A run's result, and every player's view of every round in order of time."""
    Logger.log.clear()
    result = hr.simulate(game, Logger(), **settings)
    return result, sorted(Logger.log, key=lambda me: (me.round, me.seat))


def lifetimes(log, warmup=0):
    """The log cut into each lifetime's measured rounds."""
    lives, current = [], {}
    for me in log:
        if me.age == 0:
            current[me.seat] = []
            lives.append(current[me.seat])
        if me.round >= warmup:
            current[me.seat].append(me)
    return [life for life in lives if life]
