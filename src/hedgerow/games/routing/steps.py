"""The steps of one round on the roads, once every driver has chosen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.core.game import Play, Step
from hedgerow.games.routing.curves import BASE, delay
from hedgerow.games.routing.drivers import follows
from hedgerow.games.routing.ledger import book, choose_routes, close_lifetime, wipe
from hedgerow.games.routing.menus import lacks_a_route, quote
from hedgerow.games.routing.paths import load
from hedgerow.games.routing.traffic import GAP, TIME_LOST, TOLLS_PAID, TOTALS, TRAVEL_TIME, VALUE, Traffic, late_from
from hedgerow.games.routing.trees import repair_trees, unsigned
from hedgerow.numerics.arrays import Ints
from hedgerow.numerics.streams import branch

_TASKS = 16


@inline
def _part(count: int, task: int) -> tuple[int, int]:
    return count * task // _TASKS, count * (task + 1) // _TASKS


@inline
def _note_trip(ends: Ints, pair: int, noted: Ints) -> None:
    for end in range(2):
        noted[end] = ends[pair, end] if pair >= 0 else -1


@inline
def lead(traffic: Traffic, play: Play, task: int) -> None:
    ledger = traffic.leaders.ledger
    first, end = _part(len(ledger.seats), task)
    for entry in range(first, end):
        if traffic.drivers.fresh[ledger.seats[entry]]:
            wipe(ledger, entry)
        _note_trip(traffic.drivers.ends, traffic.drivers.pair[ledger.seats[entry]], ledger.ends[entry])
    key = branch(play.keys[0], play.round)
    choose_routes(traffic.graph, traffic.leaders, traffic.links.empty_price, key, first, end)


@inline
def remember(traffic: Traffic, play: Play, task: int) -> None:
    leaders, links = traffic.leaders, traffic.links
    first, end = _part(len(leaders.lengths), task)
    for entry in range(first, end):
        traffic.drivers.fresh[leaders.ledger.seats[entry]] = False
        book(leaders.ledger, entry, links.price, links.joining, leaders.routes[entry][: leaders.lengths[entry]])


@inline
def load_followers(traffic: Traffic, play: Play, task: int) -> None:
    leaders, drivers, flow = traffic.leaders, traffic.drivers, traffic.links.flow
    for entry in range(len(leaders.lengths)):
        pair = drivers.pair[leaders.ledger.seats[entry]]
        if pair >= 0:
            drivers.present[pair] += drivers.weight
            for place in range(leaders.lengths[entry]):
                flow[leaders.routes[entry, place]] += drivers.weight


@inline
def load_menus(traffic: Traffic, play: Play, task: int) -> None:
    """Put everyone who chooses from a menu on the roads."""
    drivers, menus, flow, pairs = traffic.drivers, traffic.menus, traffic.menus.flow, traffic.drivers.pair
    for path in range(menus.first[-1]):
        flow[path] = 0.0
    for seat in range(len(pairs)):
        pair = pairs[seat]
        if pair < 0 or follows(traffic.leaders.entry, seat):
            continue
        first = menus.first[unsigned(pair)]
        if drivers.weight > 0:
            flow[np.uint64(first + play.actions[seat, 0])] += drivers.weight
        else:
            for path in range(first, menus.first[pair + 1]):
                flow[path] += drivers.share[pair] * play.strategies[seat, 0, path - first]
    for pair in range(len(drivers.present)):
        drivers.present[pair] = 0.0
        for path in range(menus.first[pair], menus.first[pair + 1]):
            drivers.present[pair] += flow[path]
    load(menus, traffic.links.flow)


@inline
def price_links(traffic: Traffic, play: Play, task: int) -> None:
    """Price the links, and write the round's totals."""
    links, log = traffic.links, traffic.log
    cost = time = lost = tolls = 0.0
    if play.round == late_from(log, play.round):
        log.late_flow[:], log.late_link_cost[:], log.late_totals[:] = 0.0, 0.0, 0.0
    for link in range(len(links.flow)):
        flow, base = links.flow[link], links.prices[link, BASE]
        links.price[link] = base + delay(links.prices, link, flow)
        links.joining[link] = base + delay(links.prices, link, flow + traffic.drivers.weight)
        free, wait = links.times[link, BASE], delay(links.times, link, flow)
        each = free + links.extra[link] + wait
        log.link_cost[link] += each if each < np.inf else 0.0
        log.late_link_cost[link] += each
        if flow > 0:
            cost, time, lost = cost + flow * each, time + flow * (free + wait), lost + flow * wait
            tolls += flow * (links.price[link] - each)
            log.flow[link] += flow
            log.late_flow[link] += flow
    series = play.series
    series[VALUE, 0], series[TRAVEL_TIME, 0], series[TIME_LOST, 0], series[TOLLS_PAID, 0] = cost, time, lost, tolls
    for row in range(len(TOTALS)):
        log.late_totals[row] += series[row, 0]
    if play.round - log.first < log.costs.shape[1]:
        log.costs[0, play.round - log.first], log.costs[1, play.round - log.first] = cost, tolls


