"""How a welfare game states its smoothness: two constants, and the deviation behind them."""

from collections.abc import Callable
from dataclasses import dataclass

from hedgerow.core.game import Game, GameState
from hedgerow.numerics.arrays import Floats

NOTHING = -1.0
"""The share of a player whom an allocation leaves out."""


@dataclass(frozen=True)
class Smoothness:
    """For any play and any feasible allocation, optimal or not, summing over the players:

        deviation payoffs >= lambda_ * worth - mu * (the round's series `against`) - error

    An allocation gives each player a *share*: one number, whose meaning the game documents. A deviation depends on
    the player's own type and share, and never on anyone's play.
    """

    lambda_: float
    mu: float
    against: str
    """Either "value", or the series that holds value less the players' payoffs, such as "revenue"."""
    deviation: str
    """In words."""
    deviate: Callable[..., None]
    """`deviate(data, seat, run, share, strategy)` adds probabilities of available actions to the zeroed `strategy`."""
    appraise: Callable[..., tuple[float, float]]
    """`appraise(data, seat, run, share)` returns this round's worth of the share to the player, and the player's part
    of the error: what the grid of bids and the reserve can cost it."""
    joint_worth: Callable[..., float] | None = None
    """Where worth is no sum over players, `joint_worth(data, run, shares)` adds to it. `shares` goes by seat."""

    @property
    def divisor(self) -> float:
        """Welfare is at least (lambda_ * worth - error - regret against the deviations) / divisor."""
        return 1 + self.mu if self.against == "value" else max(1.0, self.mu)


class SmoothGame(Game):
    """A game whose sessions are `SmoothState`s."""

    def smoothness(self) -> Smoothness:
        """Raises an `InputError` that says what would work, where these settings have no known constants."""
        raise NotImplementedError


@dataclass(kw_only=True)
class SmoothState(GameState):
    def optimal_shares(self, run: int) -> Floats:
        """By seat, an optimal allocation for the players of the round just played."""
        raise NotImplementedError
