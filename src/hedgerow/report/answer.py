"""What every answer shares. It reaches up to `report/` only when asked to show itself."""

from pathlib import Path


class Answer:
    """An answer that writes its own report and shows itself in a notebook."""

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML page."""
        from hedgerow.report.page import write_report

        write_report(self, Path(path))

    def __repr__(self) -> str:
        from hedgerow.report.views import view_of

        return f"<{type(self).__name__}: {view_of(self).title(self)!r}>"

    def _repr_html_(self) -> str:
        from hedgerow.report.page import notebook_view

        return notebook_view(self)
