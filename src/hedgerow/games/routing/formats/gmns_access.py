"""Which links of a GMNS network are open to cars, and how they change with the time of day."""

import re

import numpy as np
import polars as pl

from hedgerow.errors import InputError, choices
from hedgerow.formats.cells import csv_named
from hedgerow.games.routing.formats.gmns_tables import TIMED, Table
from hedgerow.numerics.arrays import Flags

_CARS = re.compile(r"all|any|(auto(mobile)?|(motor|passenger)?_?(car|vehicle))s?|sov|da|drive(_alone)?|passenger")
_NO_ROAD = (
    r"^((light.?|mono)?rail(way|road)?|subway|metro|tram(way)?|aeroway|(foot|cycle|bike|bus|bridle)(way|path)"
    r"|sidewalk|crosswalk|pedestrian|steps)$"
)
_MOST_NAMED = 8


def _listed(cell: str | None) -> set[str]:
    return {word for word in re.split(r"\s*[,;|/]\s*", (cell or "").lower().strip("[]{}()")) if word}


def _permits_cars(cell: str, groups: dict[str, set[str]]) -> bool:
    seen: set[str] = set()
    new = _listed(cell)
    while new:
        seen |= new
        new = {inner.strip("'\"") for use in new for inner in groups.get(use, use.split())} - seen
    return any(map(_CARS.fullmatch, seen))


def open_to_cars(links: Table) -> Flags:
    """Links with lanes whose `allowed_uses` include cars. Where that is blank, the type of link decides."""
    folder, uses = links.path.parent, links.frame["allowed_uses"]
    groups: dict[str, set[str]] = {}
    if csv_named(folder, "use_group"):
        for group, members in Table(folder, "use_group", []).frame.select("use_group", "uses").rows():
            groups.setdefault(group.lower(), set()).update(_listed(members))
    barred = [cell for cell in uses.drop_nulls().unique(maintain_order=True) if not _permits_cars(cell, groups)]
    shut = np.where(uses.is_null(), links.of_type(_NO_ROAD), uses.is_in(barred).fill_null(False))
    named = ", ".join(map(repr, barred[:_MOST_NAMED])) + ", ..." * (len(barred) > _MOST_NAMED)
    if barred and shut.all():
        raise InputError(
            f"{links.path}: no link is open to cars, as allowed_uses holds only {named}; "
            "write auto there, or add your word to use_group.csv as a group whose uses are auto"
        )
    if barred:
        links.notes.append(f"Links are closed to cars where allowed_uses is {named}")
    return ~shut & (links.numbers("lanes") != 0)


def _changed(links: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """`changes` has a row for each link. The VDF_ columns outrank the plain ones, so they change in proportion."""
    new = {column.name: pl.coalesce(changes[column.name], column.name) for column in TIMED}

    def scaled(name: str, source: str, power: int, value: pl.Expr) -> pl.Expr:
        old = pl.col(source).fill_null(1) if source == "lanes" else pl.col(source)
        ratio = pl.when(old > 0, new[source] > 0).then((new[source] / old) ** power)
        return pl.when(changes[source].is_null()).then(value).otherwise(value * ratio).alias(name)

    return links.with_columns(
        scaled("VDF_cap", "lanes", 1, scaled("VDF_cap", "capacity", 1, pl.col("VDF_cap"))),
        scaled("VDF_fftt", "free_speed", -1, pl.col("VDF_fftt")),
        scaled("VDF_free_speed_mph", "free_speed", 1, pl.col("VDF_free_speed_mph")),
        VDF_toll=pl.coalesce(changes["toll"], "VDF_toll"),
        **new,
    )


def apply_period(links: Table, period: str | None) -> None:
    """Make the changes that link_tod.csv lists for one period, and name the periods that are left."""
    folder = links.path.parent
    if not csv_named(folder, "link_tod"):
        if period:
            raise InputError(f"{folder}: period chooses rows of link_tod.csv, and there is no such file; leave it out")
        return
    timed = Table(folder, "link_tod", [])
    when = [name or hours for name, hours in zip(timed.labels("timeday_id"), timed.labels("time_day"), strict=True)]
    timed.refuse(np.array(when, str) == "", "time_day", "given, unless timeday_id is")
    rows = timed.frame.with_columns(
        link_id=pl.Series(timed.labels("link_id"), dtype=pl.String), period=pl.Series(when, dtype=pl.String)
    )
    if period:
        if period not in when:
            raise InputError(f"{timed.path}: it has no period {period!r}; {choices(period, dict.fromkeys(when))}")
        ids = pl.Series("link_id", links.labels("link_id"), dtype=pl.String)
        chosen = (rows["period"] == period).to_numpy()
        timed.refuse(chosen & ~rows["link_id"].is_in(ids.implode()).to_numpy(), "link_id", f"in {links.path.name}")
        timed.refuse(chosen & rows.select("link_id", "period").is_duplicated().to_numpy(), "link_id", "once a period")
        changes = ids.to_frame().join(rows.filter(chosen), "link_id", "left", maintain_order="left")
        links.frame = _changed(links.frame, changes)
    left = rows.filter(
        pl.col("period") != (period or ""), pl.any_horizontal(pl.col(c.name).is_not_null() for c in TIMED)
    )
    if len(left):
        periods = ", ".join(left["period"].unique(maintain_order=True)[:_MOST_NAMED])
        links.notes.append(
            f"{timed.path.name} changes {left['link_id'].n_unique():,} of the links at times that are not solved for "
            f"here: to apply one, set `period` to one of {periods}"
        )
