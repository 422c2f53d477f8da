"""The pieces from which both the terminal summary and the HTML page are built. All text in them is plain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """Rows of text, shown in the terminal and on pages."""

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    note: str = ""


@dataclass(frozen=True)
class Plot:
    """Shown on pages only. `draw` gets an empty Matplotlib figure."""

    title: str
    draw: Callable[[Any], None]
    note: str = ""
    height: float = 3.4


Block = Table | Plot
Row = tuple[str, str, str]
"""A name, a figure and what it means."""


def number(value: float | None, error: float | None = None) -> str:
    """A figure for people, with its standard error if it has one."""
    if value is None:
        return "none"
    text = f"{value:,.0f}" if 1e5 <= abs(value) < 1e13 else f"{value + 0.0:,.5g}"
    return f"{text} ± {number(float(f'{error:.2g}'))}" if error else text


def with_error(summary: Mapping[str, Any], key: str) -> str:
    """A figure of a run's summary."""
    return number(summary[key], summary.get("standard_error", {}).get(key))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mixture(strategy: Any, names: Sequence[str], most: int = 5) -> str:
    """A mixed strategy's likeliest actions."""
    shown = [at for at in sorted(range(len(names)), key=lambda at: -strategy[at])[:most] if strategy[at] >= 5e-4]
    return ", ".join(f"{names[at]}: {strategy[at]:.1%}" for at in shown) or "spread thinly"
