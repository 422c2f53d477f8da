"""A forecast by simulated learners in a scenario, under several assumptions about them."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from hedgerow.core.scenario import Scenario, describe
from hedgerow.core.summary import measured_mean
from hedgerow.engine.playing import run_scenario
from hedgerow.engine.spec import RunSpec
from hedgerow.errors import InputError
from hedgerow.games.auctions.inference.agreement import FITS_WITHIN, change, gaps, is_closer, misfit, why_none_fits
from hedgerow.games.auctions.inference.answer import Estimates
from hedgerow.games.auctions.inference.calibration import calibrated, moved_alike, values_of
from hedgerow.games.auctions.inference.market import money_unit, row_values, share_with_bids
from hedgerow.games.auctions.inference.replay import replay
from hedgerow.games.auctions.position import ProcurementAuction
from hedgerow.games.auctions.pricing import ClickRates, Rule
from hedgerow.learners import Learner
from hedgerow.numerics.arrays import Floats
from hedgerow.report.progress import Bar
from hedgerow.settings import Count, NonNegative, Probability, Settings

USUAL_LEARNERS = ("default", "hedge", "regret-matching", "exp3")
USUAL_TURNOVER = (0.0, 0.001)
_MOST_TURNS_LOGGED = 5 * 10**6
_OUTCOMES = ("revenue", "welfare")
_CHANGES = ("revenue_change", "welfare_change")
_Play = Callable[[Scenario], dict[str, Floats]]


def _several(given: Any) -> Any:
    return [] if given is None else list(given) if isinstance(given, list | tuple | np.ndarray) else [given]


_Several = BeforeValidator(_several)


class Question(Settings):
    rule: Annotated[list[Rule], _Several]
    reserve: Annotated[list[NonNegative], _Several]
    click_rates: ClickRates | None
    learners: Annotated[list[Annotated[Learner, BeforeValidator(Learner.read)]], _Several]
    turnover: Annotated[list[Probability], _Several]
    newcomers: Annotated[list[Literal["fresh", "copy"]], _Several]
    threads: Count | None

    @property
    def names_learners(self) -> bool:
        return bool(self.learners or self.newcomers or any(self.turnover))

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

    def under(self, proposal: Mapping[str, Any]) -> Scenario:
        return self.scenario.with_settings(game=self.scenario.game.after(proposal))


def _learner_label(learner: Learner) -> str:
    settings = [f"{key}={describe(getattr(learner, key))}" for key in sorted(learner.model_fields_set)]
    return " ".join([learner.name, *settings])


def _cases(base: Scenario, question: Question) -> list[_Case]:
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
            label = {"bidding": "learning", "headroom": None, "learner": name, "turnover": turnover, "newcomers": start}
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


def _obstacle_to_calibration(base: Scenario, estimates: Estimates, is_edited: bool) -> str | None:
    game: Any = base.game
    if is_edited:
        return "the scenario differs from a fresh fit to the log"
    if estimates.facts["values"] == "varying" or game.queries is not None:
        return "that needs one value for each bidder, and bidders who meet by chance"
    if game.seats * min(base.rounds, estimates.facts["auctions"]) > _MOST_TURNS_LOGGED:
        return f"that needs simulated logs of over {_MOST_TURNS_LOGGED:,} rounds times bidders"
    return None


def _played(scenario: Scenario, threads: int | None, bar: Bar, as_logged: bool) -> dict[str, Floats]:
    """Outcomes by run. `as_logged` counts only auctions with a bid, as a log does."""
    game: Any = scenario.game
    data = run_scenario(scenario, threads, bar.advance).data
    counts = data["bid_count"].values
    mean_bid = (counts * data["bid_mean"].values).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    share = share_with_bids(game.participation, game.seats) if as_logged and game.participation is not None else 1.0
    revenue, welfare = (measured_mean(data, name) / (share or 1.0) for name in ("revenue", "value"))
    return {"revenue": revenue, "welfare": welfare, "mean_bid": mean_bid}


def _error(by_run: Floats) -> float:
    return float(by_run.std(ddof=1) / np.sqrt(len(by_run)))


def _compared(new: Mapping[str, Floats] | None, old: Mapping[str, Floats] | None) -> dict[str, Any]:
    """Both sides of a run share its values, scores and arrivals, so the error of a change is taken on the pairs."""
    figures, errors = (dict[str, Any].fromkeys(_OUTCOMES + _CHANGES) for _ in range(2))
    if new and old:
        for name, key in zip(_OUTCOMES, _CHANGES, strict=True):
            figures[name], errors[name] = float(new[name].mean()), _error(new[name])
            figures[key] = rise = change(new[name].mean(), old[name].mean())
            errors[key] = None if rise is None else _error((new[name] - (1 + rise) * old[name]) / old[name].mean())
    return figures | {"standard_error": errors}


def _baseline(runs: Mapping[str, Floats] | None, logged: Mapping[str, float] | None) -> dict[str, Any]:
    """There are no runs of a market that is known not to be the log's."""
    gap = gaps(runs, logged) if runs and logged else None
    return {name: float(runs[name].mean()) if runs else None for name in FITS_WITHIN} | {
        "standard_error": {name: _error(runs[name]) if runs else None for name in FITS_WITHIN},
        "gap": gap,
        "fits": False if runs is None else gap and misfit(gap) <= 1,
        "value_correction": None,
    }


