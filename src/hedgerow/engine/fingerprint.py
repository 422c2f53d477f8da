"""A hash of all that decides a run: its settings, the data and code that they bring in, and the library."""

import functools
import hashlib
from pathlib import Path

import hedgerow
from hedgerow.core.scenario import Scenario
from hedgerow.numerics.hashing import Hasher


@functools.cache
def library() -> str:
    """The version, with a hash of the source: installs from git share a version number."""
    digest = hashlib.sha256()
    for file in sorted(Path(hedgerow.__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(file.read_text(encoding="utf-8").encode())
    return f"{hedgerow.__version__}+{digest.hexdigest()[:12]}"


class Fingerprints(Hasher):
    def __call__(self, scenario: Scenario) -> str:
        settings = {key: value for key, value in scenario if key != "sweep"}
        return self.hash([library(), settings, [game for _, game in scenario.changes]])
