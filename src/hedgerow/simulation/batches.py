"""Playing one batch of runs to its end, in stretches between which it can pause."""

import collections
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from hedgerow.games.base import Session, Variable
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.numerics.streams import branches, uniforms
from hedgerow.simulation import stage as layout
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.world import World

Progress = Callable[[int], None]
"""Told of each further number of rounds played, summed over runs. It may be called from any thread."""

_SECONDS_BETWEEN_RETURNS = 0.05
_FIRST_WORK = 1_000_000
_FEWEST_SAMPLES = 4
# Games label their streams by round, and no round is this late.
_SAMPLING_LABEL = 2**61


@dataclass
class Outcome:
    """What is kept of one batch."""

    series: dict[str, Floats] = field(default_factory=dict)
    """Means by run and bin."""
    inexact: set[str] = field(default_factory=set)
    sampled_rounds: int = 0
    """On how many measured rounds of each run the benchmarks were taken; 0 if they hold for every round."""
    joined: dict[str, Variable] = field(default_factory=dict)
    """Arrays by run, and the game's fixed ones."""
    summed: dict[str, Variable] = field(default_factory=dict)


def _stretches(blueprint: Blueprint, moving: bool) -> Iterator[slice]:
    """The bins for which each sample of the benchmarks stands."""
    scenario, affordable = blueprint.scenario, blueprint.plan.benchmark_samples
    each_run = max(affordable / scenario.runs, min(affordable, _FEWEST_SAMPLES)) * moving
    for start, end in itertools.pairwise(blueprint.breaks):
        first, last = np.searchsorted(blueprint.edges, [start, end])
        share = (end - start) / (scenario.rounds - scenario.warmup) if start >= scenario.warmup else 0
        samples = max(1, min(last - first, round(share * each_run)))
        yield from itertools.starmap(
            slice, itertools.pairwise(first + np.arange(samples + 1) * (last - first) // samples)
        )


def _samples(world: World, stretches: list[slice], moving: bool) -> dict[int, tuple[Ints, slice]]:
    """After how many rounds to take the benchmarks, for which runs and which bins.

    Each run draws its own round from each stretch, so the mean is unbiased and its error shows between runs.
    """
    edges, keys = world.blueprint.edges, branches(world.stage.keys, _SAMPLING_LABEL)
    samples: dict[int, tuple[Ints, slice]] = {}
    for number, bins in enumerate(stretches):
        early = uniforms(keys, number) * (edges[bins.stop] - edges[bins.start]) * moving
        rounds = edges[bins.stop] - early.astype(np.int64)
        samples |= {round: (np.flatnonzero(rounds == round), bins) for round in np.unique(rounds).tolist()}
    return samples


def play(world: World, outcome: Outcome, progress: Progress, must_pause: Callable[[], bool]) -> bool:
    """Play on from the world's round, and fill `outcome`. False if it paused before the end."""
    blueprint, scenario, session = world.blueprint, world.blueprint.scenario, world.session
    moving = blueprint.turnover and session.types_vary and type(session).benchmarks is not Session.benchmarks
    stretches = list(_stretches(blueprint, moving))
    samples = _samples(world, stretches, moving)
    plan, start = blueprint.plan, world.round
    chunk = 1 + _FIRST_WORK // (world.runs * (plan.size * blueprint.usual_width + plan.work + plan.expected_work))
    chunk = min(chunk, 1000)
    changes = collections.deque(change for change in scenario.changes if change[0].round > start)
    breaks = set(blueprint.breaks)
    for pause in sorted(pause for pause in {*breaks, *samples} if pause > start):
        if pause not in samples and pause not in breaks:
            continue
        while world.round < pause:
            if world.round > start and must_pause():
                return False
            before, began = world.round, time.perf_counter()
            world.advance(chunk, int(pause))
            played, seconds = world.round - before, time.perf_counter() - began
            chunk = max(1, min(10 * chunk, int(played * _SECONDS_BETWEEN_RETURNS / max(seconds, 1e-6))))
            progress(played * world.runs)
        if pause in samples:
            runs, bins = samples[pause]
            found = session.benchmarks_of(runs) if moving else session.benchmarks()
            if not found:
                samples.clear()
            for name, benchmark in found.items():
                values = outcome.series.setdefault(name, np.empty((world.runs, len(blueprint.edges) - 1)))
                values[runs, bins] = np.reshape(benchmark.values, (-1, 1))
                if not benchmark.exact and pause > scenario.warmup:
                    outcome.inexact.add(name)
        if pause == scenario.warmup:
            world.start_measuring()
        while changes and changes[0][0].round == pause:
            event, game = changes.popleft()
            world.apply(event.turnover, game)
    measured = int(sum(blueprint.edges[bins.start] >= scenario.warmup for bins in stretches))
    if moving and outcome.series and measured < scenario.rounds - scenario.warmup:
        outcome.sampled_rounds = measured
    world.close_lifetimes()
    _collect(world, outcome)
    return True


def _collect(world: World, outcome: Outcome) -> None:
    blueprint, stage, runs = world.blueprint, world.stage, world.runs
    means = world.recorder.binned / np.diff(blueprint.edges)[:, None, None]
    outcome.series |= {name: means[:, row].T for row, name in enumerate(blueprint.series)}
    if not world.session.optimum_exact:
        outcome.inexact.add("optimum")
    tallies, weights = stage.tallies.reshape(blueprint.plan.size, runs, -1), world.session.weights
    meters = [layout.TALLIES + meter for meter, observer in enumerate(world.observers) if observer.close]
    columns = [layout.EXTERNAL, layout.ADAPTIVE, *meters]
    names = ["external", "adaptive", *(blueprint.scenario.measure[at - layout.TALLIES].name for at in meters)]
    sums = tallies.sum(axis=0) if weights is None else (tallies * weights[:, None, None]).sum(axis=0)
    outcome.joined = {
        **world.session.finish(),
        "measure": (("measure",), np.array(names)),
        "replacements": (("run",), tallies[..., layout.REPLACEMENTS].sum(axis=0)),
        "player_rounds": (("run",), sums[:, layout.LIVED]),
        "regret": (("run", "measure"), sums[:, columns] / np.maximum(sums[:, [layout.LIVED]], 1e-300)),
    }
    if blueprint.tracked:
        by_run = tallies.swapaxes(0, 1)
        lived = np.maximum(by_run[..., layout.LIVED], 1.0)
        outcome.joined["player_regret"] = ("run", "player", "measure"), by_run[..., columns] / lived[..., None]
        outcome.joined["player_payoff"] = ("run", "player"), world.recorder.paid.reshape(-1, runs).T / lived
        outcome.summed["strategy"] = ("time", "player", "action"), stage.tracked[:-1]
    for observer in world.observers:
        for name, variable in observer.finish().items():
            (outcome.joined if variable[0][:1] == ("run",) else outcome.summed)[name] = variable
