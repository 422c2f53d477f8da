"""The view of a run's result."""

import functools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow.report import run_plots
from hedgerow.report.blocks import Block, Plot, Table, counted, number, with_error

if TYPE_CHECKING:
    from hedgerow.core.result import Result

_REGRETS = {
    "external": "against the best fixed action of each lifetime",
    "adaptive": "in each lifetime's worst stretch of rounds",
    "audited": "against the best of all routes, on a sample of lifetimes",
    "swap": "against the best rule for replacing each action by another",
    "shifting": "against the best sequence of actions with few switches",
    "approximate": "against the best fixed action, less a margin",
    "approximate-adaptive": "in each lifetime's worst stretch, less a margin",
}
_MOST_PLAYERS, _MOST_ACTIONS = 12, 5


def heading(result: "Result") -> str:
    scenario, summary = result.scenario, result.summary()
    return scenario["title"] or f"{counted(summary['size'], 'learner')} in a {scenario['game']['kind']} game"


def _outcome(result: "Result") -> Table:
    summary = result.summary()
    errors, is_cost = summary.get("standard_error"), summary["objective"] == "cost"
    figure = functools.partial(with_error, summary)
    rows = [(f"Learners' {summary['objective']}", figure("value"), "total over all players, per round")]
    if summary["optimum"] is not None:
        exact = summary["optimum_is"] == "exact"
        meaning = "the best that a planner could do" if exact else "a bound: no planner could do better"
        if "optimum_sampled_rounds" in summary:
            meaning += f"; taken on {counted(summary['optimum_sampled_rounds'], 'round')} of each run"
        rows.append(("Optimum", figure("optimum"), meaning))
    rows += result.kind.outcome_rows(result)
    if summary["optimum"] is not None:
        reached, best = summary.get("compared", ("value", "optimum"))
        names = [summary["objective"] if key == "value" else key.replace("_", " ") for key in (reached, best)]
        if summary["ratio"] is None:
            shortfall = abs(summary[reached] - summary[best])
            rows.append(("Shortfall", number(shortfall), "a ratio needs both figures to be positive"))
        else:
            rows.append(
                ("Ratio", figure("ratio"), f"{' / '.join(names[:: 1 if is_cost else -1])}; 1 is fully efficient")
            )
    if "rounds_played" in summary:
        rows.append(
            ("Rounds played", figure("rounds_played"), f"{summary['stable']:.0%} of runs ended because play was stable")
        )
    if summary["replacements"]:
        rows.append(("Replacements", figure("replacements"), "players who left and were replaced"))
    scope = f"{counted(summary['size'], 'player')}, {summary['feedback']} feedback, seed {summary['seed']}. "
    scope += f"Means over rounds {summary['warmup'] + 1:,} to {summary['rounds']:,}"
    scope += f" and {summary['runs']:,} runs, with standard errors." if errors else "."
    return Table("Outcome", rows, note=scope)


def _regret(summary: dict[str, Any]) -> Table:
    errors = summary.get("standard_error", {}).get("regret", {})
    rows = [
        (name.capitalize(), number(value, errors.get(name)), _REGRETS.get(name, ""))
        for name, value in summary["regret"].items()
    ]
    return Table("Regret", rows, note="What a player could have gained, per round. Near zero, players have learned.")


def _players(result: "Result") -> Table:
    summary = result.summary()
    sign, rows = -1 if summary["objective"] == "cost" else 1, []
    for seat, player in enumerate(summary["players"][:_MOST_PLAYERS]):
        name, actions = run_plots.names_of(result, seat)
        strategy = np.array(player["average_strategy"])
        favourites = [
            action for action in np.argsort(-strategy, kind="stable")[:_MOST_ACTIONS] if strategy[action] >= 5e-3
        ]
        played = ", ".join(f"{actions[action]}: {strategy[action]:.0%}" for action in favourites) or "spread thinly"
        rows.append(
            (name, player["learner"], number(sign * player["payoff"]), number(player["regret"].get("external")), played)
        )
    hidden = len(summary["players"]) - len(rows)
    header = ("Player", "Learner", "Cost" if sign < 0 else "Payoff", "Regret", "Played most")
    return Table("Players", rows, header, f"And {hidden} more." if hidden else "")


def blocks(result: "Result") -> Iterator[Block]:
    summary = result.summary()
    yield _outcome(result)
    yield Plot(
        f"{summary['objective'].capitalize()} over time",
        functools.partial(run_plots.draw_value, result),
        run_plots.value_note(result),
    )
    for measure in result.measures:
        yield from measure.report_blocks(result)
    yield from result.kind.report_blocks(result)
    if summary["regret"]:
        yield _regret(summary)
    if "players" in summary:
        if summary["players"][0]["regret"]:
            yield Plot("Regret by player", functools.partial(run_plots.draw_regret, result), height=2.6)
        yield _players(result)
        rows = -(-min(summary["size"], run_plots.MOST_PANELS) // 2)
        yield Plot("Strategies over time", functools.partial(run_plots.draw_strategies, result), height=2.3 * rows)


def appendix(result: "Result") -> str:
    """The settings, with files by name alone: a page is for sharing, and folders can be private."""

    def shorten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shorten(entry) for key, entry in value.items()}
        if isinstance(value, list):
            return [shorten(entry) for entry in value[:20]] + ["..."] * (len(value) > 20)
        return re.sub(r"^(/|[A-Za-z]:\\).*[/\\]", "", value) if isinstance(value, str) else value

    facts = {key: shorten(json.loads(result.data.attrs[key])) for key in ("scenario", "versions")}
    return json.dumps(facts, indent=1, ensure_ascii=False)
