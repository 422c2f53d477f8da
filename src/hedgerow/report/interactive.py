"""A plot that answers to the mouse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hedgerow.report.blocks import Plot


@dataclass(frozen=True)
class Interactive(Plot):
    """`build` returns a Bokeh layout for pages. Where scripts cannot run, and in notebooks, `draw` stands in for it."""

    build: Callable[[], Any] = field(kw_only=True)
    help: str = ""
    """How to use it, which a still picture leaves out."""
