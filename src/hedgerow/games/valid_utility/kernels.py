"""Who serves each customer best, and what any other site would have earned. A set is a site that serves elements."""

from typing import NamedTuple

from hedgerow.games.base import Play, Seat
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.compile import inline
from hedgerow.numerics.subsets import draw_subset

_BEST, _SECOND, _SERVERS = range(3)


class Territory(NamedTuple):
    benefits: Floats
    """By site and customer."""
    starts: Ints
    """By site, and one more: where its customers begin in `served`."""
    served: Ints
    shares_equally: int
    given: Floats
    """Types by seat, unless they are drawn."""
    types: Floats
    """By seat and run: the sites open to the player, then -1."""
    players: Ints
    """By run and site."""
    offers: Floats
    """By run and customer: the best benefit, the second best, and how many players offer any."""
    spare: Floats


@inline
def arrive(data: Territory, seat: Seat) -> None:
    own = data.types[seat.number, seat.run]
    if len(data.given) == 0:
        draw_subset(seat.key, len(data.benefits), own)
    for option in range(len(own) if len(data.given) else 0):
        own[option] = data.given[min(seat.number, len(data.given) - 1), option]


@inline
def menu(data: Territory, seat: Seat) -> int:
    count = 0
    for site in data.types[seat.number, seat.run]:
        count += site >= 0.0
    return count


@inline
def serve(data: Territory, play: Play, run: int) -> None:
    players, offers, welfare = data.players[run], data.offers[run], 0.0
    for customer in range(len(offers)):
        offers[customer, _BEST] = offers[customer, _SECOND] = offers[customer, _SERVERS] = 0.0
    for seat in range(len(data.types)):
        players[int(data.types[seat, run, play.actions[seat, run]])] += 1
    for site in range(len(players)):
        for entry in range(data.starts[site], data.starts[site + 1] if players[site] else 0):
            offer, benefit = offers[data.served[entry]], data.benefits[site, data.served[entry]]
            offer[_SECOND] = max(offer[_SECOND], benefit if players[site] > 1 else min(benefit, offer[_BEST]))
            offer[_BEST] = max(offer[_BEST], benefit)
            offer[_SERVERS] += players[site]
        players[site] = 0
    for customer in range(len(offers)):
        welfare += offers[customer, _BEST]
    play.series[0, run] = welfare


@inline
def payoffs(data: Territory, seat: Seat) -> None:
    sites, offers = data.types[seat.number, seat.run], data.offers[seat.run]
    own = data.benefits[int(sites[seat.action])]
    for option in range(menu(data, seat)):
        site, payoff = int(sites[option]), 0.0
        for entry in range(data.starts[site], data.starts[site + 1]):
            customer = data.served[entry]
            offer, benefit = offers[customer], data.benefits[site, customer]
            if data.shares_equally:
                payoff += benefit / (offer[_SERVERS] + (own[customer] == 0.0))
            else:
                payoff += max(benefit - (offer[_SECOND] if own[customer] == offer[_BEST] else offer[_BEST]), 0.0)
        seat.payoffs[option] = payoff


@inline
def deviate(data: Territory, seat: int, run: int, share: float, strategy: Floats) -> None:
    strategy[max(int(share), 0)] = 1.0


@inline
def appraise(data: Territory, seat: int, run: int, share: float) -> tuple[float, float]:
    return 0.0, 0.0


@inline
def joint_worth(data: Territory, run: int, shares: Floats) -> float:
    best, worth = data.spare[run], 0.0
    for customer in range(len(best)):
        best[customer] = 0.0
    for seat in range(len(shares)):
        site = int(data.types[seat, run, max(int(shares[seat]), 0)])
        for entry in range(data.starts[site], data.starts[site + 1] if shares[seat] >= 0.0 else 0):
            customer = data.served[entry]
            worth += max(data.benefits[site, customer] - best[customer], 0.0)
            best[customer] = max(best[customer], data.benefits[site, customer])
    return worth
