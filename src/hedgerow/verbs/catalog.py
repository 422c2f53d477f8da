"""All that a scenario can name: learners, games, measures and the bundled examples."""

import inspect
import tomllib
from pathlib import Path
from typing import Any

from hedgerow.core.claims import studies
from hedgerow.games import Game
from hedgerow.learners import Learner
from hedgerow.measures import Measure
from hedgerow.stability import Certificate  # noqa: F401 - registers the measure

FAMILIES: dict[str, Any] = {"learners": Learner, "games": Game, "measures": Measure}


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "examples").glob("*.toml"))}


def about(member: Any) -> str:
    return " ".join((inspect.getdoc(member) or "").split("\n\n")[0].split())


def _entry(member: Any) -> dict[str, Any]:
    entry = {"name": member.name, "about": about(member), "settings": list(member.model_fields)}
    return entry | {"feedback": list(member.feedback)} if issubclass(member, Learner) else entry


class Catalog:
    view = "listing"

    def summary(self) -> dict[str, Any]:
        listing = {
            key: [_entry(member) for _, member in sorted(family.registry.items())] for key, family in FAMILIES.items()
        }
        titles = {name: tomllib.loads(path.read_text(encoding="utf-8"))["title"] for name, path in examples().items()}
        listing["examples"] = [{"name": name, "about": title} for name, title in titles.items()]
        return listing | {"studies": [{"name": name, "about": about(study)} for name, study in studies().items()]}
