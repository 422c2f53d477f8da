"""Each rule against known values, or against its formula written out in NumPy."""

import itertools
from math import e, log, sqrt

import numpy as np
import pytest
from learners.samples import FOUR_QUARTERS
from scipy.integrate import quad_vec
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

import hedgerow as hr
from hedgerow.learners.stationary import settle_by_elimination, settle_by_sweeps

D, T = 5, 150
PAYOFFS = np.random.default_rng(1).random((T, D))
BEFORE = PAYOFFS.cumsum(axis=0) - PAYOFFS


def replay(name, payoffs=PAYOFFS, **settings):
    agent = hr.Agent({"learner": name, **settings}, payoffs.shape[1], horizon=len(payoffs), payoff_range=(0, 1))
    return agent.replay(payoffs)


def assert_plays(name, expected, payoffs=PAYOFFS, **settings):
    np.testing.assert_allclose(replay(name, payoffs, **settings).strategies, expected, atol=1e-9, rtol=0)


def stationary(rates):
    generator = rates - np.diag(rates.sum(axis=1))
    return np.linalg.lstsq(np.vstack([generator.T, np.ones(len(rates))]), np.eye(len(rates) + 1)[-1])[0]


@pytest.mark.parametrize(
    ("name", "settings", "loss"),
    [
        ("hedge", {"learning_rate": sqrt(8 * log(4) / 4000)}, 3000.91),
        ("regret-matching", {}, 3000.75),
        ("regret-matching-plus", {}, 7.44),
        ("fixed-share", {"learning_rate": 0.5}, 56.19),
        ("adanormalhedge", {}, 110.24),
    ],
)
def test_loss_when_each_action_is_best_for_a_quarter(name, settings, loss):
    strategies = replay(name, FOUR_QUARTERS, **settings).strategies
    assert (strategies * (1 - FOUR_QUARTERS)).sum() == pytest.approx(loss, abs=0.005)


@pytest.mark.parametrize(
    ("name", "rate", "conceded"),
    [
        ("ftpl", sqrt(log(3) / 1e5), 0.825),
        ("blum-mansour", sqrt(24 * log(3) / 1e5), -0.8682),
        ("internal-regret-matching", None, -0.9),
        ("treeswap", sqrt(0.8 * log(3)), -0.9547),
    ],
)
def test_what_a_leader_takes_by_switching_half_way(name, rate, conceded):
    leader = np.array([[0, -2, -2], [0, -2, 2]]).repeat(50_000, axis=0)
    follower = (np.array([[0.1, -1, 0], [-1, 1, 0]]).repeat(50_000, axis=0) + 1) / 2
    strategies = replay(name, follower, **({"learning_rate": rate} if rate else {})).strategies
    assert (strategies * leader).sum(axis=1).mean() == pytest.approx(conceded, abs=6e-4)


def test_optimistic_hedge_counts_the_last_round_twice_and_keeps_its_start():
    start, last = np.array([0.1, 0.2, 0.3, 0.15, 0.25]), np.vstack([np.zeros(D), PAYOFFS[:-1]])
    expected = softmax(np.log(start) + 0.3 * (BEFORE + last), axis=1)
    assert_plays("optimistic-hedge", expected, learning_rate=0.3, start=start.tolist())


def test_adahedge():
    expected, gap = [np.full(D, 1 / D)], np.ptp([PAYOFFS[0].max(), PAYOFFS[0].mean()])
    for before, paid in zip(BEFORE[1:], PAYOFFS[1:], strict=True):
        rate = log(D) / gap
        expected.append(softmax(rate * before))
        gap += logsumexp(rate * paid, b=expected[-1]) / rate - expected[-1] @ paid
    assert_plays("adahedge", expected)


