from pathlib import Path

import hedgerow
from hedgerow.cli.options import Changes, Json, Threads, assignments, check_flows, check_outputs, present


def run(
    scenario: str,
    /,
    *,
    changes: Changes = None,
    out: Path | None = None,
    report: Path | None = None,
    flows: Path | None = None,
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
    flows
        On roads, write mean link flows and costs to this .csv or .tntp file.
    """
    check_outputs(scenario, out, report, flows)
    from hedgerow.experiments.loading import load_scenario

    loaded = load_scenario(scenario, assignments(changes))
    check_flows(flows, loaded.game)
    result = hedgerow.run(loaded, threads=threads, progress=True)
    if out:
        result.save(out)
    if report:
        result.report(report)
    if flows:
        result.write_flows(flows)
    present(result, as_json)
