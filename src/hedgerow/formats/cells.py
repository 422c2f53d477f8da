"""The cells of any CSV file: its compression, its encoding and its separator."""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from hedgerow.errors import InputError
from hedgerow.formats.files import reading

SEPARATORS = "\t;|,"
"""Commas also stand within cells, so they come last, and lose ties."""
_TOP_LINES, _LONGEST_LINE = 100, 100_000


class Row(NamedTuple):
    line: int
    cells: list[str]


class Top(NamedTuple):
    """The first lines of a file, and how to split them."""

    lines: list[str]
    separator: str
    rows: list[Row]


def csv_stem(path: Path) -> str | None:
    """The name in lower case without its ending, if that is .csv or .tsv, with or without .gz."""
    named = re.fullmatch(r"(.+)\.[ct]sv(\.gz)?", path.name.lower())
    return named[1] if named else None


def csv_named(folder: Path, stem: str) -> Path | None:
    """The table of this name in a folder, in any letter case. A plain .csv comes before a packed one."""
    found = [file for file in sorted(folder.iterdir()) if csv_stem(file) == stem]
    return min(found, key=lambda file: file.suffix.lower() != ".csv", default=None)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with reading(path), opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except (EOFError, zlib.error):
        raise InputError(f"{path}: this gzip file is damaged or cut off; fetch or compress it again") from None
    except csv.Error as error:
        raise InputError(f"{path}: this is not valid CSV ({error})") from None


def _split(text: str, separator: str, first_line: int = 1) -> list[Row]:
    # A pair of numbers in brackets is one cell even without quotes.
    mark = re.escape(separator)
    if "(" in text or "[" in text:
        pair = rf"(^|{mark}) *([(\[][-+\d.,; /]+[)\]])(?= *({mark}|\r?$))"
        text = re.sub(pair, r'\1"\2"', text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [Row(first_line - 1 + reader.line_num, list(map(str.strip, cells))) for cells in reader]
    return [row for row in rows if any(row.cells)]


def read_top(path: Path, headers_among: Callable[[list[str]], int] = lambda cells: 0) -> Top:
    """Split by the separator under which a line has the most known headers, or else the most rows agree in length."""

    def split(separator: str) -> Top:
        # Line by line, since a title may leave a quote open.
        return Top(lines, separator, [row for at, line in enumerate(lines, 1) for row in _split(line, separator, at)])

    def fit(top: Top) -> tuple[int, int, bool]:
        agreeing = max(Counter(len(row.cells) for row in top.rows if len(row.cells) > 1).values(), default=0)
        known = max((headers_among(row.cells) for row in top.rows), default=0)
        return known, agreeing, top.separator == "," and not agreeing

    with _opened(path) as file:
        lines = list(itertools.islice(iter(lambda: file.readline(_LONGEST_LINE), ""), _TOP_LINES))
        return max(map(split, SEPARATORS), key=fit)


def read_rows(path: Path, separator: str, most_bytes: int) -> list[Row]:
    """Every row that is not empty, with its cells stripped."""
    with _opened(path) as file:
        if path.stat().st_size > most_bytes or len(text := file.read(most_bytes + 1)) > most_bytes:
            raise InputError(f"{path}: a file of this kind may have {most_bytes:,} bytes at most; it has more")
        return _split(text.replace("\r\n", "\n").replace("\r", "\n"), separator)


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if re.match(r"[=+@\t\r]|-(?!\d+$)", text) else text