@pytest.mark.parametrize(("actions", "rate"), [(2, 1.0), (9, 3.0), (40, 2.0), (300, 0.1), (300, 8.0)])
def test_ftpl_offers_the_chance_that_each_action_leads(actions, rate):
    payoffs = np.random.default_rng(actions).random((2, actions))
    scores = rate * payoffs[0]

    def leads_at(level):
        below = -np.expm1(scores - level)
        return np.exp(scores - level) * below.prod() / below

    offered = replay("ftpl", payoffs, learning_rate=rate).strategies[1]
    np.testing.assert_allclose(offered, quad_vec(leads_at, scores.max(), scores.max() + 50)[0], atol=1e-10)
    leaders = (scores + np.random.default_rng(0).exponential(size=(20_000, actions))).argmax(axis=1)
    np.testing.assert_allclose(offered, np.bincount(leaders, minlength=actions) / 20_000, atol=0.012)


def test_gradient_ascent_projects():
    expected = [np.full(D, 1 / D)]
    for paid in PAYOFFS[:-1]:
        point = expected[-1] + 0.7 * paid
        level = ((np.sort(point)[::-1].cumsum() - 1) / np.arange(1, D + 1)).max()
        expected.append(np.maximum(point - level, 0))
    assert_plays("gradient-ascent", expected, learning_rate=0.7)


