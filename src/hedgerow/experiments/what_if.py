"""What a change of auction rules would do once bidders have learned them, under several assumptions about bidders."""

import copy
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.experiments.inferring import infer
from hedgerow.experiments.loading import Source, load_scenario, read_source
from hedgerow.games.auctions.position import PositionAuction, ProcurementAuction, SingleItemAuction
from hedgerow.games.auctions.pricing import ClickRates, Rule
from hedgerow.inference.answer import Estimates
from hedgerow.inference.calibration import calibrated, values_of
from hedgerow.inference.market import fit_market, money_unit, working_values
from hedgerow.inference.omissions import accept_omissions, caveats
from hedgerow.inference.replay import replay
from hedgerow.learners import Learner
from hedgerow.numerics.arrays import Floats
from hedgerow.report.progress import progress_bar
from hedgerow.settings import Count, NonNegative, Probability, Settings, under
from hedgerow.simulation.blueprint import Blueprint
from hedgerow.simulation.result import Result
from hedgerow.simulation.playing import run_scenario
from hedgerow.simulation.scenario import Scenario, describe
from hedgerow.simulation.summary import measured_mean
from hedgerow.viewed import Viewed

USUAL_LEARNERS = ("default", "hedge", "regret-matching", "exp3")
USUAL_TURNOVER = (0.0, 0.001)
FITS_WITHIN = {"revenue": 0.05, "welfare": 0.05, "mean_bid": 0.1}
"""How near the log a simulation under the present rules must come to be said to reproduce it."""
_FEWEST_RUNS = 8
_MOST_TURNS_LOGGED = 5 * 10**6
_OUTCOMES = ("revenue", "welfare")


def _several(given: Any) -> Any:
    return [] if given is None else list(given) if isinstance(given, list | tuple | np.ndarray) else [given]


_Several = BeforeValidator(_several)


class _Question(Settings):
    rule: Annotated[list[Rule], _Several]
    reserve: Annotated[list[NonNegative], _Several]
    click_rates: ClickRates | None
    learners: Annotated[list[Annotated[Learner, BeforeValidator(Learner.read)]], _Several]
    turnover: Annotated[list[Probability], _Several]
    newcomers: Annotated[list[Literal["fresh", "copy"]], _Several]
    threads: Count | None

    def proposals(self) -> list[dict[str, Any]]:
        options = {
            "rule": self.rule,
            "reserve": self.reserve,
            "click_rates": [self.click_rates][: self.click_rates is not None],
        }
        given = {key: list(entries) for key, entries in options.items() if entries}  # type: ignore[call-overload]
        if not given:
            raise InputError("there is nothing to compare; propose a rule, a reserve or click rates, as in --rule gfp")
        return [dict(zip(given, entries, strict=True)) for entries in itertools.product(*given.values())]


class _Case(NamedTuple):
    """One assumption about the bidders."""

    label: dict[str, Any]
    scenario: Scenario

    def under(self, proposals: Sequence[Mapping[str, Any]]) -> list[Scenario]:
        """The present rules, and then each proposal."""
        return [
            self.scenario,
            *(self.scenario.with_settings(game=self.scenario.game.after(each)) for each in proposals),
        ]


@dataclass(repr=False)
class Forecast(Viewed):
    """Revenue and welfare under each proposal, against the present rules."""

    facts: dict[str, Any]
    view = "what_if"

    def summary(self) -> dict[str, Any]:
        """Plain data: what `--json` prints."""
        return copy.deepcopy(self.facts)


def _learner_label(learner: Learner) -> str:
    settings = [f"{key}={describe(getattr(learner, key))}" for key in sorted(learner.model_fields_set)]
    return " ".join([learner.name, *settings])


def _cases(base: Scenario, question: _Question) -> list[_Case]:
    """What the scenario itself says of its players stands, unless the question names others."""
    if question.learners or "players" not in base.model_fields_set:
        casts = [
            (
                _learner_label(learner),
                {"players": [learner], "feedback": "bandit" if "bandit" in learner.feedback[:1] else "full"},
            )
            for learner in question.learners or map(Learner.read, USUAL_LEARNERS)
        ]
    else:
        casts = [(", ".join(dict.fromkeys(_learner_label(group.learner) for group in base.players)), {})]
    turnovers = question.turnover or sorted({*USUAL_TURNOVER, base.population.turnover})
    starts, cases = question.newcomers or ["fresh", "copy"], []
    for (name, cast), turnover in itertools.product(casts, turnovers):
        for start in starts if turnover else [None]:
            population = base.population.with_settings(turnover=turnover, newcomers_start=start or "fresh")
            label = {"learner": name, "turnover": turnover, "newcomers": start}
            cases.append(_Case(label, base.with_settings(population=population, **cast)))
    return cases


