"""Finds how to show an answer: its `view` names a module here with `title(answer)` and `blocks(answer)`."""

import importlib
from pathlib import Path
from typing import Any


def view_of(answer: Any) -> Any:
    return importlib.import_module(f"hedgerow.report.{answer.view}")


class Viewed:
    """An answer that writes its own report and shows itself in a notebook."""

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML page."""
        from hedgerow.report.page import write_report

        write_report(self, Path(path))

    def _repr_html_(self) -> str:
        from hedgerow.report.page import notebook_view

        return notebook_view(self)
