"""Hand-tuned JAX loops that keep the same meters as a default run: the value, external and adaptive regret."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


class Meters(NamedTuple):
    totals: jax.Array
    running: jax.Array
    worst: jax.Array

    @classmethod
    def fresh(cls, players, actions):
        return cls(*jnp.zeros((3, players, actions)))

    def after(self, regrets):
        running = jnp.maximum(self.running + regrets, 0.0)
        return Meters(self.totals + regrets, running, jnp.maximum(self.worst, running))


def choose(strategies, draws):
    return jnp.sum(jnp.cumsum(strategies, axis=1)[:, :-1] < draws[:, None], axis=1)


def hedge_pair(payoffs, rate, rounds, runs, sampled):
    """Two Hedge players. The call returns summed welfare and the first player's external regret, by run."""
    tables = jnp.asarray(payoffs[0].T), jnp.asarray(payoffs[1])

    def play(state, draws):
        meters, welfare = state
        mixes = [jax.nn.softmax(rate * own.totals) for own in meters]
        if sampled:
            draws = draws if runs == 1 else jax.random.uniform(draws, (2, runs))
            moves = [choose(mix, draw) for mix, draw in zip(mixes, draws, strict=True)]
            lines = [tables[me][moves[1 - me]] for me in (0, 1)]
            earned = [tables[me][moves[1 - me], moves[me]] for me in (0, 1)]
        else:
            lines = [mixes[1 - me] @ tables[me] for me in (0, 1)]
            earned = [jnp.sum(mixes[me] * lines[me], axis=1) for me in (0, 1)]
        meters = [meters[me].after(lines[me] - earned[me][:, None]) for me in (0, 1)]
        return (meters, welfare + earned[0] + earned[1]), None

    @jax.jit
    def whole(key):
        # A lone run is several times faster with its random numbers drawn ahead.
        draws = jax.random.uniform(key, (rounds, 2, 1)) if runs == 1 else jax.random.split(key, rounds)
        start = [Meters.fresh(runs, table.shape[1]) for table in tables], jnp.zeros(runs)
        (meters, welfare), _ = jax.lax.scan(play, start, draws if sampled else None, length=rounds)
        return welfare, meters[0].totals.max(axis=1), meters

    return lambda: jax.block_until_ready(whole(jax.random.key(1)))


def fixed_share_crowd(costs, size, rate, mixing, turnover, rounds):
    """Players on parallel links with affine costs. The call returns the summed cost."""
    (constant, slope), links = jnp.asarray(costs.T), len(costs)

    def play(state, key):
        strategies, meters, cost = state
        move_draws, leave_draws = jax.random.uniform(key, (2, size))
        moves = choose(strategies, move_draws)
        prices = constant + slope * jnp.bincount(moves, length=links)
        lines = prices + jnp.where(moves[:, None] == jnp.arange(links), 0.0, slope)
        grown = strategies * jnp.exp(-rate * lines)
        mixed = (1 - mixing) * grown / grown.sum(axis=1, keepdims=True) + mixing / links
        stays = (leave_draws >= turnover)[:, None]
        meters = Meters(*(jnp.where(stays, meter, 0.0) for meter in meters.after(prices[moves][:, None] - lines)))
        return (jnp.where(stays, mixed, 1 / links), meters, cost + prices[moves].sum()), None

    @jax.jit
    def whole(key):
        start = jnp.full((size, links), 1 / links), Meters.fresh(size, links), 0.0
        (_, meters, cost), _ = jax.lax.scan(play, start, jax.random.split(key, rounds))
        return cost, meters

    return lambda: jax.block_until_ready(whole(jax.random.key(1)))
