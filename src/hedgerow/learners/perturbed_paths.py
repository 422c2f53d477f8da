"""Follow the perturbed leader over all routes of a road network."""

from typing import NamedTuple

from hedgerow._numba.compile import inline
from hedgerow.core.learner import Learner, Player, Situation
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.rows import fill
from hedgerow.settings import Positive


class Request(NamedTuple):
    noise: float
    by_seat: Floats


class PerturbedPaths(Learner):
    """Take the shortest route under each link's summed past cost plus fresh noise, with no menu to limit it.

    The game keeps the sums, the driver's own load counted, and offers that route as the first action. In its round
    t a driver adds to link e its price on empty roads and noise uniform on [0, w_e sqrt(t)], where w_e is `noise`
    times that price, or times a tenth of the mean price if that is more. If a link never costs more than c_e and a
    route never more than C, expected regret over T rounds against all routes is at most
    (W + 2 C sum_e c_e / w_e) sqrt(T) + C, where W is the largest sum of w_e along a route.
    """

    name = "perturbed-paths"
    feedback = ("full",)
    requires = ("route perturbation",)

    noise: Positive = 1.0
    """The width of each link's noise in the first round, as a multiple of its price on empty roads."""

    def prepare(self, situation: Situation) -> Request:
        return Request(self.noise, situation.side[self.requires[0]])

    @staticmethod
    @inline
    def begin(request: Request, me: Player) -> None:
        request.by_seat[me.seat] = request.noise
        fill(me.strategy, 0.0)
        me.strategy[0] = 1.0

    offer = begin

    @staticmethod
    @inline
    def learn(request: Request, me: Player) -> None:
        pass
