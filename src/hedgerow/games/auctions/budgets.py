"""Hard budgets per period, throttling, and liquid welfare."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.core.game import Seat
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.streams import uniform

LEFT, RENEWED, SPENT, ENTRIES, SINCE, GAINED, LIQUID = range(7)
_THROTTLE_DRAW = 3


class Budgets(NamedTuple):
    rates: Floats
    """By seat: the budget per round; infinite without one."""
    period: int
    """0 without budgets."""
    throttling: int
    chances: Floats
    """By seat: the chance of being in a round's auction."""
    accounts: Floats
    """By seat and run: money left, and the round in which it is renewed; fading sums of spend and of auctions entered;
    the round since which this bidder's value won, over its target, is counted, and that sum; and the liquid welfare of
    the seat's earlier bidders. None of it needs attention in a round that the bidder misses."""


@inline
def spendable(budgets: Budgets, seat: Seat, is_new: bool) -> float:
    """The most that the bidder may pay this round; negative if it is throttled."""
    account = budgets.accounts[seat.number, seat.run]
    round, rate = seat.play.round, budgets.rates[seat.number]
    if is_new:
        account[LIQUID] += min(account[GAINED], rate * (round - account[SINCE]))
        account[SPENT] = account[ENTRIES] = account[GAINED] = 0.0
        account[SINCE] = round
    if is_new or round >= account[RENEWED]:
        account[RENEWED] = round + budgets.period - round % budgets.period
        account[LEFT] = rate * (account[RENEWED] - round if is_new else budgets.period)
    # Enter as often as would use up the budget just as the period ends.
    auctions_left = 1.0 + (account[RENEWED] - round - 1.0) * budgets.chances[seat.number]
    if budgets.throttling and uniform(seat.key, _THROTTLE_DRAW) * account[SPENT] * auctions_left > (
        account[LEFT] * account[ENTRIES]
    ):
        return -1.0
    return account[LEFT]


@inline
def charge(budgets: Budgets, seat: int, run: int, entered: bool, gain: float, spend: float) -> None:
    account = budgets.accounts[seat, run]
    account[LEFT] = max(account[LEFT] - spend, 0.0)
    account[GAINED] += gain
    if entered:
        kept = 1.0 - 1.0 / budgets.period
        account[SPENT], account[ENTRIES] = kept * account[SPENT] + spend, kept * account[ENTRIES] + 1.0


def liquid_welfare(budgets: Budgets, played: int) -> Floats:
    """By run: over all lifetimes, the sum of the value won or the budget granted, whichever is less."""
    accounts = budgets.accounts
    granted = budgets.rates[:, None] * (played - accounts[..., SINCE])
    return (accounts[..., LIQUID] + np.minimum(accounts[..., GAINED], granted)).sum(axis=0)
