"""Gambit's .nfg format for games in strategic form, in its payoff and outcome versions."""

import itertools
import math
import re
from pathlib import Path

import numpy as np

from hedgerow.errors import InputError
from hedgerow.formats.files import read_text, replacing
from hedgerow.formats.table import MOST_PAYOFFS, MOST_PLAYERS, PayoffTable, numbered
from hedgerow.numerics.arrays import Floats
from hedgerow.numerics.limits import check_memory

_PIECE = re.compile(r".{1,1000000}[^\s,]*", re.DOTALL)
_TOKEN = re.compile(r'"(?:\\"|[^"])*+"|[{}"]|[^\s{}",]+')


def _number(word: str) -> float:
    """The value of a decimal or a fraction, or NaN."""
    top, slash, bottom = word.partition("/")
    try:
        return int(top) / int(bottom) if slash else float(word)
    except (ValueError, ArithmeticError):
        return math.nan


def _numbers(text: str) -> Floats:
    words = text.replace(",", " ").split()
    try:
        return np.array(words, dtype=np.float64)
    except ValueError:
        return np.array([_number(word) for word in words])


class _Tokens:
    """A cursor over the file. `word` is the next token, and empty at the end."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.word, self.start = "", 0
        self.take()

    def take(self) -> str:
        taken = self.word
        match = _TOKEN.search(self.text, self.start + len(taken))
        self.word, self.start = (match[0], match.start()) if match else ("", len(self.text))
        return taken

    def error(self, wanted: str) -> InputError:
        line = self.text.count("\n", 0, self.start) + 1
        found = repr(self.word[:40]) if self.word else "the end of the file; is it cut off?"
        return InputError(f"{self.path}, line {line}: expected {wanted}; got {found}")

    def expect(self, *words: str) -> None:
        if self.word.upper() not in words:
            raise self.error(" or ".join(map(repr, words)))
        self.take()

    @property
    def at_string(self) -> bool:
        return len(self.word) > 1 and self.word[0] == '"'

    def string(self) -> str:
        if not self.at_string:
            raise self.error("text between double quotes")
        return self.take()[1:-1].replace('\\"', '"')

    def names(self) -> tuple[str, ...]:
        self.expect("{")
        names = [self.string()]
        while self.at_string:
            names.append(self.string())
        self.expect("}")
        return tuple(names)

    def count(self) -> int:
        if not re.fullmatch(r"[1-9][0-9]{0,17}", self.word):
            raise self.error("a player's number of strategies")
        return int(self.take())

    def payoff(self) -> float:
        if not math.isfinite(value := _number(self.word)):
            raise self.error("a finite payoff such as 2, -0.5 or 1/3")
        self.take()
        return value

    def rest(self, count: int, what: str, largest: int | None = None) -> Floats:
        """The numbers that end the file: payoffs, or whole numbers up to `largest`."""
        # In pieces, since a number takes eight times more memory as a word.
        values = np.concatenate([[], *(_numbers(piece[0]) for piece in _PIECE.finditer(self.text, self.start))])
        good = np.isfinite(values) if largest is None else np.isin(values, np.arange(largest + 1))
        if not good.all():
            matches = re.compile(r"[^\s,]+").finditer(self.text, self.start)
            wrong = next(itertools.islice(matches, int(good.argmin()), None))
            self.word, self.start = wrong[0], wrong.start()
            raise self.error("a finite payoff" if largest is None else f"an outcome number from 0 to {largest}")
        if len(values) != count:
            hint = "is the file cut off?" if len(values) < count else "check the numbers of strategies"
            raise InputError(f"{self.path}: expected {count:,} {what}; got {len(values):,}; {hint}")
        return values


def _outcomes(tokens: _Tokens, players: int) -> Floats:
    """A row for each outcome, after the null outcome."""
    rows = [[0.0] * players]
    tokens.expect("{")
    while tokens.word == "{":
        tokens.take()
        tokens.string()
        rows.append([tokens.payoff() for _ in range(players)])
        tokens.expect("}")
    tokens.expect("}")
    return np.array(rows)


def read_nfg(path: Path) -> PayoffTable:
    """Read a game, or raise an `InputError` that names the line at fault."""
    tokens = _Tokens(Path(path))
    tokens.expect("NFG")
    tokens.expect("1")
    tokens.expect("R", "D")
    title, players = tokens.string(), tokens.names()
    tokens.expect("{")
    actions = tuple(tokens.names() for _ in players) if tokens.word == "{" else None
    shape = tuple(map(len, actions)) if actions else tuple(tokens.count() for _ in players)
    tokens.expect("}")
    if len(players) > MOST_PLAYERS or len(players) * math.prod(shape) > MOST_PAYOFFS:
        raise InputError(
            f"{path}: a table for {len(players)} players with up to {max(shape):,} strategies each is too large; "
            f"the limits are {MOST_PLAYERS} players and {MOST_PAYOFFS:,} payoffs"
        )
    check_memory(20 * len(players) * math.prod(shape), f"{path}: reading this table", "allow it more")
    if tokens.at_string:
        tokens.take()
    if tokens.word == "{":
        outcomes = _outcomes(tokens, len(players))
        flat = outcomes[tokens.rest(math.prod(shape), "outcome numbers", len(outcomes) - 1).astype(np.int64)].ravel()
    else:
        flat = tokens.rest(len(players) * math.prod(shape), "payoffs")
    payoffs = np.ascontiguousarray(flat.reshape((len(players), *shape), order="F"))
    return PayoffTable(payoffs, players, actions or tuple(map(numbered, shape)), title)


def _quoted(*names: str) -> str:
    # Gambit refuses labels with control characters or spare white space, and none can end in a backslash.
    tidy = (re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", name).strip() for name in names)
    return " ".join('"' + re.sub(r"\\\Z", "/", name).replace('"', '\\"') + '"' for name in tidy)


def write_nfg(table: PayoffTable, path: Path) -> None:
    """Write a game so that Gambit, and `read_nfg`, read back exactly the same numbers."""
    actions = "\n".join(f"{{ {_quoted(*names)} }}" for names in table.actions)
    with replacing(path, ".nfg") as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'NFG 1 R {_quoted(table.title)} {{ {_quoted(*table.players)} }}\n\n{{ {actions}\n}}\n""\n\n')
        for profile in table.payoffs.T.reshape(-1, len(table.players)):
            # Gambit refuses a plus sign in an exponent.
            file.write(" ".join(repr(value).removesuffix(".0").replace("+", "") for value in profile.tolist()) + "\n")
