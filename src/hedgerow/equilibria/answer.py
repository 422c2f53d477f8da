"""`solve` for any game that can be written as a table of payoffs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hedgerow.equilibria import report as view
from hedgerow.equilibria.concepts import solve_concepts
from hedgerow.report.answer import Answer

if TYPE_CHECKING:
    from hedgerow.core.game import Game


@dataclass(frozen=True, repr=False)
class TableAnswer(Answer):
    heading, blocks = view.heading, view.blocks

    title: str
    players: Sequence[str]
    actions: Sequence[Sequence[str]]
    data: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """Plain data: what `--json` prints."""
        return self.data


def solve_table(
    game: "Game", concepts: Sequence[str] | None = None, threads: int | None = None, **options: Any
) -> TableAnswer:
    table = game.table()
    title = table.title or f"A {' x '.join(map(str, table.payoffs.shape[1:]))} {game.name} game"
    return TableAnswer(title, table.players, table.actions, solve_concepts(table, game.objective, concepts, **options))
