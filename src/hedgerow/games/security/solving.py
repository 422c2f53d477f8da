"""`solve` for security games: the commitment in compact form, and other concepts from the table of all patrols."""

from collections.abc import Sequence
from typing import Any

from hedgerow.equilibria.answer import TableAnswer, solve_table
from hedgerow.equilibria.concepts import Options, known_concepts
from hedgerow.errors import InputError
from hedgerow.games.security.coverage import safest_target, sample_patrols
from hedgerow.games.security.game import Security

_SAMPLE_DAYS = 7


def _commitment(game: Security) -> dict[str, Any]:
    best = game.commitment
    return {
        "value": best.value,
        "guaranteed": float(game.stakes.defender(best.coverage)[safest_target(game.stakes, best.coverage)]),
        "strategy": best.coverage.tolist(),
        "reply": best.target,
        "follower_value": best.attacker_value,
        "gap": best.gap,
        "leader": 0,
        "patrols": [patrol.tolist() for patrol in sample_patrols(best.coverage, _SAMPLE_DAYS)],
    }


def solve_security(
    game: Security, concepts: Sequence[str] | None = None, threads: int | None = None, **options: Any
) -> TableAnswer:
    """By default the defender's commitment alone. Its `strategy` is each target's coverage."""
    names = known_concepts(concepts or ["stackelberg"])
    if Options(**options).leader:
        raise InputError("leader: in a security game the defender, 0, leads; got 1")
    title = f"A security game with {len(game.names):,} targets"
    data = {"objective": "welfare", "skipped": {}, "partial": {}}
    answer = TableAnswer(title, ("defender", "attacker"), ((), game.names), data)
    if others := [name for name in names if name != "stackelberg"]:
        answer = solve_table(game, others, **options)
    if "stackelberg" in names:
        answer.data["stackelberg"] = _commitment(game)
    return answer
