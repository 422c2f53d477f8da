"""The errors that hedgerow raises on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message says where, what arrived and what would work."""


class SolverError(RuntimeError):
    """A solver failed on valid input, so there is no number to report."""


def choices(word: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, then all of them."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}Choose from: {', '.join(names)}"


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in str(text))
