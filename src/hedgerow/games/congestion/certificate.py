"""Benchmarks of congestion games. A share is the number of a strategy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from hedgerow._numba.compile import compiled, inline
from hedgerow.core.game import Setup
from hedgerow.errors import InputError
from hedgerow.games.congestion.bounds import polynomial_smoothness
from hedgerow.games.congestion.guarantee import resources_of
from hedgerow.games.congestion.kernels import Crowd, resources
from hedgerow.games.congestion.optimum import least_total_cost
from hedgerow.games.congestion.polynomials import marginal_cost, total_cost
from hedgerow.numerics.arrays import Floats, Ints, SmallInts
from hedgerow.stability.coupling import Coupled
from hedgerow.stability.resources import Fitted, Resources, new_tally
from hedgerow.stability.roster import NEW, STAGE_BEGINS, WORTH, Roster, Tuning, give, hand_out
from hedgerow.stability.smoothness import Constants

if TYPE_CHECKING:
    from hedgerow.games.congestion.game import Congestion

_MOST_SWEEPS = 20
_MOST_PUBLISHED = 20_000_000


def extremes(game: "Congestion") -> tuple[float, float]:
    """A ceiling on any player's cost, and the total cost of a very bad play by the expected numbers of each type."""
    kinds, costs = game.kinds, game.coefficients.T
    options = [option for kind in kinds for option in kind.strategies]
    owner = np.repeat(np.arange(len(kinds)), [len(kind.strategies) for kind in kinds])
    user = np.repeat(np.arange(len(options)), list(map(len, options)))
    uses = np.array([resource for option in options for resource in option], dtype=np.int64)
    weights = np.array([kind.weight for kind in kinds])
    shares = np.array([1.0 if kind.share is None else kind.share for kind in kinds])
    masses, lasts = (game.size * weights * shares / shares.sum())[owner], np.cumsum(np.bincount(owner)) - 1

    def prices(loads: Any) -> Any:
        return np.bincount(user, polyval(loads, costs, tensor=False)[uses], len(options))

    def loads_of(taken: Any) -> Floats:
        return np.bincount(uses, (masses * taken)[user], costs.shape[1]).astype(np.float64)

    loads, worst = loads_of(1.0), 0.0
    for _ in range(3):
        # Every type crowds onto its dearest strategy.
        loads = loads_of(np.bincount(np.lexsort((prices(loads), owner))[lasts], minlength=len(options)))
        worst = max(worst, float(loads @ polyval(loads, costs, tensor=False)))
    return float((weights[owner] * prices(np.full(len(loads), game.size * weights.max()))).max()), worst


class Loads(NamedTuple):
    crowd: Crowd
    loads: Floats
    """The benchmark's, by run and resource."""
    present: Floats
    """Players by run and type."""


@inline
def _add(crowd: Crowd, loads: Floats, kind: int, share: float, sign: float) -> None:
    if share >= 0.0:
        for resource in resources(crowd, crowd.first_option[kind] + int(share)):
            loads[resource] += sign * crowd.weights[kind]


@inline
def _join(crowd: Crowd, loads: Floats, kind: int, favourite: float) -> float:
    """Add a player on the strategy that raises total cost least, and return it. Ties go to `favourite`."""
    best, least, first, weight = 0, np.inf, crowd.first_option[kind], crowd.weights[kind]
    for strategy in range(crowd.first_option[kind + 1] - first):
        rise = 0.0
        for resource in resources(crowd, first + strategy):
            load = loads[resource]
            rise += total_cost(crowd.costs, resource, load + weight) - total_cost(crowd.costs, resource, load)
        rise *= 1.0 - 1e-9 * (strategy == favourite)
        best, least = (strategy, rise) if rise < least else (best, least)
    _add(crowd, loads, kind, float(best), 1.0)
    return float(best)


@inline
def _note_worth(state: Loads, roster: Roster, run: int) -> None:
    worth = 0.0
    for resource in range(state.loads.shape[1]):
        worth += total_cost(state.crowd.costs, resource, max(state.loads[run, resource], 0.0))
    roster.figures[run, WORTH] = worth


@compiled
def _recount(state: Loads, roster: Roster, run: int) -> None:
    for resource in range(state.loads.shape[1]):
        state.loads[run, resource] = 0.0
    for kind in range(state.present.shape[1]):
        state.present[run, kind] = 0.0
    for seat in range(len(roster.shares)):
        state.present[run, roster.live[seat, run, 0]] += 1.0
        _add(state.crowd, state.loads[run], roster.live[seat, run, 0], roster.shares[seat, run], 1.0)
    _note_worth(state, roster, run)