def _corrected(cases: list[_Case], base: Scenario, estimates: Estimates) -> list[_Case]:
    """Each learner gets the values at which it would have left the log, under the log's own turnover."""
    games: dict[str, Any] = {}
    for label, scenario in cases:
        if label["learner"] not in games:
            as_logged = scenario.with_settings(population=base.population)
            games[label["learner"]] = calibrated(as_logged, estimates.log.terms, estimates.facts["auctions"])
    return [_Case(label, scenario.with_settings(game=games[label["learner"]])) for label, scenario in cases]


def _obstacle_to_calibration(base: Scenario, estimates: Estimates) -> str | None:
    game: Any = base.game
    fitted = load_scenario(fit_market(estimates)).game
    for key in ("values", *game.changeable):
        if describe(getattr(game, key)) != describe(getattr(fitted, key, None)):
            return f"the scenario and a fresh fit to the log differ in {key}"
    if game.seats * min(base.rounds, estimates.facts["auctions"]) > _MOST_TURNS_LOGGED:
        return f"that needs simulated logs of over {_MOST_TURNS_LOGGED:,} rounds times bidders"
    return None


def _by_run(result: Result) -> dict[str, Floats]:
    data = result.data
    counts = data["bid_count"].values
    mean_bid = (counts * data["bid_mean"].values).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    return {"revenue": measured_mean(data, "revenue"), "welfare": measured_mean(data, "value"), "mean_bid": mean_bid}


def _error(by_run: Floats) -> float:
    return float(by_run.std(ddof=1) / np.sqrt(len(by_run)))


def _change(new: float, old: float) -> float | None:
    return float(new / old - 1) if old > 0 else None


def _compared(new: Mapping[str, Floats], old: Mapping[str, Floats]) -> dict[str, Any]:
    """Both sides of a run share its values, scores and arrivals, so the error of a change is taken on the pairs."""
    figures, errors = dict[str, Any](), dict[str, Any]()
    for name in _OUTCOMES:
        change, key = _change(new[name].mean(), old[name].mean()), f"{name}_change"
        figures[name], errors[name] = float(new[name].mean()), _error(new[name])
        figures[key] = change
        errors[key] = None if change is None else _error((new[name] - (1 + change) * old[name]) / old[name].mean())
    return figures | {"standard_error": errors}


def _checked(runs: Mapping[str, Floats], logged: Mapping[str, float] | None) -> dict[str, Any]:
    figures: dict[str, Any] = {name: float(by_run.mean()) for name, by_run in runs.items()}
    gaps: Any = logged and {name: _change(figures[name], logged[name]) for name in runs}
    fits = gaps and all(gaps[name] is not None and abs(gaps[name]) <= most for name, most in FITS_WITHIN.items())
    return figures | {
        "standard_error": {name: _error(by_run) for name, by_run in runs.items()},
        "gap": gaps,
        "fits": fits,
    }


