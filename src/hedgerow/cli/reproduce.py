import sys
from pathlib import Path

import hedgerow
from hedgerow.cli.options import Json, check_page, present


def reproduce(*studies: str, report: Path | None = None, as_json: Json = False) -> None:
    """Measure the published results that hedgerow reproduces. Exits with 1 on a miss.

    Parameters
    ----------
    studies
        The studies to run; all by default.
    report
        Write the gallery, a self-contained HTML page, to this file.
    """
    check_page(report)
    reproduction = hedgerow.reproduce(studies, progress=True)
    present(reproduction, as_json, (report, reproduction.report))
    if reproduction.summary()["missed"]:
        sys.exit(1)
