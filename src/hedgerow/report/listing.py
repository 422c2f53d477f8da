"""The view of `hedgerow list`."""

from collections.abc import Iterator
from typing import Any

from hedgerow.report.blocks import Block, Table


def title(catalog: Any) -> str:
    return "What scenarios and commands can name"


def _about(entry: dict[str, Any]) -> str:
    lists = (f" {key.capitalize()}: {', '.join(entry[key])}." for key in ("settings", "feedback") if entry.get(key))
    return entry["about"] + "".join(lists)


def blocks(catalog: Any) -> Iterator[Block]:
    for family, entries in catalog.summary().items():
        yield Table(family.capitalize(), [(entry["name"], _about(entry)) for entry in entries])