def _ranges(forecasts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    found = {
        key: [each[key] for each in forecasts if each[key] is not None] for key in ("revenue_change", "welfare_change")
    }
    return {key: {"low": min(changes), "high": max(changes)} if changes else None for key, changes in found.items()}


def _open(market: Source | Estimates, changes: Iterable[tuple[str, Any]]) -> tuple[Scenario, Estimates | None]:
    if isinstance(market, Estimates):
        return load_scenario(fit_market(market), changes), market
    if isinstance(market, str | os.PathLike) and Path(market).suffix.lower() in (".csv", ".parquet"):
        raise InputError(
            f"{market}: what-if takes the market fitted to a log, not the log. Write it with "
            "`hedgerow infer --scenario market.toml`, or in Python pass the answer of `infer`"
        )
    scenario = load_scenario(market, changes)
    if not isinstance(scenario.game, PositionAuction | SingleItemAuction | ProcurementAuction):
        raise InputError(
            f"game: what-if takes a position, single-item or procurement auction; got {scenario.game.name}"
        )
    if not scenario.log:
        return scenario, None
    options: dict[str, Any] = scenario.log | {"bootstrap": 0, "windows": 1}
    with under("log"):
        if not isinstance(options.get("file"), str) or "rule" not in options:
            raise InputError("needs the log's file and rule, as `hedgerow infer --scenario` writes them")
        return scenario, infer(read_source(market)[1] / options.pop("file"), **options)


def what_if(
    market: Source | Estimates,
    *,
    rule: str | Sequence[str] | None = None,
    reserve: float | Sequence[float] | None = None,
    click_rates: Sequence[float] | None = None,
    learners: Any = None,
    turnover: float | Sequence[float] | None = None,
    newcomers: str | Sequence[str] | None = None,
    calibrate: bool = True,
    simplify: bool = False,
    changes: Mapping[str, Any] | Iterable[tuple[str, Any]] = (),
    threads: int | None = None,
    progress: bool | None = None,
) -> Forecast:
    """Forecast revenue and welfare under another `rule`, `reserve` or `click_rates`; lists give several proposals.

    `market` is the answer of `infer`, or an auction's scenario. Each proposal and the present rules are simulated for
    every combination of `learners`, `turnover` and `newcomers` ("fresh" or "copy"). `changes` sets the scenario's
    dotted keys, such as `rounds` and `runs`. With `calibrate`, fitted values are first corrected for the bias that
    each learner would have left in them. A log with contexts, limits on bids or tight budgets is refused, since the
    fitted market has none; `simplify` forecasts for that simpler market.
    """
    assumed = {"learners": learners, "turnover": turnover, "newcomers": newcomers}
    question = _Question(rule=rule, reserve=reserve, click_rates=click_rates, threads=threads, **assumed)
    proposals = question.proposals()
    base, estimates = _open(market, changes.items() if isinstance(changes, Mapping) else changes)
    if any(game is not None for _, game in base.changes):
        raise InputError("events: they would change the rules that are being compared; leave them out")
    base = base.with_settings(runs=base.runs if base.runs > 1 else _FEWEST_RUNS, measure=[])
    game: Any = base.game
    left_out = accept_omissions(estimates, game, simplify) if estimates else []
    cases = _cases(base, question)
    for case in cases:
        for scenario in case.under(proposals):
            Blueprint(scenario)
    notes = [*estimates.facts["notes"], *caveats(estimates)] if estimates else []
    if calibrate and estimates and (obstacle := _obstacle_to_calibration(base, estimates)):
        calibrate, notes = False, [*notes, f"The values are not corrected for each learner's bias, since {obstacle}."]
    calibrate = calibrate and estimates is not None
    with progress_bar(progress) as bar:
        bar.expect(len(cases) * (1 + len(proposals)) * base.rounds * base.runs)
        cases = _corrected(cases, base, estimates) if calibrate and estimates else cases
        played = [
            [_by_run(run_scenario(each, question.threads, bar.advance)) for each in case.under(proposals)]
            for case in cases
        ]
    logged, *frozen = _replays(estimates, base, [{}, *proposals])
    baselines = [case.label | _checked(row[0], logged) for case, row in zip(cases, played, strict=True)]
    if calibrate:
        for case, baseline in zip(cases, baselines, strict=True):
            baseline["value_correction"] = _change(values_of(case.scenario.game).sum(), values_of(game).sum())
    answers = []
    for number, (proposal, replayed) in enumerate(zip(proposals, frozen, strict=True), 1):
        forecasts = [
            case.label | {"fits": baseline["fits"]} | _compared(row[number], row[0])
            for case, baseline, row in zip(cases, baselines, played, strict=True)
        ]
        if logged and replayed:
            replayed = {name: replayed[name] for name in _OUTCOMES}
            replayed |= {f"{name}_change": _change(replayed[name], logged[name]) for name in _OUTCOMES}
        fitting = _ranges([forecast for forecast in forecasts if forecast["fits"]])
        answers.append({"change": describe(proposal), **_ranges(forecasts), "fitting": fitting})
        answers[-1] |= {"frozen": replayed, "forecasts": forecasts}
    if logged:
        notes.append("The standard errors take the fitted values as exact.")
    if logged and not any(baseline["fits"] for baseline in baselines):
        notes.append("No simulation reproduces the log under its own rules, so these forecasts are weak evidence.")
    scope = {key: getattr(base, key) for key in ("title", "rounds", "warmup", "runs", "seed")}
    present = {"kind": game.name, "rule": game.rule, "reserve": game.reserve, "fits_within": FITS_WITHIN}
    present |= {"calibrated": calibrate, "left_out": left_out}
    return Forecast({"proposals": answers, "log": logged, "baselines": baselines, "notes": notes} | present | scope)


def _replays(estimates: Estimates | None, base: Scenario, proposals: Sequence[Mapping[str, Any]]) -> list[Any]:
    """The frozen bids under each proposal, leaving out the same share of the log as the warm-up is of a run."""
    if estimates is None:
        return [None] * len(proposals)
    log, values, game = estimates.log, working_values(estimates), base.game
    if isinstance(game, ProcurementAuction):
        values = game.mirror / money_unit(log) - values
    first = len(log.book.entered) * base.warmup // base.rounds
    return [replay(log, values, first, **proposal) for proposal in proposals]
