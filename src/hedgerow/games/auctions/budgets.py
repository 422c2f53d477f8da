"""Hard budgets per period, throttling, and liquid welfare."""

from typing import NamedTuple

import numpy as np

from hedgerow._numba.compile import inline
from hedgerow.core.game import Seat
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.streams import uniform

LEFT, SPENT, ENTRIES, GAINED, GRANTED, LIQUID = range(6)
_THROTTLE_DRAW = 3


class Budgets(NamedTuple):
    rates: Floats
    """By seat: the budget per round; infinite without one."""
    period: int
    """0 without budgets."""
    throttling: int
    accounts: Floats
    """By seat and run: money left in this period; fading sums of spend and of auctions entered; this bidder's value
    won, over its target, and budget granted; and the liquid welfare of the seat's earlier bidders."""


@inline
def spendable(budgets: Budgets, seat: Seat, is_new: bool) -> float:
    """The most that the bidder may pay this round; negative if it is throttled."""
    account = budgets.accounts[seat.number, seat.run]
    rounds_left = budgets.period - seat.play.round % budgets.period
    if is_new:
        account[LIQUID] += min(account[GAINED], account[GRANTED])
        account[SPENT] = account[ENTRIES] = account[GAINED] = account[GRANTED] = 0.0
    if is_new or rounds_left == budgets.period:
        account[LEFT] = budgets.rates[seat.number] * rounds_left
    # Enter as often as would use up the budget just as the period ends.
    if budgets.throttling and uniform(seat.key, _THROTTLE_DRAW) * account[SPENT] * rounds_left > (
        account[LEFT] * account[ENTRIES]
    ):
        return -1.0
    return account[LEFT]


@inline
def charge(budgets: Budgets, seat: int, run: int, entered: bool, gain: float, spend: float) -> None:
    account = budgets.accounts[seat, run]
    account[LEFT] = max(account[LEFT] - spend, 0.0)
    account[GAINED] += gain
    account[GRANTED] += budgets.rates[seat]
    if entered:
        kept = 1.0 - 1.0 / budgets.period
        account[SPENT], account[ENTRIES] = kept * account[SPENT] + spend, kept * account[ENTRIES] + 1.0


def liquid_welfare(budgets: Budgets) -> Floats:
    """By run: over all lifetimes, the sum of the value won or the budget granted, whichever is less."""
    accounts = budgets.accounts
    return (accounts[..., LIQUID] + np.minimum(accounts[..., GAINED], accounts[..., GRANTED])).sum(axis=0)
