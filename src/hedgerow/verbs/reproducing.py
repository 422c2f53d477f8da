"""Measuring every published result that the project claims to reproduce."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hedgerow.core.claims import Claim, Study, studies
from hedgerow.errors import InputError, choices
from hedgerow.report.answer import Answer
from hedgerow.report.progress import progress_bar
from hedgerow.verbs import reproduction_report as view
from hedgerow.verbs.catalog import about


@dataclass
class Finding:
    """What one study gave."""

    name: str
    title: str
    claims: list[dict[str, Any]] = field(default_factory=list)
    exhibits: list[Any] = field(default_factory=list)
    seconds: float = 0.0


class Reproduction(Answer):
    """Each claim with its expected value, its measured value and a verdict."""

    heading, blocks = view.heading, view.blocks

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings

    def summary(self) -> dict[str, Any]:
        claims = [{"study": finding.name, **claim} for finding in self.findings for claim in finding.claims]
        missed = sum(claim["verdict"] != "reproduced" for claim in claims)
        seconds = {finding.name: round(finding.seconds, 2) for finding in self.findings}
        return {"reproduced": len(claims) - missed, "missed": missed, "claims": claims, "seconds": seconds}


def _judge(claim: Claim) -> dict[str, Any]:
    # Through JSON, NumPy's numbers become plain ones and NaN becomes None.
    measured = json.loads(
        json.dumps(claim.measured, default=lambda value: value.tolist()), parse_constant=lambda _: None
    )
    verdict = "reproduced" if measured is not None and claim.expected.holds(claim.measured) else "missed"
    return {"claim": claim.text, "expected": claim.expected.text, "measured": measured, "verdict": verdict}


def _carry_out(name: str, study: Study) -> Finding:
    finding, began = Finding(name, about(study)), time.perf_counter()
    try:
        for entry in study():
            if isinstance(entry, Claim):
                finding.claims.append(_judge(entry))
            else:
                finding.exhibits.append(entry)
        if not finding.claims:
            raise ValueError("the study made no claim")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        finding.claims.append(
            {"claim": "Runs to its end", "expected": "no error", "measured": cause, "verdict": "failed"}
        )
    finding.seconds = time.perf_counter() - began
    return finding


def reproduce(names: Sequence[str] | str = (), *, progress: bool | None = None) -> Reproduction:
    """Run the named studies, or all of them. One that fails counts as a miss, and the others still run."""
    known = studies()
    wanted = dict.fromkeys(name.lower().replace("_", "-") for name in ([names] if isinstance(names, str) else names))
    for name in wanted:
        if name not in known:
            raise InputError(f"{name}: there is no such study; {choices(name, known)}")
    findings = []
    with progress_bar(progress) as bar:
        for name in wanted or known:
            bar.expect(len(wanted or known), name)
            findings.append(_carry_out(name, known[name]))
            bar.advance(1)
    return Reproduction(findings)
