"""A game in strategic form, as files hold it."""

from dataclasses import dataclass

from hedgerow.numerics.arrays import Floats

MOST_PAYOFFS = 200_000_000
MOST_PLAYERS = 30


@dataclass(frozen=True, eq=False)
class PayoffTable:
    """Payoffs of shape (players, *actions), with the names of the players and of each one's actions."""

    payoffs: Floats
    players: tuple[str, ...]
    actions: tuple[tuple[str, ...], ...]
    title: str = ""
    revenue: Floats | None = None
    """In a mechanism, what the seller gets at each profile. It counts towards welfare."""

    def welfare(self) -> Floats:
        """The total at each profile."""
        return self.payoffs.sum(axis=0) + (0.0 if self.revenue is None else self.revenue)


def numbered(count: int, prefix: str = "") -> tuple[str, ...]:
    """Names for things that have none: "1", "2" and so on."""
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))