@compiled
def _seat_arrivals(state: Loads, roster: Roster, run: int) -> None:
    crowd, loads, new = state.crowd, state.loads[run], roster.seats[run, : roster.counts[run, NEW]]
    for seat in new:
        _add(crowd, loads, roster.types[seat, run, 0], roster.shares[seat, run], -1.0)
        state.present[run, roster.live[seat, run, 0]] += 1.0
        if roster.types[seat, run, 0] >= 0:
            state.present[run, roster.types[seat, run, 0]] -= 1.0
    for seat in new:
        roster.shares[seat, run] = _join(crowd, loads, roster.live[seat, run, 0], -1.0)
    for _ in range(_MOST_SWEEPS * roster.clock[STAGE_BEGINS]):
        settled = True
        for seat in range(len(roster.shares)):
            kind, old = roster.live[seat, run, 0], roster.shares[seat, run]
            _add(crowd, loads, kind, old, -1.0)
            give(roster, seat, run, _join(crowd, loads, kind, old))
            settled &= roster.shares[seat, run] == old
        if settled:
            break
    _note_worth(state, roster, run)


class _Loaded(Fitted):
    saved: ClassVar[tuple[str, ...]] = ("roster", "state", "tally")

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        crowd = self.game_state.data
        self.state = Loads(crowd, np.zeros(crowd.loads.shape), np.zeros((setup.runs, len(crowd.weights))))
        most = game.size * float(crowd.weights.max())
        self.tally = new_tally(len(self.games), len(crowd.costs), len(crowd.weights), most)

    @property
    def usage(self) -> tuple[Floats, Floats]:
        return self.state.loads, self.state.present

    def resources_of(self, stage: int, loads: Floats, present: Floats) -> Resources:
        return resources_of(self.games[stage], loads, present)


class ArrivalGreedy(_Loaded):
    """Each newcomer takes the strategy that adds least to total cost, and nobody else moves.

    At the start and after an event, the players present take turns at the same choice until none would change.
    """

    kernel = _seat_arrivals
    proved_changes = 0.0


class RepairedOptimum(_Loaded):
    """The optimum, reached from the last one. Where the search runs out of work, the best allocation that it found."""

    def mend(self, run: int) -> None:
        roster, crowd = self.roster, self.state.crowd
        _seat_arrivals(self.state, roster, run)
        kinds = roster.live[:, run, 0]
        options = crowd.first_option[kinds] + roster.shares[:, run].astype(np.int64)
        present = np.bincount(options, minlength=crowd.first_option[-1])
        wanted, counts = present.copy(), np.bincount(kinds, minlength=len(crowd.weights))
        least_total_cost(crowd.costs, [kind.strategies for kind in self.game.kinds], counts, crowd.weights, wanted)
        # Each option's excess players, newcomers first, go to the options of their type that lack some.
        order = np.lexsort((~roster.listed[:, run], options))
        rank = np.arange(len(order)) - (np.cumsum(present) - present)[options[order]]
        movers = order[rank < (present - wanted)[options[order]]]
        options[movers] = np.repeat(np.arange(len(wanted)), np.maximum(wanted - present, 0))
        hand_out(roster, run, (options - crowd.first_option[kinds]).astype(np.float64))
        _recount(self.state, roster, run)


class Descent(NamedTuple):
    """A transcript, by step. The published loads are public, and each type's choices follow from them."""

    published: Floats
    choices: Ints
    loads: Floats


@compiled
def _descend(crowd: Crowd, counts: Floats, descent: Descent) -> None:
    """`published` holds noise before, and noisy loads after."""
    published, choices, loads = descent
    sums, prices, most = np.zeros(loads.shape[1]), np.zeros(loads.shape[1]), len(crowd.types) * crowd.weights.max()
    for step in range(len(loads)):
        for resource in range(len(sums)):
            prices[resource] = marginal_cost(crowd.costs, resource, min(max(sums[resource] / max(step, 1), 0.0), most))
        for kind in range(len(counts)):
            least = np.inf
            for option in range(crowd.first_option[kind], crowd.first_option[kind + 1]):
                price = 0.0
                for resource in resources(crowd, option):
                    price += prices[resource]
                if price < least:
                    choices[step, kind], least = option, price
            _add(crowd, loads[step], kind, choices[step, kind] - crowd.first_option[kind], counts[kind])
        for resource in range(len(sums)):
            published[step, resource] += loads[step, resource]
            sums[resource] += published[step, resource]


