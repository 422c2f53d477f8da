"""Link flows and costs, written as CSV or as a TNTP flow file."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.formats.cells import inert
from hedgerow.formats.files import check_writable, replacing


def check_flow_path(path: Path | str) -> None:
    if Path(path).suffix.lower() not in (".csv", ".tntp"):
        raise InputError(f"{path}: flows are written to a .csv or a .tntp file; end the name with one of those")
    check_writable(path)


def write_flows(
    path: Path | str, ids: Sequence[str], tails: Sequence[str], heads: Sequence[str], columns: Mapping[str, list[float]]
) -> None:
    """Write a row for each link. CSV takes all `columns`; TNTP takes the first two, as volume and cost."""
    check_flow_path(path)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        if scratch.suffix.lower() == ".csv":
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["link_id", "from_node_id", "to_node_id", *columns])
            writer.writerows(zip(*(map(inert, names) for names in (ids, tails, heads)), *columns.values(), strict=True))
        else:
            file.write("From\tTo\tVolume\tCost\n")
            for row in zip(tails, heads, *list(columns.values())[:2], strict=True):
                file.write("\t".join(re.sub(r"\s", "_", str(cell)) for cell in row) + "\n")
