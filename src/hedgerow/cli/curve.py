import hedgerow
from hedgerow.cli.options import DEFAULTS, Threaded, Words, listed
from hedgerow.errors import InputError


def curve(
    scenario: str,
    /,
    *,
    turnover: Words = None,
    learner: Words = None,
    players: Words = None,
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
    players
        Sizes such as `100,10000,1000000`, to show the largest guaranteed turnover at each in place of the curve.
    """
    if players and (turnover or learner):
        raise InputError("--players finds the turnover for tuned learners; leave out --turnover and --learner")
    verb = hedgerow.turnover_limit if players else hedgerow.turnover_curve
    lists = (listed(players), None) if players else (listed(turnover), listed(learner))
    with common.guarding(scenario):
        answer = verb(scenario, lists[0], lists[1], common.changes, threads=common.threads, progress=True)
    common.deliver(answer)