@compiled
def _exchange(crowd: Crowd, counts: Floats, descent: Descent) -> float:
    """Add so many players of each type to the true loads. Returns the fall in the sum of squared noise."""
    saved = 0.0
    for kind in range(len(counts)):
        change = counts[kind] * crowd.weights[kind]
        for step in range(len(descent.loads) if change else 0):
            for resource in resources(crowd, descent.choices[step, kind]):
                saved += change * (2.0 * (descent.published[step, resource] - descent.loads[step, resource]) - change)
                descent.loads[step, resource] += change
    return saved


@dataclass(frozen=True)
class NoisyDescent:
    """In each step everyone takes a cheapest strategy at the marginal costs of the mean of the loads published so
    far, and the new loads are published with Gaussian noise."""

    transcript = Descent

    crowd: Crowd
    steps: int
    noise: float

    def _counts(self, types: SmallInts) -> Floats:
        return np.bincount(types[:, 0], minlength=len(self.crowd.weights)).astype(np.float64)

    def draw(self, types: SmallInts, random: np.random.Generator) -> Descent:
        noise = random.normal(0.0, self.noise, (self.steps, len(self.crowd.costs)))
        descent = Descent(noise, np.zeros((self.steps, len(self.crowd.weights)), np.int64), np.zeros_like(noise))
        _descend(self.crowd, self._counts(types), descent)
        return descent

    def shift(self, transcript: Descent, seats: Ints, old: SmallInts, new: SmallInts) -> float:
        return _exchange(self.crowd, self._counts(new) - self._counts(old), transcript) / (2 * self.noise**2)


class PrivateCongestion(_Loaded, Coupled):
    """Noisy descent with a Gaussian privacy of kappa / size. Each seat plays one of its type's choices, picked by a
    uniform number that the seat keeps for good. Every outcome is feasible, so this cannot fail."""

    settings = ("kappa", "iterations")
    saved = (*Coupled.saved, "tally")  # type: ignore[assignment]

    def prepare(self, game: Any, setup: Setup, tuning: Tuning) -> None:
        super().prepare(game, setup, tuning)
        crowd, kappa, steps = self.game_state.data, tuning.kappa or 100.0, tuning.iterations or 100
        if steps * (len(crowd.costs) + len(crowd.weights)) > _MOST_PUBLISHED:
            raise InputError(f"iterations x (resources + types) must be at most {_MOST_PUBLISHED:,}; use fewer")
        longest = max(1, int(np.diff(crowd.first_use).max()))
        noise = math.sqrt(2 * longest * steps) * float(crowd.weights.max()) * game.size / kappa
        self.start(NoisyDescent(crowd, steps, noise), setup)
        self.draws = np.array([random.random(game.size) for random in self.randoms])
        self.proved_changes = (game.size - 1) * math.erf(kappa / game.size / math.sqrt(8))

    def mend(self, run: int) -> None:
        roster, first, before = self.roster, self.state.crowd.first_option, self.transcripts[run]
        choices = self.follow(run).choices
        seats = self.new_seats(run) if self.transcripts[run] is before else np.arange(len(roster.shares))
        kinds, shares = roster.live[seats, run, 0], roster.shares[:, run].copy()
        ranks = (self.draws[run, seats] * len(choices)).astype(np.int64)
        shares[seats] = np.sort(choices, axis=0)[ranks, kinds] - first[kinds]
        hand_out(roster, run, shares)
        _recount(self.state, roster, run)


def constants(games: Sequence["Congestion"]) -> Constants:
    degree = max(int(np.flatnonzero(game.coefficients.any(axis=0)).max(initial=0)) for game in games)
    is_weighted = len({kind.weight for kind in games[0].kinds}) > 1
    lambda_, mu, _ = polynomial_smoothness(degree, "weighted" if is_weighted else "atomic")
    dearest, worst = np.max([extremes(game) for game in games], axis=0).tolist()
    return Constants(lambda_, mu, "take one's strategy in the benchmark", payoff_range=(-dearest, 0.0), worst=worst)