class _Trial(NamedTuple):
    """An assumption played under the present rules."""

    case: _Case
    runs: dict[str, Floats] | None
    baseline: dict[str, Any]


def _best_fitting(trials: list[_Trial], base: Scenario, estimates: Estimates, play: _Play) -> Iterator[_Trial]:
    """Each assumption with corrected values, if those come closer to the log."""
    values = row_values(estimates)
    for plain, case in zip(trials, _corrected([trial.case for trial in trials], base, estimates), strict=True):
        runs, game = play(case.scenario), case.scenario.game
        baseline = _baseline(runs, _replayed(estimates, base, moved_alike(values, base.game, game)))
        if is_closer(baseline["gap"], plain.baseline["gap"]):
            shift = change(values_of(game).sum(), values_of(base.game).sum())
            yield _Trial(case, runs, baseline | {"value_correction": shift})
        else:
            yield plain._replace(baseline=plain.baseline | {"value_correction": 0.0})


def _range(changes: Sequence[float | None]) -> dict[str, float] | None:
    known = [each for each in changes if each is not None]
    return {"estimate": float(np.median(known)), "low": min(known), "high": max(known)} if known else None


def _headline(forecasts: Sequence[Mapping[str, Any]], reason: str | None) -> dict[str, Any]:
    """Over the assumptions that fit the log, or over all if there is no log."""
    counted = [forecast for forecast in forecasts if forecast["fits"] is not False]
    ranges = {key: _range([forecast[key] for forecast in counted]) for key in _CHANGES}
    return ranges | {"reason": reason, "basis": "learners"}


def _frozen(replayed: Mapping[str, float], logged: Mapping[str, float]) -> dict[str, Any]:
    figures = dict[str, Any].fromkeys(_OUTCOMES + _CHANGES)
    for name in _OUTCOMES:
        figures |= {name: replayed[name], f"{name}_change": change(replayed[name], logged[name])}
    return figures


def relearn(
    base: Scenario,
    estimates: Estimates | None,
    question: Question,
    bar: Bar,
    reason: str | None,
    calibrate: bool,
    is_edited: bool,
    regardless: bool,
) -> dict[str, Any]:
    """With a `reason`, nothing is played. `regardless` plays the proposals even if no assumption fits the log."""
    cases, proposals, notes = _cases(base, question), question.proposals(), []
    for case, proposal in itertools.product(cases, [{}, *proposals]):
        RunSpec(case.under(proposal))
    calibrate = calibrate and estimates is not None and not reason
    if calibrate and estimates and (obstacle := _obstacle_to_calibration(base, estimates, is_edited)):
        calibrate, notes = False, [f"The values are not corrected for each learner's bias, since {obstacle}."]
    values = row_values(estimates) if estimates else np.empty(0)
    replays: list[Any] = [estimates and _replayed(estimates, base, values, **each) for each in [{}, *proposals]]
    logged, *frozen = replays
    bar.expect(len(cases) * (1 + calibrate + len(proposals)) * base.rounds * base.runs, done=0)
    play = functools.partial(_played, threads=question.threads, bar=bar, as_logged=bool(logged))
    played = [None if reason else play(case.scenario) for case in cases]
    trials = [_Trial(case, runs, _baseline(runs, logged)) for case, runs in zip(cases, played, strict=True)]
    trials = list(_best_fitting(trials, base, estimates, play)) if calibrate and estimates else trials
    baselines = [trial.case.label | trial.baseline for trial in trials]
    if not reason and all(baseline["fits"] is False for baseline in baselines):
        reason = why_none_fits(baselines)
    answers = []
    for proposal, replayed in zip(proposals, frozen, strict=True):
        forecasts = []
        for case, old, baseline in trials:
            new = play(case.under(proposal)) if regardless or not reason else None
            forecasts.append(case.label | {"fits": baseline["fits"]} | _compared(new, old))
        frozen_bids = replayed and _frozen(replayed, logged)
        answers.append(_headline(forecasts, reason) | {"frozen": frozen_bids, "forecasts": forecasts})
    notes += ["The standard errors take the fitted values as exact."] * bool(logged and not reason)
    return {"proposals": answers, "log": logged, "baselines": baselines, "notes": notes, "calibrated": calibrate}


def _replayed(estimates: Estimates, base: Scenario, values: Floats, **proposal: Any) -> Any:
    """The frozen bids at these values, leaving out the same share of the log as the warm-up is of a run."""
    log, game = estimates.log, base.game
    worth = game.mirror - values if isinstance(game, ProcurementAuction) else values
    return replay(log, worth / money_unit(log), len(log.book.entered) * base.warmup // base.rounds, **proposal)
