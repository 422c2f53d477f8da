"""Setting aside the engine's memory for one batch of runs, and cutting its lanes into blocks."""

import numpy as np
from numpy.typing import NDArray

from hedgerow.learners.base import ROUNDING, Memory
from hedgerow.numerics.arrays import aligned_zeros
from hedgerow.numerics.calls import Call
from hedgerow.numerics.packs import padded
from hedgerow.numerics.streams import branches
from hedgerow.simulation import stage as layout
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.stage import Stage

_ACTIONS_PER_BLOCK, _MOST_LANES_PER_BLOCK = 256, 64
_CACHE_BYTES = 8_000_000

Keys = NDArray[np.uint64]


def empty_stage(blueprint: Blueprint, keys: Keys, game_keys: Keys) -> Stage:
    """For one run to each of `keys`, with every seat awaiting its first player and nothing wired yet."""
    scenario, plan, runs = blueprint.scenario, blueprint.plan, len(keys)
    size, width, cohorts = plan.size, padded(plan.most_actions), len(blueprint.cohorts)
    lanes = aligned_zeros(size * runs * layout.LANE.itemsize // 8).view(layout.LANE).reshape(size, runs)
    seats = np.arange(size)[:, None]
    lanes["seat"], lanes["run"], lanes["status"] = seats, np.arange(runs), layout.ARRIVES
    lanes["key"] = branches(keys, seats)
    per_block = min(_MOST_LANES_PER_BLOCK, padded(_ACTIONS_PER_BLOCK // blueprint.usual_width)) or 1
    firsts = [np.arange(cohort.first * runs, cohort.end * runs, per_block) for cohort in blueprint.cohorts]
    blocks = np.zeros(sum(map(len, firsts)), dtype=layout.BLOCK)
    blocks["first"], blocks["cohort"] = np.concatenate(firsts), np.repeat(range(cohorts), list(map(len, firsts)))
    blocks["end"] = np.append(blocks["first"][1:], size * runs)
    clock = np.zeros(1, dtype=layout.CLOCK)
    clock["turnover"], clock["drift"] = scenario.population.turnover, scenario.population.drift
    ranges = np.atleast_2d((np.nan, np.nan) if plan.payoff_range is None else plan.payoff_range).astype(float)
    expected, actions = scenario.feedback == "expected", np.full((size, runs), -1, dtype=np.int32)
    return Stage(
        lanes=lanes.reshape(-1).view(np.recarray),
        blocks=blocks.view(np.recarray),
        cohorts=np.zeros(cohorts, dtype=layout.COHORT).view(np.recarray),
        parts=np.zeros((cohorts, 1 + len(scenario.measure), len(Memory._fields)), dtype=np.int64),
        meters=np.zeros((cohorts, len(scenario.measure), 4), dtype=np.int64),
        clock=clock.view(np.recarray),
        actions=actions,
        moves=actions.reshape(-1),
        earnings=np.zeros(size * runs),
        strategies=aligned_zeros(size, runs, width * expected),
        tallies=np.zeros((size * runs, layout.TALLIES + len(scenario.measure))),
        tracked=aligned_zeros(len(blueprint.edges), size * blueprint.tracked, width),
        series=np.zeros((len(blueprint.series), runs)),
        keys=game_keys,
        bounds=np.column_stack([ranges, ROUNDING * np.nan_to_num(np.abs(ranges).max(axis=1))]),
        payoffs=Call(),
        enter=Call(),
        allow=Call(),
        start=Call(),
        contexts=plan.contexts,
        menus_change=plan.menus_change or plan.contexts > 1,
        expected=expected,
        sees_all=scenario.feedback != "bandit",
        check_payoffs=not scenario.game.is_built_in(),
        outgrows_cache=blueprint.batch_bytes > _CACHE_BYTES,
    )
