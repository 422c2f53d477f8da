"""TNTP network, trips and node files, as they are really written."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.files import read_text
from hedgerow.games.routing.formats.roads import Roads, Trips
from hedgerow.games.routing.formats.tntp_scan import scan_trips
from hedgerow.numerics.arrays import Floats, Ints

LARGEST_COUNT = 50_000_000
_LONGEST_HEADING = 1000

_TAG = re.compile(r"<([^<>]*)>(.*)")
_TAG_LINE = re.compile(r"^[^\S\n]*<[^<>\n]*>", re.MULTILINE)
_ORIGIN = re.compile(r"origin", re.IGNORECASE)
_NETWORK_STEM = re.compile(r"(.*)net(?:work)?(_(?!trip|node|flow).*)?")
_COLUMNS = ("tail", "head", "capacity", "length", "time", "b", "power", "speed", "toll")
_REQUIRED = _COLUMNS[:7]
_HEADINGS = {
    "tail": r"init|tail|from",
    "head": r"term|head|to(node|$)",
    "capacity": r"(lane)?cap",
    "length": r"length",
    "time": r"freeflowtime|fft|ftime",
    "b": r"(b|alpha)$",
    "power": r"power|beta",
    "toll": r"toll",
    "lanes": r"(n|no|num|number)?(of)?lanes$",
}
_EXACT = {"tail": "initnode", "head": "termnode", "time": "freeflowtime"}
_PER_LANE = re.compile(r"cap[a-z]*[ _]*(\([^)]*)?(per[ _]*lane|/ *l(n|ane)|phpl)|lane_cap")


class _File:
    """A file split into its metadata tags, the comments among them, and the rest."""

    def __init__(self, path: Path) -> None:
        text = read_text(path, errors="replace")  # Only comments hold anything but ASCII.
        if "\0" in text:
            raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8")
        self.path, self.first_line = path, 1
        self.tags: dict[str, str] = {}
        self.comments: list[str] = []
        start, has_tags = 0, "<" in text and bool(_TAG_LINE.search(text))
        for match in re.finditer(r".*\n?", text):
            line = match[0].strip()
            if tag := _TAG.match(line):
                self.tags[" ".join(tag[1].upper().split())] = tag[2].strip()
            elif line.startswith("~"):
                self.comments.append(line)
            elif line.strip(";") and (self.tags or not has_tags):  # Text above the first tag is a title.
                break
            start, self.first_line = match.end(), self.first_line + 1
        self.body = re.sub(r"~.*", "", text[start:]) if "~" in text[start:] else text[start:]
        last = self.body.rpartition("\n")[2].strip()
        self.ends_abruptly = bool(last) and not last.endswith(";") and ";" in self.body

    def number(self, tag: str) -> float | None:
        words = re.split(r"[\s~;]+", self.tags.get(tag, ""))
        if not words[0]:
            return None
        try:
            value = float(words[0])
        except ValueError:
            value = np.nan
        if not 0 <= value < np.inf:
            raise InputError(f"{self.path}: <{tag}> must be a number, zero or more; got {words[0][:40]!r}")
        if tag.startswith("NUMBER OF") and value > LARGEST_COUNT:
            raise InputError(f"{self.path}: <{tag}> is {words[0]}; at most {LARGEST_COUNT:,} are supported")
        return value

    def rows(self) -> list[tuple[int, str]]:
        lines = enumerate(self.body.replace(";", "").split("\n"), self.first_line)
        return [(number, line) for number, line in lines if line.strip()]

    def holds_trips(self) -> bool:
        return "TOTAL OD FLOW" in self.tags or bool(_ORIGIN.match(self.body.lstrip()))


def beside(network: Path, kind: str) -> Path | None:
    """The `trips` or `node` file that belongs to a network file, whatever the letter case."""
    files = [file for file in sorted(network.parent.iterdir()) if file.suffix.lower() == network.suffix.lower()]
    named = _NETWORK_STEM.fullmatch(network.stem.lower())
    before, after = (named[1], named[2] or "") if named else (network.stem.lower(), "")
    patterns = [rf"{re.escape(before)}_?{kind}s?{ending}" for ending in (re.escape(after), "_.*")]
    if networks_in(network.parent) in ([], [network]):  # With another stem, only a lone network leaves no doubt.
        patterns.append(rf".*{kind}s?(_.*)?")
    for pattern in patterns:
        found = [file for file in files if file != network and re.fullmatch(pattern, file.stem.lower())]
        if found:
            return found[0] if len(found) == 1 else None
    return None


def networks_in(folder: Path) -> list[Path]:
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in (".tntp", ".txt")]
    return [file for file in files if _NETWORK_STEM.fullmatch(file.stem.lower())]


def _column_places(file: _File, fields: int) -> tuple[dict[str, int], int]:
    """Where each column stands and how many there are, by the last heading above the links or else as usual."""
    unnamed: list[str] = []
    for heading in reversed([file.tags.get("ORIGINAL HEADER", ""), *file.comments]):
        heading = re.sub(r"\([^)]*\)|[~;]|(?<=speed) (?=limit)", "", heading[:_LONGEST_HEADING].lower()).strip()
        for separator in (r"\s*\t\s*", r"\s{2,}", r"\s+"):
            words = [re.sub(r"[^a-z]", "", word) for word in re.split(separator, heading)]
            places = {
                column: place
                for column, pattern in _HEADINGS.items()
                for place, word in reversed(list(enumerate(words)))
                if re.match(pattern, word)
            }
            places |= {column: words.index(word) for column in places if (word := _EXACT.get(column, column)) in words}
            if all(column in places for column in _REQUIRED) and "node" not in words:
                return places, len(words)
            moved = any(places.get(column, usual) != usual for usual, column in enumerate(_REQUIRED))
            if moved and len(words) == fields and len(places) > 3 and "node" not in words:
                unnamed = [column for column in _REQUIRED if column not in places]
    if unnamed:
        raise InputError(
            f"{file.path}: the heading puts the columns in an unusual order, and names no {' or '.join(unnamed)}. "
            "Give all of init_node, term_node, capacity, length, free_flow_time, b and power"
        )
    return {column: _COLUMNS.index(column) for column in _HEADINGS if column in _COLUMNS}, len(_COLUMNS) + 1


def _fields(line: str, width: int) -> list[str]:
    """Split at any white space, unless tabs show that a field of a full row is empty."""
    words = line.split()
    if len(words) < width and len(cells := line.strip().split("\t")) == width:
        return [cell.strip() for cell in cells]
    return words


def _per_lane(file: _File) -> bool:
    """Whether a heading of the columns says so. Other comments may only tell how capacity was worked out."""
    lines = [line[:_LONGEST_HEADING].lower() for line in (file.tags.get("ORIGINAL HEADER", ""), *file.comments)]
    return any(_PER_LANE.search(line) for line in lines if re.match(rf"\W*({_HEADINGS['tail']})", line))


def _fill_blanks(cells: list[str], places: dict[str, int]) -> None:
    """Fill the blank cells that cannot matter. A link with no capacity and no time is closed."""
    given = {column: cells[at] for column, at in places.items()}

    def zero(column: str) -> bool:
        return bool(re.fullmatch(r"0+\.?0*(e.*)?", given.get(column, "").lower()))

    closed = not given["time"] and (zero("capacity") or zero("lanes"))
    constant = closed or zero("time") or zero("b") or given["time"].lower() == "inf"
    fills = {"length": "nan", "toll": "0"} | ({"time": "inf"} if closed else {})
    fills |= {"capacity": "0", "b": "0", "power": "0", "lanes": "1"} if constant else {}
    for column in fills.keys() & places.keys():
        cells[places[column]] = given[column] or fills[column]


def _link_columns(file: _File) -> dict[str, Floats]:
    rows = file.rows()
    places, width = _column_places(file, len(rows[0][1].split()) if rows else 0)
    fields = [_fields(line, width) for _, line in rows]
    usual = int(np.bincount([len(row) for row in fields], minlength=1).argmax())
    if places.get("toll", 0) >= usual:
        places.pop("toll", None)
    if not _per_lane(file):
        places.pop("lanes", None)
    elif "lanes" not in places:
        raise InputError(
            f"{file.path}: its heading gives capacity per lane, but names no column of lanes; "
            "head one column lanes, or give whole capacities and correct the heading"
        )
    needed = max(places.values()) + 1
    for (number, line), cells in zip(rows, fields, strict=True):
        if len(cells) == usual >= needed and "" not in cells:
            continue
        if len(cells) == usual >= needed:
            _fill_blanks(cells, places)
        missing = [column for column, at in places.items() if at >= len(cells) or not cells[at]]
        if missing or len(cells) != usual:
            link = f"the link from {cells[0]} to {cells[1]}" if len(cells) > 1 else f"{line.strip()[:40]!r}"
            fault = f"{len(cells)} fields where the others have {usual}"
            fault = f"no {missing[0].replace('time', 'free-flow time')}" if missing else fault
            cut = "; the file seems cut off" if number == rows[-1][0] and len(cells) < usual else ""
            raise InputError(f"{file.path}, line {number}: {link} has {fault}{cut}. Give {', '.join(_REQUIRED)}")
    columns = {}
    for column, at in places.items():
        words, whole = [row[at] for row in fields], column in ("tail", "head")
        if (values := _numbers(words, whole)) is None:
            wrong = next(place for place, word in enumerate(words) if _numbers([word], whole) is None)
            wanted = "a node number" if whole else "a number such as 1234.5"
            raise InputError(f"{file.path}, line {rows[wrong][0]}: {column} is {words[wrong][:40]!r}; give {wanted}")
        columns[column] = values
    return columns


def _numbers(words: list[str], whole: bool) -> Floats | None:
    try:
        values = np.array(words, float)
    except ValueError:
        return None
    return None if whole and not ((np.abs(values) < 2**53).all() and (values % 1 == 0).all()) else values


def _indexed(starts: Floats, ends: Floats) -> tuple[Ints, Ints, Ints]:
    ids = np.unique(np.concatenate([starts, ends]).astype(np.int64))
    return ids, np.searchsorted(ids, starts), np.searchsorted(ids, ends)


def read_network(path: Path) -> Roads:
    file = _File(path)
    if file.holds_trips():
        raise InputError(f"{path}: this is a trips file, not a network; give the file of links, usually *_net.tntp")
    if not file.tags and not file.body.lstrip()[:1].isdigit():
        raise InputError(f"{path}: this is not a TNTP network, which has tags such as <NUMBER OF LINKS>, then links")
    _, _, declared = (file.number(f"NUMBER OF {what}") for what in ("ZONES", "NODES", "LINKS"))
    columns = _link_columns(file)
    count = len(columns["tail"])
    if declared is not None and declared != count:
        cause = "The file is cut off, or the tag" if count < declared else "The tag"
        raise InputError(f"{path}: holds {count:,} links but <NUMBER OF LINKS> is {declared:,.0f}. {cause} is stale")
    ids, tail, head = _indexed(columns.pop("tail"), columns.pop("head"))
    labels = [str(node) for node in ids.tolist()]
    notes = [] if "toll" in columns else [f"{path.name} has no toll column: tolls are 0"]
    columns = {"toll": np.zeros(count), "delay": np.zeros(count)} | columns
    if (lanes := columns.pop("lanes", None)) is not None:
        columns["capacity"] *= lanes
        columns["time"][lanes == 0] = np.inf
        notes.append(f"{path.name} gives capacity per lane: it is multiplied by the lanes")
    first_through = file.number("FIRST THRU NODE") or 0
    return Roads(
        source=str(path),
        nodes=labels,
        through=(ids >= first_through) | (first_through <= 1),
        zones={node: place for place, node in enumerate(labels)},
        tail=tail,
        head=head,
        link_ids=None,
        toll_weight=file.number("TOLL FACTOR"),
        distance_weight=file.number("DISTANCE FACTOR"),
        time_unit="",
        currency="",
        notes=tuple(notes),
        **columns,
    )


def read_coordinates(path: Path, nodes: list[str]) -> Floats:
    """Each node's x and y; NaN where the file has none."""
    known: dict[float, tuple[float, float]] = {}
    for number, line in _File(path).rows():
        words = line.split()
        if words[0][0].isdigit() or known:
            try:
                known[float(words[0])] = float(words[1]), float(words[2])
            except (ValueError, IndexError):
                got = line.strip()[:60]
                raise InputError(f"{path}, line {number}: expected a node number, x and y; got {got!r}") from None
    return np.array([known.get(float(node), (np.nan, np.nan)) for node in nodes]).reshape(-1, 2)


