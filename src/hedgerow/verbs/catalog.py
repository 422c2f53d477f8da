"""All that a scenario can name: learners, games, measures and the bundled examples."""

import inspect
import tomllib
from collections.abc import Iterator
from typing import Any

from hedgerow.core.claims import studies
from hedgerow.core.game import Game
from hedgerow.core.registry import examples
from hedgerow.learners import Learner
from hedgerow.measures import Measure
from hedgerow.report.answer import Answer
from hedgerow.report.blocks import Block, Table

FAMILIES: dict[str, Any] = {"learners": Learner, "games": Game, "measures": Measure}


def about(member: Any) -> str:
    return " ".join((inspect.getdoc(member) or "").split("\n\n")[0].split())


def _entry(member: Any) -> dict[str, Any]:
    entry = {"name": member.name, "about": about(member), "settings": list(member.model_fields)}
    return entry | {"feedback": list(member.feedback)} if issubclass(member, Learner) else entry


def _about(entry: dict[str, Any]) -> str:
    lists = (f" {key.capitalize()}: {', '.join(entry[key])}." for key in ("settings", "feedback") if entry.get(key))
    return entry["about"] + "".join(lists)


class Catalog(Answer):
    def heading(self) -> str:
        return "What scenarios and commands can name"

    def blocks(self) -> Iterator[Block]:
        for family, entries in self.summary().items():
            yield Table(family.capitalize(), [(entry["name"], _about(entry)) for entry in entries])

    def summary(self) -> dict[str, Any]:
        listing = {
            key: [_entry(member) for _, member in sorted(family.by_name().items())] for key, family in FAMILIES.items()
        }
        titles = {name: tomllib.loads(path.read_text(encoding="utf-8"))["title"] for name, path in examples().items()}
        listing["examples"] = [{"name": name, "about": title} for name, title in titles.items()]
        return listing | {"studies": [{"name": name, "about": about(study)} for name, study in studies().items()]}
