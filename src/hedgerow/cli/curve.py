import hedgerow
from hedgerow.cli.options import DEFAULTS, Threaded, Words, listed


def curve(
    scenario: str,
    /,
    *,
    turnover: Words = None,
    learner: Words = None,
    common: Threaded = DEFAULTS,
) -> None:
    """Set measured efficiency beside its certified and advance bounds, as turnover rises.

    Parameters
    ----------
    scenario
        A scenario file, a game file, a network's folder or a bundled example.
    turnover
        Rates such as `0.001,0.01,0.1`. By default those under the scenario's `[sweep]`.
    learner
        Names such as `hedge,default,tuned`, where `tuned` is the learner of the advance bound.
    """
    with common.guarding(scenario):
        answer = hedgerow.turnover_curve(
            scenario, listed(turnover), listed(learner), common.changes, threads=common.threads, progress=True
        )
    common.deliver(answer)