def read_trips(path: Path) -> Trips:
    file = _File(path)
    file.number("NUMBER OF ZONES")
    if not _ORIGIN.match(file.body.lstrip()):
        found = "a network file" if "NUMBER OF LINKS" in file.tags else repr(file.body.strip()[:40])
        raise InputError(f"{path}: expected a trips file, whose entries begin with 'Origin 1'; got {found}")
    text = file.body.encode().lower() + b"\n\0"
    origin, destination, volume = np.empty((3, text.count(b":")))
    stop = scan_trips(np.frombuffer(text, np.uint8), origin, destination, volume)
    if stop >= 0:
        line = text.count(b"\n", 0, stop)
        cut = "" if text[stop:].partition(b"\n")[2].strip(b"\0\n\t ") else "; the file may be cut off"
        got = file.body.split("\n")[line].strip()[:120]
        raise InputError(
            f"{path}, line {file.first_line + line}: expected 'Origin 1' or entries such as '2 : 1234.5;', "
            f"got {got!r}{cut}"
        )
    ids, starts, stops = _indexed(origin, destination)
    trips = Trips(str(path), [str(zone) for zone in ids.tolist()], starts, stops, volume)
    return dataclasses.replace(trips, notes=_check_total(file, volume))


def _check_total(file: _File, volume: Floats) -> tuple[str, ...]:
    """Refuse a table that falls short of its stated total by more than rounding explains."""
    declared, total = file.number("TOTAL OD FLOW"), volume.sum()
    if declared is None:
        if file.ends_abruptly:
            raise InputError(f"{file.path}: the last entry has no ';', so the file seems cut off")
        return ()
    digits, _, exponent = re.split(r"[\s~;]+", file.tags["TOTAL OD FLOW"])[0].lower().partition("e")
    last_digit = float(exponent or 0) - len(digits.partition(".")[2])
    slack = 10.0 ** min(last_digit, 300) * 0.51 + declared * (1e-12 if file.ends_abruptly else 1e-5)
    mismatch = f"the trips sum to {total:,.2f} but <TOTAL OD FLOW> is {declared:,.2f}"
    if total < declared - slack:
        raise InputError(f"{file.path}: {mismatch}. The file is cut off, or the tag needs correcting or removing")
    return (f"In {file.path.name} {mismatch}: the entries are used",) if total > declared + slack else ()
