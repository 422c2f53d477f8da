"""One round on the roads, as kernels for the engine."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.games.base import Play, Seat
from hedgerow.games.routing.curves import BASE, delay
from hedgerow.games.routing.ledger import Leaders, Ledger, book, choose_routes, close_lifetime, wipe
from hedgerow.games.routing.menus import FIRST, ROW, SIZE, Quotes, lacks_a_route, quote
from hedgerow.games.routing.paths import Paths, load
from hedgerow.games.routing.trees import Forest, Graph, int64, repair_trees, unsigned
from hedgerow.numerics.arrays import Flags, Floats, Ints, SmallInts
from hedgerow.numerics.compile import inline
from hedgerow.numerics.memory import prefetch
from hedgerow.numerics.streams import branch, pick, uniform

TOTALS = ("value", "travel_time", "time_lost", "tolls_paid")
SERIES = (*TOTALS, "gap")
VALUE, TRAVEL_TIME, TIME_LOST, TOLLS_PAID, GAP = range(len(SERIES))
TASKS = 16
_AHEAD = 12


class Drivers(NamedTuple):
    pair: SmallInts
    """By seat; -1 where it is empty."""
    trip: Ints
    """By seat, its pair's entry of `codes`."""
    fresh: Flags
    """By seat, whether its driver is new to the ledgers."""
    weight: float
    """The trips that one driver stands for; 0 in a continuum."""
    share: Floats
    """By pair, the trips that one seat of a continuum stands for."""
    wanted: Floats
    """By pair, its largest demand in any stage."""
    cumulative: Floats
    present: Floats
    """By pair, this round's trips."""
    codes: Ints
    ends: Ints
    """By pair, its first and last vertex."""


class Links(NamedTuple):
    times: Floats
    prices: Floats
    """The curves of time and of price."""
    extra: Floats
    """The part of cost that is not time."""
    empty_price: Floats
    flow: Floats
    price: Floats
    joining: Floats
    """The price with one more driver."""


class Log(NamedTuple):
    """Sums for the result. A stage lasts from one event to the next."""

    flow: Floats
    link_cost: Floats
    late_flow: Floats
    late_totals: Floats
    """Over the stage's last quarter, from round `late` on."""
    late: int
    costs: Floats
    """By round, from the stage's `first`."""
    first: int
    audit: Ledger
    regret: Floats
    lived: Floats


def empty_log(audit: Ledger) -> Log:
    (flow, link_cost, late_flow), (regret, lived) = np.zeros((3, audit.sums.shape[1])), np.zeros((2, len(audit.seats)))
    return Log(flow, link_cost, late_flow, np.zeros(len(TOTALS)), 0, np.zeros(0), 0, audit, regret, lived)


class Traffic(NamedTuple):
    graph: Graph
    forest: Forest
    links: Links
    drivers: Drivers
    menus: Paths
    quotes: Quotes
    usable: Flags
    """By route, whether all its links are open. Kept up only in runs where links close."""
    most_routes: int
    leaders: Leaders
    log: Log


@inline
def arrive(traffic: Traffic, seat: Seat) -> None:
    drivers = traffic.drivers
    drivers.fresh[seat.number] = True
    if seat.play.round > 0 and drivers.weight > 0 and drivers.pair[seat.number] >= 0:
        drivers.pair[seat.number] = pick(drivers.cumulative, uniform(seat.key, 0))
        drivers.trip[seat.number] = drivers.codes[drivers.pair[seat.number]]


@inline
def _follows(entries: SmallInts, seat: int) -> int:
    """1 for a follower of the perturbed leader, whose action 0 is that route and whose menu comes after it."""
    return len(entries) > 0 and entries[seat] >= 0


@inline
def menu(traffic: Traffic, seat: Seat) -> int:
    pair = traffic.drivers.pair[unsigned(seat.number)]
    return 0 if pair < 0 else traffic.quotes.places[unsigned(pair), SIZE] + _follows(traffic.leaders.entry, seat.number)


@inline
def allow(traffic: Traffic, seat: Seat) -> None:
    place, shift = (
        traffic.quotes.places[traffic.drivers.pair[seat.number]],
        _follows(traffic.leaders.entry, seat.number),
    )
    for route in range(place[SIZE]):
        seat.available[route + shift] = traffic.usable[place[FIRST] + route]


@inline
def start(traffic: Traffic, seat: Seat) -> None:
    """The first drivers split as the assignment does whose flows are still on the menus. Later ones know nothing."""
    place = traffic.quotes.places[traffic.drivers.pair[seat.number]]
    for route in range(place[SIZE]):
        seat.strategy[route] = traffic.menus.flow[place[FIRST] + route] if seat.play.round == 0 else 1.0


