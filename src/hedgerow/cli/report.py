from pathlib import Path

import hedgerow
from hedgerow.cli.options import Json, check_outputs, present


def report(result: Path, /, *, out: Path | None = None, as_json: Json = False) -> None:
    """Print a saved result's summary and write its HTML report.

    Parameters
    ----------
    result
        A file written by `hedgerow run --out`.
    out
        The page to write; by default the result's name with .html.
    """
    loaded, page = hedgerow.load_result(result), out or result.with_suffix(".html")
    check_outputs(result, page)
    loaded.report(page)
    present(loaded, as_json)
