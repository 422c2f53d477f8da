"""The run report's blocks for regret by age and for the joint distribution of play."""

import functools
from collections.abc import Iterator
from typing import Any

from hedgerow.report.blocks import Block, Plot, Table, number
from hedgerow.core.result import Result


def _draw_lifetimes(lifetimes: dict[str, Any], figure: Any) -> None:
    panels = (
        ("by_age", "age in rounds", "regret added per round"),
        ("by_length", "length of lifetime", "regret per round"),
    )
    for axes, (key, across, up) in zip(figure.subplots(1, 2), panels, strict=True):
        bands = lifetimes[key]
        axes.plot(
            [(band["from"] * band["to"]) ** 0.5 for band in bands], [band["regret"] for band in bands], "o-", ms=3
        )
        axes.axhline(0, color="0.3", linewidth=0.8)
        axes.set(xscale="log", xlabel=across, ylabel=up)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")


def run_blocks(result: Result) -> Iterator[Block]:
    summary = result.summary()
    if summary.get("lifetimes", {}).get("by_age"):
        note = "External regret of players who arrived after the warm-up. Unfinished lifetimes count as they stand."
        yield Plot("How long newcomers take to learn", functools.partial(_draw_lifetimes, summary["lifetimes"]), note)
    if "joint" in summary:
        rows = [
            (label, number(summary["joint"][key]["gap"]), number(summary["joint"][key]["distance"]))
            for key, label in (("correlated", "Correlated"), ("coarse_correlated", "Coarse correlated"))
        ]
        note = "Gap: the most that a player gains by deviating. Distance: the share of play that would have to move."
        yield Table("Joint play beside the equilibrium sets", rows, ("Set", "Gap", "Distance"), note)
