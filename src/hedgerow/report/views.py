"""Finds how to show an answer: its `view` names a module here with `title(answer)` and `blocks(answer)`."""

import importlib
from typing import Any


def view_of(answer: Any) -> Any:
    return importlib.import_module(f"hedgerow.report.{answer.view}")
