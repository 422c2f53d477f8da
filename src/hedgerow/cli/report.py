from pathlib import Path

import hedgerow
from hedgerow.cli.options import Json, check_outputs, check_page, present
from hedgerow.formats.files import check_writable


def report(result: Path, /, *, out: Path | None = None, baseline: Path | None = None, as_json: Json = False) -> None:
    """Print a saved result's summary and write its HTML report.

    Parameters
    ----------
    result
        A file written by `hedgerow run --out`.
    out
        The page to write; by default the result's name with .html.
    baseline
        Another saved run on the same roads, against which to map the change in flows.
    """
    check_page(out)
    loaded, page = hedgerow.load_result(result), out or result.with_suffix(".html")
    for source in filter(None, (result, baseline)):
        check_outputs(source, page)
    check_writable(page, ".html", is_named=bool(out))
    other = hedgerow.load_result(baseline) if baseline else None
    present(loaded, as_json, (page, lambda path: loaded.report(path, other)))
