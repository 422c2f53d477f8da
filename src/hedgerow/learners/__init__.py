"""Learners, one module to a family."""

from hedgerow.learners.bandits import Exp3IX
from hedgerow.learners.base import Learner, Memory, Player, Situation
from hedgerow.learners.fixed_share import Default, FixedShare
from hedgerow.learners.hedge import Hedge
from hedgerow.learners.leaders import FollowTheLeader
from hedgerow.learners.perturbed_paths import PerturbedPaths
from hedgerow.learners.regret_matching import RegretMatching, RegretMatchingPlus
from hedgerow.learners.schedule import Schedule

__all__ = [
    "Default",
    "Exp3IX",
    "FixedShare",
    "FollowTheLeader",
    "Hedge",
    "Learner",
    "Memory",
    "PerturbedPaths",
    "Player",
    "RegretMatching",
    "RegretMatchingPlus",
    "Schedule",
    "Situation",
]
