"""Which spellings in a log name the same bidder."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError

_SPACE = re.compile(r"[\s\u200b\ufeff]+")


def _unspaced(name: str) -> str:
    return unicodedata.normalize("NFKC", _SPACE.sub("", name))


def _twins(names: list[str], among: Iterable[int], key: Callable[[str], str]) -> list[list[int]]:
    groups = defaultdict(list)
    for number in among:
        groups[key(names[number])].append(number)
    return [group for group in groups.values() if len(group) > 1]


def _is_ordinary(name: str) -> bool:
    """Whether each word is in capitals, in small letters or capitalised, as those of codes such as aB3x are not."""
    return all(word.isupper() or word[1:] == word[1:].lower() for word in re.findall(r"[^\W_]+", name))


def _check_cases(place: Path, frame: pl.DataFrame, names: list[str], groups: list[list[int]]) -> None:
    """Spellings are safely one bidder if they never bid against each other, and do not look like codes."""
    owners = {number: at for at, group in enumerate(groups) for number in group}
    rows = frame.filter(pl.col("bidder").is_in(list(owners))).with_columns(
        group=pl.col("bidder").replace_strict(owners)
    )
    rivals = rows.filter(pl.col("bidder").n_unique().over("auction", "group") > 1)
    codes = [group for group in groups if sum(not _is_ordinary(names[number]) for number in group) > 1]
    if rivals.is_empty() and not codes:
        return
    if rivals.is_empty():
        group, why = codes[0], "look like codes in which case matters"
    else:
        group, why = groups[rivals["group"][0]], f"bid in the same auction, at line {rivals['line'][0]}"
    raise InputError(
        f"{place}: the bidders {' and '.join(repr(names[number]) for number in group[:3])} differ only in case, but "
        f'{why}. Say whether such names are one bidder, with --case merge or --case keep (case="keep" in Python)'
    )


def merge_spellings(
    place: Path, frame: pl.DataFrame, names: list[str], case: str | None
) -> tuple[pl.DataFrame, list[str], list[str]]:
    """Give every bidder the number of its commonest spelling. Also returns the names, and those that had others."""
    numbers = np.arange(len(names), dtype=np.int32)

    def merged(frame: pl.DataFrame, groups: list[list[int]]) -> pl.DataFrame:
        counts = np.bincount(frame["bidder"].to_numpy(), minlength=len(names))
        for group in groups:
            numbers[group] = group[counts[group].argmax()]
        return frame.with_columns(bidder=pl.Series(numbers).gather(frame["bidder"]))

    if groups := _twins(names, range(len(names)), _unspaced):
        frame = merged(frame, groups)
    if case != "keep" and (groups := _twins(names, np.unique(numbers).tolist(), lambda n: _unspaced(n).casefold())):
        if case is None:
            _check_cases(place, frame, names, groups)
        frame = merged(frame, groups)
    tidied = [_SPACE.sub(" ", name).strip() for name in names]
    return frame, tidied, [tidied[at] for at in np.unique(numbers[numbers[numbers != np.arange(len(names))]])]
