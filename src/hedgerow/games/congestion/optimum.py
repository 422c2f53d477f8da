"""The least total cost of an atomic congestion game.

Where all players weigh the same and each uses one resource, the problem is a convex transportation problem, and
chains of moves solve it exactly at any size. Otherwise it is NP-hard, and branch and bound runs within a fixed
amount of work.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.errors import InputError
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.compile import compiled, inline

# Work is counted in visits to a resource of a strategy, so that answers do not depend on the machine.
_CHAIN_WORK = 200_000_000
_SEARCH_WORK = 3_000_000
_TOLERANCE = 1e-11


@inline
def total_cost(costs: Floats, resource: int, load: float) -> float:
    value = 0.0
    for power in range(costs.shape[1] - 1, -1, -1):
        value = (value + costs[resource, power]) * load
    return value


@inline
def marginal_cost(costs: Floats, resource: int, load: float) -> float:
    value = 0.0
    for power in range(costs.shape[1] - 1, -1, -1):
        value = value * load + (power + 1) * costs[resource, power]
    return value


@inline
def _one_more(costs: Floats, resource: int, load: float) -> float:
    return total_cost(costs, resource, load + 1.0) - total_cost(costs, resource, load)


@compiled
def _shift_chains(costs: Floats, first: Ints, uses: Ints, owner: Ints, by_use: Ints, users: Ints, flow: Ints) -> float:
    """Move players along chains of resources until no chain lowers the cost. NaN if the work runs out first."""
    resources = len(costs)
    load = np.zeros(resources)
    for option in range(len(flow)):
        load[uses[option]] += flow[option]
    saving = np.zeros(resources)
    # For each resource, the last sweep to reach it and the options left and joined on the way there.
    reached, left, joined = np.zeros(resources, np.int64), np.zeros(resources, np.int64), np.zeros(resources, np.int64)
    queue, expanded = np.zeros(resources, np.int64), np.zeros(len(first), np.int64)
    work, sweep, moved = 0, 0, True
    while moved:
        sweep += 1
        moved = False
        for resource in range(resources):
            saving[resource] = _one_more(costs, resource, load[resource] - 1.0) if load[resource] > 0 else 0.0
        while not moved:
            # What a dearer source reached without gain is of no use to a cheaper one.
            source = -1
            for resource in range(resources):
                if reached[resource] < sweep and (source < 0 or saving[resource] > saving[source]):
                    source = resource
            if source < 0 or saving[source] <= 0:
                break
            reached[source], queue[0] = sweep, source
            head, tail, target, price = 0, 1, -1, saving[source] * (1 - _TOLERANCE)
            while head < tail:
                for entry in range(by_use[queue[head]], by_use[queue[head] + 1]):
                    option = users[entry]
                    if flow[option] > 0 and expanded[owner[option]] < sweep:
                        expanded[owner[option]] = sweep
                        for other in range(first[owner[option]], first[owner[option] + 1]):
                            resource = uses[other]
                            if reached[resource] < sweep:
                                reached[resource], left[resource], joined[resource] = sweep, option, other
                                queue[tail] = resource
                                tail += 1
                                if _one_more(costs, resource, load[resource]) < price:
                                    target, price = resource, _one_more(costs, resource, load[resource])
                head += 1
            work += resources
            if target >= 0:
                amount, most, resource = 1, int(load[source]), target
                while resource != source:
                    most, resource = min(most, flow[left[resource]]), uses[left[resource]]
                while amount < most:
                    trial = (amount + most + 1) // 2
                    if _one_more(costs, target, load[target] + trial - 1) < _one_more(
                        costs, source, load[source] - trial
                    ):
                        amount = trial
                    else:
                        most = trial - 1
                load[source] -= amount
                load[target] += amount
                while target != source:
                    flow[joined[target]] += amount
                    flow[left[target]] -= amount
                    target = uses[left[target]]
                moved = True
        work += len(flow)
        if work > _CHAIN_WORK:
            return np.nan
    value = 0.0
    for resource in range(resources):
        value += total_cost(costs, resource, load[resource])
    return value


@inline
def _add(load: Floats, starts: Ints, uses: Ints, option: int, amount: float) -> None:
    for entry in range(starts[option], starts[option + 1]):
        load[uses[entry]] += amount


@inline
def _price(costs: Floats, load: Floats, starts: Ints, uses: Ints, option: int) -> float:
    price = 0.0
    for entry in range(starts[option], starts[option + 1]):
        price += marginal_cost(costs, uses[entry], max(load[uses[entry]], 0.0))
    return price


@inline
def _equalise(costs: Floats, load: Floats, starts: Ints, uses: Ints, dear: int, cheap: int, most: float) -> float:
    """Move up to `most` load between two strategies until their marginal costs nearly meet; return the amount."""
    gap = _price(costs, load, starts, uses, dear) - _price(costs, load, starts, uses, cheap)
    moved, trial = 0.0, most
    low, high, above, below = 0.0, most, gap, 0.0
    for _ in range(30):
        _add(load, starts, uses, dear, moved - trial)
        _add(load, starts, uses, cheap, trial - moved)
        moved = trial
        now = _price(costs, load, starts, uses, dear) - _price(costs, load, starts, uses, cheap)
        if abs(now) <= 0.05 * gap or (now > 0 and moved == most):
            break
        # False position, with the idle end halved so that both ends move.
        if now > 0:
            low, above, below = moved, now, below / 2
        else:
            high, below, above = moved, now, above if moved == most else above / 2
        trial = low + (high - low) * above / (above - below)
    return moved


@compiled
def _branch_and_bound(
    costs: Floats, first: Ints, starts: Ints, uses: Ints, counts: Floats, weights: Floats, unit: float, chosen: Ints
) -> tuple[float, bool]:
    """Search over the number of players on each strategy. Every load is a multiple of `unit`, unless that is 0.

    `chosen` holds such numbers, and is overwritten by any that cost less.
    """
    options, resources = len(starts) - 1, len(costs)
    deepest = min(400, 2 + _SEARCH_WORK // options)
    lows, highs, bounds = np.zeros((deepest, options)), np.zeros((deepest, options)), np.zeros(deepest)
    flow, load, whole, prices = np.zeros(options), np.zeros(resources), np.zeros(resources), np.zeros(options)
    for kind in range(len(counts)):
        for option in range(first[kind], first[kind + 1]):
            highs[0, option], flow[option] = counts[kind], counts[kind] / (first[kind + 1] - first[kind])
            _add(whole, starts, uses, option, chosen[option] * weights[kind])
    best, top, work, sweeps = np.inf, 0, 0, 300
    candidate, to_beat = np.zeros(options), 0.0
    for resource in range(resources):
        to_beat += total_cost(costs, resource, whole[resource])
    while top >= 0 and top < deepest - 1 and work < _SEARCH_WORK:
        # Bring the last node's flows into this node's box, and round them to get a candidate later.
        feasible = True
        for resource in range(resources):
            load[resource] = whole[resource] = 0.0
        for kind in range(len(counts)):
            spare = counts[kind]
            for option in range(first[kind], first[kind + 1]):
                flow[option] = min(max(flow[option], lows[top, option]), highs[top, option])
                spare -= flow[option]
            for option in range(first[kind], first[kind + 1]):
                change = min(max(spare, lows[top, option] - flow[option]), highs[top, option] - flow[option])
                flow[option] += change
                spare -= change
                _add(load, starts, uses, option, flow[option] * weights[kind])
            feasible = feasible and abs(spare) < 0.5
        bound = bounds[top] if feasible else np.inf
        for _ in range(sweeps if feasible else 0):
            work += 4 * len(uses) + resources
            # Lagrangian duality, with marginal costs as prices, bounds the node however rough the flows are.
            dual = relaxed = 0.0
            for resource in range(resources):
                level = max(load[resource], 0.0)
                price = marginal_cost(costs, resource, level)
                relaxed += total_cost(costs, resource, level)
                under = np.floor(level / unit) * unit if unit > 0 else level
                over = under + unit
                dual += min(
                    total_cost(costs, resource, under) - price * under, total_cost(costs, resource, over) - price * over
                )
            slack = 0.0
            for kind in range(len(counts)):
                threshold, dearest = np.inf, 0.0
                for option in range(first[kind], first[kind + 1]):
                    prices[option] = _price(costs, load, starts, uses, option) * weights[kind]
                    dearest = max(dearest, prices[option])
                    if flow[option] < highs[top, option] - 1e-9:
                        threshold = min(threshold, prices[option])
                threshold = min(threshold, dearest)
                dual += threshold * counts[kind]
                for option in range(first[kind], first[kind + 1]):
                    excess = prices[option] - threshold
                    edge = lows[top, option] if excess > 0 else highs[top, option]
                    dual += excess * edge
                    slack += excess * (flow[option] - edge)
            bound = max(bound, dual)
            if bound >= best * (1 - _TOLERANCE) or slack <= _TOLERANCE * relaxed:
                break
            if best < np.inf and slack < 0.1 * (best - bound):
                break
            for kind in range(len(counts)):
                for _ in range(1 + (first[kind + 1] - first[kind]) // 4):
                    dear = cheap = -1
                    for option in range(first[kind], first[kind + 1]):
                        prices[option] = _price(costs, load, starts, uses, option)
                        if flow[option] > lows[top, option] + 1e-9 and (dear < 0 or prices[option] > prices[dear]):
                            dear = option
                        if flow[option] < highs[top, option] - 1e-9 and (cheap < 0 or prices[option] < prices[cheap]):
                            cheap = option
                    work += starts[first[kind + 1]] - starts[first[kind]]
                    if dear < 0 or cheap < 0 or prices[dear] <= prices[cheap]:
                        break
                    room = min(flow[dear] - lows[top, dear], highs[top, cheap] - flow[cheap]) * weights[kind]
                    moved = _equalise(costs, load, starts, uses, dear, cheap, room) / weights[kind]
                    flow[dear] -= moved
                    flow[cheap] += moved
        sweeps = 30
        branch, score = -1, -1.0
        for kind in range(len(counts)):
            running = 0.0
            for option in range(first[kind], first[kind + 1]):
                candidate[option] = rounded = np.floor(running + flow[option] + 0.5) - np.floor(running + 0.5)
                running += flow[option]
                _add(whole, starts, uses, option, rounded * weights[kind])
                doubt = abs(flow[option] - np.floor(flow[option] + 0.5)) * weights[kind]
                if lows[top, option] < highs[top, option] and doubt > score:
                    branch, score = option, doubt
        value = 0.0
        for resource in range(resources):
            value += total_cost(costs, resource, whole[resource])
        if feasible:
            best = min(best, value)
        if feasible and value < to_beat * (1 - _TOLERANCE):
            to_beat = value
            for option in range(options):
                chosen[option] = candidate[option]
        work += options
        if branch < 0 or bound >= best * (1 - _TOLERANCE):
            top -= 1
            continue
        for option in range(options):
            lows[top + 1, option], highs[top + 1, option] = lows[top, option], highs[top, option]
        cut = min(max(np.floor(flow[branch]), lows[top, branch]), highs[top, branch] - 1)
        upward = int(flow[branch] - cut > 0.5)
        highs[top + 1 - upward, branch], lows[top + upward, branch] = cut, cut + 1
        bounds[top] = bounds[top + 1] = bound
        top += 1
    least = best
    for node in range(top + 1):
        least = min(least, bounds[node])
    return least, top < 0


def _starts(lengths: ArrayLike) -> Ints:
    return np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)


def least_total_cost(
    costs: ArrayLike,
    strategies: Sequence[Sequence[Sequence[int]]],
    counts: ArrayLike,
    weights: ArrayLike,
    chosen: Ints | None = None,
) -> tuple[float, bool]:
    """The least sum over resources of load x cost(load), and True; or a lower bound on it, and False.

    `costs[e]` holds the non-negative coefficients of resource e's polynomial, constant first. Each of the
    `counts[t]` players of type t adds `weights[t]` to the load of the resources in one of `strategies[t]`.
    `chosen` says how many players now take each strategy, type by type, and is changed to the best found.
    """
    costs = np.array(costs, dtype=np.float64, order="C", ndmin=2)
    present = np.flatnonzero(counts)
    if not len(present):
        return 0.0, True
    players, weight = np.asarray(counts, dtype=np.int64)[present], np.asarray(weights, dtype=np.float64)[present]
    menus = [strategies[kind] for kind in present.tolist()]
    sizes = np.array([len(menu) for menu in menus])
    options = list(itertools.chain.from_iterable(menus))
    lengths = np.array([len(option) for option in options])
    uses = np.fromiter(itertools.chain.from_iterable(options), np.int64)
    if not (np.all(costs >= 0) and np.all(weight > 0) and players.min() > 0 and sizes.min() > 0):
        raise InputError("a congestion game needs non-negative coefficients, positive weights and a strategy per type")
    if np.any((uses < 0) | (uses >= len(costs))):
        raise InputError(f"strategies must name resources from 0 to {len(costs) - 1}")
    first, alike = _starts(sizes), bool(np.all(weight == weight[0]))
    owner = np.repeat(np.arange(len(menus)), sizes)
    taken = np.repeat(np.not_equal(counts, 0), [len(menu) for menu in strategies]) if chosen is not None else None
    flow = (players[owner] + np.arange(len(owner)) - first[owner]) // sizes[owner] if chosen is None else chosen[taken]
    value, exact = np.nan, True
    if alike and np.all(lengths == 1):
        per_player = costs * weight[0] ** np.arange(1, costs.shape[1] + 1)
        by_use = _starts(np.bincount(uses, minlength=len(costs)))
        value = _shift_chains(per_player, first, uses, owner, by_use, np.argsort(uses), flow)
    if np.isnan(value):
        whole = np.all(weight == np.round(weight)) and weight.max() < 2**53
        unit = float(weight[0] if alike else np.gcd.reduce(weight.astype(np.int64)) if whole else 0)
        value, exact = _branch_and_bound(
            costs, first, _starts(lengths), uses, players.astype(float), weight, unit, flow
        )
    if chosen is not None:
        chosen[taken] = flow
    return value, exact
