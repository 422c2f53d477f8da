"""Auctions cleared the slow way: in exact fractions, under every order in which ties could be broken."""

import itertools
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from hedgerow.core.game import Game
from hedgerow.engine.replay import Replay

GRID = [0, 0.1, 0.2, 0.3, 0.6]
tenths = st.sampled_from([0, 0.1, 0.2, 0.3, 0.45, 0.6, 1])
seeds = st.integers(0, 2**31)


def exact(number):
    return Fraction(number).limit_denominator(10_000)


def sell_slots(rule, rates, bids, weights=None, reserve=0):
    """Expected clicks and cost of each bid, for a quality of 1. A bid of None is absent."""
    weights = [exact(weight) for weight in weights or [1] * len(bids)]
    rates, reserve = [*map(exact, rates), *[0] * (len(bids) + 1)], exact(reserve)
    scores = {i: exact(bid) * weights[i] for i, bid in enumerate(bids) if bid is not None}
    orders = list(itertools.permutations(i for i in scores if scores[i] >= reserve))
    orders = [order for order in orders if all(scores[i] >= scores[j] for i, j in itertools.pairwise(order))]
    clicks, costs = np.zeros(len(bids)), np.zeros(len(bids))
    for order in orders:
        ranked = [scores[i] for i in order] + [reserve] * len(rates)
        for slot, i in enumerate(order):
            others = ranked[:slot] + ranked[slot + 1 :]
            without = sum(rate * score for rate, score in zip(rates, others, strict=False))
            beside = sum(rate * score for rate, score in zip(rates, ranked, strict=False)) - rates[slot] * scores[i]
            paid = {
                "first-price": rates[slot] * scores[i],
                "second-price": rates[slot] * ranked[slot + 1],
                "vcg": without - beside,
                "all-pay": scores[i],
            }[rule]
            clicks[i] += rates[slot] / len(orders)
            costs[i] += paid / weights[i] / len(orders)
    return clicks, costs


def seated(seed=0, **settings):
    game = Game.read(settings)
    return game, Replay(game, seed=seed)


def menus(replay):
    return [np.flatnonzero(row).tolist() for row in replay.available[:, 0]]


def play(replay, actions):
    payoffs, series = replay.play(np.array(actions)[:, None])
    return payoffs[:, 0], {name: row[0] for name, row in series.items()}


def random_profile(replay, random):
    return [int(random.choice(menu)) for menu in menus(replay)]


def check_against(replay, outcome, seed):
    """`outcome(actions)` gives each player's gain and payment. Returns the round's series."""
    actions = random_profile(replay, np.random.default_rng(seed))
    payoffs, series = play(replay, actions)
    for seat, menu in enumerate(menus(replay)):
        for action in menu:
            gains, payments = outcome([*actions[:seat], action, *actions[seat + 1 :]])
            assert abs(payoffs[seat, action] - gains[seat] + payments[seat]) < 1e-9, (actions, seat, action)
    gains, payments = outcome(actions)
    assert abs(series["value"] - sum(gains)) < 1e-9
    assert abs(series.get("buyer_surplus", series.get("revenue")) - sum(payments)) < 1e-9
    return series


def smoothness_margin(game, replay, shares, actions):
    """The left side of the smoothness inequality less the right, and the allocation's worth."""
    claim, data = game.smoothness(), replay.game_state.data
    payoffs, series = play(replay, actions)
    margin, whole = claim.mu * series[claim.against], 0
    for seat, share in enumerate(shares):
        strategy = np.zeros(payoffs.shape[1])
        claim.deviate(data, seat, 0, float(share), strategy)
        assert abs(strategy.sum() - 1) < 1e-12 and strategy.min() >= 0
        assert not strategy[~replay.available[seat, 0]].any()
        worth, error = claim.appraise(data, seat, 0, float(share))
        margin += strategy @ payoffs[seat] - claim.lambda_ * worth + error
        whole += worth
    joint = claim.joint_worth(data, 0, np.array(shares, dtype=float)) if claim.joint_worth else 0
    return margin - claim.lambda_ * joint, whole + joint


def check_smoothness(game, replay, feasible, seed):
    """At random and at lowest play, against `feasible` and against the optimum, whose worth must be the series'."""
    random = np.random.default_rng(seed)
    for actions in [[menu[0] for menu in menus(replay)], *(random_profile(replay, random) for _ in range(4))]:
        assert smoothness_margin(game, replay, feasible, actions)[0] > -1e-8
        margin, worth = smoothness_margin(game, replay, replay.game_state.optimal_shares(0), actions)
        assert margin > -1e-8
    return worth