@inline
def payoffs(traffic: Traffic, seat: Seat) -> None:
    pairs, (places, prices) = traffic.drivers.pair, traffic.quotes
    if seat.number + 2 * _AHEAD < len(pairs):
        # Neighbouring seats have unrelated trips, so both lookups miss the cache unless they are begun early.
        soon, later = unsigned(max(pairs[unsigned(seat.number + _AHEAD)], 0)), pairs[unsigned(seat.number + 2 * _AHEAD)]
        prefetch(int64(places.ctypes.data) + places.strides[0] * later)
        taken = seat.play.actions[unsigned(seat.number + _AHEAD), 0]
        prefetch(int64(prices.ctypes.data) + 8 * (places[soon, ROW] + places[soon, SIZE] * taken))
    pair = unsigned(pairs[unsigned(seat.number)])
    size = places[pair, SIZE]
    row = places[pair, ROW] + size * max(seat.action, 0)
    # Reading on past a short menu costs less than a loop of unforeseeable length.
    for route in range(len(seat.payoffs)):
        seat.payoffs[route] = -prices[np.uint64(row + min(route, size - 1))]


@inline
def payoffs_with_followers(traffic: Traffic, seat: Seat) -> None:
    if not _follows(traffic.leaders.entry, seat.number):
        payoffs(traffic, seat)
        return
    leaders, menus, links = traffic.leaders, traffic.menus, traffic.links
    own = leaders.routes[leaders.entry[seat.number]][: leaders.lengths[leaders.entry[seat.number]]]
    place = traffic.quotes.places[traffic.drivers.pair[seat.number]]
    for action in range(min(place[SIZE] + 1, len(seat.payoffs))):
        path, cost = place[FIRST] + action - 1, 0.0
        for link in menus.links[menus.start[path] : menus.start[path + 1]] if action else own:
            shared = False
            for mine in own:
                shared |= mine == link
            cost += links.price[link] if shared else links.joining[link]
        seat.payoffs[action] = -cost


@inline
def part(count: int, task: int) -> tuple[int, int]:
    return count * task // TASKS, count * (task + 1) // TASKS


@inline
def _note_trip(ends: Ints, pair: int, noted: Ints) -> None:
    for end in range(2):
        noted[end] = ends[pair, end] if pair >= 0 else -1


@inline
def lead(traffic: Traffic, play: Play, task: int) -> None:
    ledger = traffic.leaders.ledger
    first, end = part(len(ledger.seats), task)
    for entry in range(first, end):
        if traffic.drivers.fresh[ledger.seats[entry]]:
            wipe(ledger, entry)
        _note_trip(traffic.drivers.ends, traffic.drivers.pair[ledger.seats[entry]], ledger.ends[entry])
    key = branch(play.keys[0], play.round)
    choose_routes(traffic.graph, traffic.leaders, traffic.links.empty_price, key, first, end)


@inline
def remember(traffic: Traffic, play: Play, task: int) -> None:
    leaders, links = traffic.leaders, traffic.links
    first, end = part(len(leaders.lengths), task)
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
        if pair < 0 or _follows(traffic.leaders.entry, seat):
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
    for link in range(len(links.flow)):
        flow, base = links.flow[link], links.prices[link, BASE]
        links.price[link] = base + delay(links.prices, link, flow)
        links.joining[link] = base + delay(links.prices, link, flow + traffic.drivers.weight)
        free, wait = links.times[link, BASE], delay(links.times, link, flow)
        each = free + links.extra[link] + wait
        log.link_cost[link] += each
        if flow > 0:
            cost, time, lost = cost + flow * each, time + flow * (free + wait), lost + flow * wait
            tolls += flow * (links.price[link] - each)
            log.flow[link] += flow
            log.late_flow[link] += flow * (play.round >= log.late)
    series = play.series
    series[VALUE, 0], series[TRAVEL_TIME, 0], series[TIME_LOST, 0], series[TOLLS_PAID, 0] = cost, time, lost, tolls
    for row in range(len(TOTALS) if play.round >= log.late else 0):
        log.late_totals[row] += series[row, 0]
    if play.round - log.first < len(log.costs):
        log.costs[play.round - log.first] = cost


@inline
def search(traffic: Traffic, play: Play, task: int) -> None:
    first, end = part(len(traffic.forest.root), task)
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
        if _follows(leaders.entry, seat):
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
    first, end = part(len(traffic.drivers.wanted), task)
    if first < end:
        atomic = 1 * (traffic.drivers.weight > 0)
        quote(traffic.menus, traffic.quotes, traffic.links.price, traffic.links.joining, atomic, first, end)