@inline
def search(traffic: Traffic, play: Play, task: int) -> None:
    first, end = _part(len(traffic.forest.root), task)
    if first < end:
        repair_trees(traffic.graph, traffic.links.price, traffic.forest, first, end)


@inline
def audit(traffic: Traffic, play: Play, task: int) -> None:
    drivers, links, menus, log = traffic.drivers, traffic.links, traffic.menus, traffic.log
    ledger, leaders = log.audit, traffic.leaders
    for entry in range(len(ledger.seats)):
        seat = ledger.seats[entry]
        pair = drivers.pair[seat]
        if ledger.age[entry] > 0 and (pair < 0 or drivers.fresh[seat]):
            close_lifetime(traffic.graph, ledger, entry, log.regret, log.lived)
        drivers.fresh[seat] = False
        if pair < 0:
            continue
        _note_trip(drivers.ends, pair, ledger.ends[entry])
        if follows(leaders.entry, seat):
            route = leaders.routes[leaders.entry[seat]][: leaders.lengths[leaders.entry[seat]]]
        else:
            path = menus.first[pair] + play.actions[seat, 0]
            route = menus.links[menus.start[path] : menus.start[path + 1]] if drivers.weight > 0 else menus.links[:0]
        book(ledger, entry, links.price, links.joining, route)
        if drivers.weight == 0:
            for path in range(menus.first[pair], menus.first[pair + 1]):
                share = play.strategies[seat, 0, path - menus.first[pair]]
                for place in range(menus.start[path], menus.start[path + 1] if share > 0 else 0):
                    ledger.paid[entry] += share * links.price[menus.links[place]]


@inline
def judge(traffic: Traffic, play: Play, task: int) -> Any:
    """Measure the gap. True if some menu should grow."""
    present, shortest, least = traffic.drivers.present, traffic.forest.shortest, 0.0
    for pair in range(len(present)):
        least += present[pair] * shortest[pair] if present[pair] > 0 else 0.0
    spent = play.series[VALUE, 0] + play.series[TOLLS_PAID, 0]
    play.series[GAP, 0] = max(1 - least / spent, 0.0) if spent > 0 else 0.0
    return lacks_a_route(traffic.menus, traffic.links.price, shortest, traffic.drivers.wanted, traffic.most_routes)


@inline
def price_menus(traffic: Traffic, play: Play, task: int) -> None:
    first, end = _part(len(traffic.drivers.wanted), task)
    if first < end:
        atomic = 1 * (traffic.drivers.weight > 0)
        quote(traffic.menus, traffic.quotes, traffic.links.price, traffic.links.joining, atomic, first, end)


def round_steps(has_followers: bool, grow: Callable[[Play], None]) -> list[Step]:
    """`grow` is called in each round in which some menu lacks a route."""
    return [
        *[Step(lead, _TASKS)] * has_followers,
        Step(load_menus),
        *[Step(load_followers)] * has_followers,
        Step(price_links),
        Step(audit),
        Step(search, _TASKS),
        Step(judge, then=grow),
        Step(price_menus, _TASKS),
        *[Step(remember, _TASKS)] * has_followers,
    ]
