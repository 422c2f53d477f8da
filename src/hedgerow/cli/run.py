from pathlib import Path

import hedgerow
from hedgerow.cli.options import Changes, Json, Threads, assignments, check_outputs, present


def run(
    scenario: str,
    /,
    *,
    changes: Changes = None,
    out: Path | None = None,
    report: Path | None = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Let learners play, and set the outcome beside the optimum.

    Parameters
    ----------
    scenario
        A scenario file, a game file, a network's folder or a bundled example.
    out
        Save the result to this netCDF file.
    report
        Write a self-contained HTML report to this file.
    """
    check_outputs(scenario, out, report)
    result = hedgerow.run(scenario, assignments(changes), threads=threads, progress=True)
    if out:
        result.save(out)
    if report:
        result.report(report)
    present(result, as_json)
