"""The view of reproduced results: a table of claims for each study, and on a page its figures."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from hedgerow.report.blocks import Block, Plot, Table, counted

_HEADER = ("Verdict", "Expected", "Measured", "Claim")


def heading(reproduction: Any) -> str:
    summary = reproduction.summary()
    return f"{summary['reproduced']} of {counted(len(summary['claims']), 'claim')} reproduced"


def _row(claim: dict[str, Any]) -> tuple[str, ...]:
    measured = f"{claim['measured']:.7g}" if isinstance(claim["measured"], float) else str(claim["measured"])
    return (
        "ok" if claim["verdict"] == "reproduced" else claim["verdict"].upper(),
        claim["expected"],
        measured,
        claim["claim"],
    )


def _figure(exhibit: Any) -> Iterator[Plot]:
    """A plot as it is, or the first plot of an answer's own report."""
    if isinstance(exhibit, Plot):
        yield exhibit
        return
    for plot in itertools.islice((block for block in exhibit.blocks() if isinstance(block, Plot)), 1):
        yield dataclasses.replace(plot, note=f"{exhibit.heading()}. {plot.note}")


def blocks(reproduction: Any) -> Iterator[Block]:
    for finding in reproduction.findings:
        yield Table(f"{finding.name}: {finding.title}", list(map(_row, finding.claims)), _HEADER)
        for exhibit in finding.exhibits:
            yield from _figure(exhibit)
    if missed := [claim for claim in reproduction.summary()["claims"] if claim["verdict"] != "reproduced"]:
        yield Table("Not reproduced", [(claim["study"], *_row(claim)[1:]) for claim in missed], ("Study", *_HEADER[1:]))