def test_fictitious_play_splits_ties_and_can_be_smooth():
    payoffs = np.array([[0.1, 0.3, 0], [0.2, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert_plays("fictitious-play", [[1 / 3] * 3, [0, 1, 0], [0.5, 0.5, 0], [0, 0, 1]], payoffs)
    assert_plays("fictitious-play", softmax(4 * BEFORE / np.arange(T).clip(1)[:, None], axis=1), learning_rate=4)


def test_best_response_stays_on_a_best_reply_and_otherwise_lingers():
    agent = hr.Agent({"learner": "best-response", "inertia": 0.25}, 3)
    agent.learn([0, 1, 1], action=0)
    assert agent.strategy() == pytest.approx([0.25, 0.375, 0.375])
    agent.learn([0, 1, 1], action=2)
    assert agent.strategy() == pytest.approx([0, 0, 1])


def test_logit_response_rests_at_the_quantal_response_equilibrium():
    a = np.array([[3.0, 0], [0, 1]])
    learner = hr.learners.LogitResponse(learning_rate=0.5)
    result = hr.simulate({"kind": "matrix", "payoffs": [a, -a]}, learner, feedback="expected", rounds=300)
    x, y = (np.array(player["final_strategy"]) for player in result.summary()["players"])
    assert x == pytest.approx(softmax(0.5 * a @ y)) and y == pytest.approx(softmax(-0.5 * x @ a))


def test_follow_the_leading_history():
    weights, expected = {}, []
    for t, paid in enumerate(PAYOFFS, 1):
        weights = {s: weight for s, weight in weights.items() if t - s < 4 * (s & -s)}
        weights = {s: weight / sum(weights.values()) * (t - 1) / t for s, weight in weights.items()} | {t: 1 / t}
        copies = {s: softmax(0.4 * PAYOFFS[s - 1 : t - 1].sum(axis=0)) for s in weights}
        expected.append(sum(weights[s] * copies[s] for s in weights))
        weights = {s: weight * np.exp(2 * copies[s] @ paid) for s, weight in weights.items()}
    assert_plays("follow-the-leading-history", expected, learning_rate=0.4, weighing_rate=2)


def test_time_selection():
    selections, sums, expected = np.array([[1, 0, 0], [0.5, 1, 0]]), np.zeros((2, D)), []
    for t, losses in enumerate(1 - PAYOFFS):
        weights = selections[:, t // 2 % 3]
        expected.append(weights @ 0.6**-sums if weights.any() else np.ones(D))
        expected[-1] /= expected[-1].sum()
        sums += np.outer(weights, 0.6 * expected[-1] @ losses - losses)
    assert_plays("time-selection", expected, selections=selections, stretch=2, learning_rate=-log(0.6))


def test_time_selection_weighs_a_copy_of_its_base_for_each_selection():
    selections, sums, scores, expected = np.array([[1, 0, 0], [0.5, 1, 0]]), np.zeros(2), np.zeros((2, D)), []
    for t, losses in enumerate(1 - PAYOFFS):
        weights, copies = selections[:, t // 2 % 3], softmax(-log(0.6) * scores, axis=1)
        expected.append(weights * 0.6**-sums @ copies if weights.any() else np.ones(D))
        expected[-1] /= expected[-1].sum()
        sums += weights * (0.6 * expected[-1] @ losses - copies @ losses)
        scores -= np.outer(weights, losses)
    assert_plays("time-selection", expected, base="hedge", selections=selections, stretch=2, learning_rate=-log(0.6))


@pytest.mark.parametrize("base", ["default", "regret-matching", "blum-mansour"])
def test_restarting_is_a_new_base_in_each_period(base):
    expected = np.vstack([replay(base, part).strategies for part in np.split(PAYOFFS, 5)])
    assert_plays("restarting", expected, base=base, period=30)


def test_discounted_hedge_with_a_rate_plays_discounted_totals():
    totals = list(itertools.accumulate(PAYOFFS[:-1], lambda total, paid: 0.9 * total + paid, initial=np.zeros(D)))
    assert_plays("discounted", softmax(2 * np.array(totals), axis=1), discount=0.9, learning_rate=2)


def test_an_action_that_comes_late_to_discounted_hedge_catches_up():
    payoffs, available = np.random.default_rng(0).random((2000, 3)), np.ones((2000, 3), dtype=bool)
    available[:1700, 2] = False
    late, early = (
        hr.Agent(hr.learners.Discounted(discount=0.9, learning_rate=2), 3).replay(payoffs, mask).strategies[-1]
        for mask in (available, None)
    )
    assert late == pytest.approx(early)


def test_discounted_hedge_that_tunes_itself_discounts_its_rate_too():
    totals, squares, expected = np.zeros(D), 0, []
    for paid in PAYOFFS:
        expected.append(softmax(2 * sqrt(log(D) / squares) * totals if squares else totals))
        totals, squares = 0.5 * totals + paid, 0.25 * squares + np.ptp(paid) ** 2
    assert_plays("discounted", expected, discount=0.5)


@pytest.mark.parametrize(("actions", "rate"), [(5, 2.0), (61, 0.1), (61, 30.0), (130, 300.0)])
def test_blum_mansour(actions, rate):
    payoffs, scores, expected = np.random.default_rng(2).random((25, actions)), np.zeros((actions, actions)), []
    for paid in payoffs:
        expected.append(stationary(softmax(rate * scores, axis=1)))
        scores += np.outer(expected[-1], paid)
    assert_plays("blum-mansour", expected, payoffs, learning_rate=rate)


@pytest.mark.parametrize("actions", [D, 90])
def test_internal_regret_matching_balances_the_flows_of_its_regrets(actions):
    payoffs, sums = np.random.default_rng(4).random((T, actions)), np.zeros((actions, actions))
    available = np.arange(actions) != np.arange(T)[:, None] % 7
    strategies = hr.Agent("internal-regret-matching", actions).replay(payoffs, available).strategies
    for strategy, paid, awake in zip(strategies, payoffs, available, strict=True):
        rates = np.maximum(sums, 0) * awake
        np.testing.assert_allclose(strategy @ rates, strategy * rates.sum(axis=1), atol=1e-10)
        sums += strategy[:, None] * (paid - paid[:, None]) * awake


@pytest.mark.parametrize("stickiness", [1, 1e-15, 0])
def test_a_few_sweeps_agree_with_elimination_even_where_a_state_is_hard_to_leave(stickiness):
    rates = np.maximum(np.random.default_rng(5).normal(size=(80, 80)), 0)
    rates[7] *= stickiness
    among, swept, eliminated = np.arange(80) != 3, np.eye(80)[0], np.zeros(80)
    assert settle_by_sweeps(rates.copy(), 0, 1, among, swept, np.zeros(80), 20)
    settle_by_elimination(rates, 0, 1, among, eliminated, np.zeros(80))
    np.testing.assert_allclose(swept, eliminated, rtol=1e-9)


def test_sweeps_give_up_on_a_ring_that_runs_against_them():
    rates, guess = np.roll(np.eye(12), -1, axis=1), np.arange(12) / 66
    assert not settle_by_sweeps(rates, 0, 1, np.ones(12, bool), guess, np.zeros(12), 50)


def test_elimination_sees_rates_far_below_rounding():
    rows, shares = np.zeros((4, 4)), np.zeros(4)
    rows[:3, :3] = [[1, 1e-20, 0], [0, 1, 2e-20], [4e-20, 0, 1]]
    settle_by_elimination(rows, 0, 1, np.arange(4) < 3, shares, np.zeros(4))
    assert shares == pytest.approx([4 / 7, 2 / 7, 1 / 7, 0])


def test_treeswap():
    def level(t, pace):
        return softmax(1.5 * PAYOFFS[t - t % (3 * pace) : t - t % pace].sum(axis=0) / pace)

    expected = [np.mean([level(t, 3**power) for power in range(5)], axis=0) for t in range(T)]
    assert_plays("treeswap", expected, branching=3, learning_rate=1.5)


def barrier_point(costs):
    shifted = costs - costs.min()
    return 1 / (shifted + brentq(lambda z: (1 / (shifted + z)).sum() - 1, 1, D, xtol=1e-14))


def test_bandit_rules():
    share = sqrt(D * log(D) / ((e - 1) * T))
    rules = {
        "exp3": lambda p, x: (1 - share) * softmax(np.log(p - share / D) + share / D * x) + share / D,
        "exp3-ix": lambda p, x: softmax(np.log(p) - 0.2 * x),
        "exp3-s": lambda p, x: (1 - 1 / T) * softmax(np.log(p) - 0.2 * x) + 1 / T / D,
        "log-barrier": lambda p, x: barrier_point(1 / p + 0.2 * x),
    }
    for name, following in rules.items():
        special = {"exp3": {"exploration": share}, "exp3-s": {"learning_rate": 0.2, "mixing": 1 / T}}
        settings = special.get(name, {"learning_rate": 0.2})
        strategies, actions = replay(name, **settings)
        for p, after, action, paid in zip(strategies, strategies[1:], actions, PAYOFFS, strict=False):
            seen = paid[action] if name == "exp3" else 1 - paid[action]
            estimate = np.eye(D)[action] * seen / (p[action] + 0.1 * (name == "exp3-ix"))
            np.testing.assert_allclose(after, following(p, estimate), atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", ["exp3", "exp3-s"])
def test_self_tuned_bandit_rules(name):
    strategies, actions = replay(name)
    usual, gaps, totals, share = 0.0, 0.0, np.zeros(D), sqrt(D * log(D) / ((e - 1) * T))
    for t, (p, after, action, paid) in enumerate(zip(strategies, strategies[1:], actions, PAYOFFS, strict=False), 1):
        rate = log(D if name == "exp3" else D * (t + 1)) / (1 + gaps)
        guesses = 1 - np.clip(p * (1 / rate - usual), 0, usual)
        by_action_played = guesses + np.diag((paid - guesses) / p)
        np.testing.assert_allclose(p @ by_action_played, paid)
        assert (rate * (by_action_played - 1) <= 1).all()
        estimate = by_action_played[action]
        gaps += log(p @ np.exp(rate * estimate)) / rate - p @ estimate
        usual, totals = usual + (1 - paid[action] - usual) / sqrt(t), totals + estimate
        shared = (t * softmax(np.log(p) + rate * estimate) + 1 / D) / (t + 1)
        explored = (1 - share) * softmax(log(D) / (1 + gaps) * totals) + share / D
        np.testing.assert_allclose(after, explored if name == "exp3" else shared, atol=1e-9)
