"""How much memory this process may use. Past a container's or scheduler's limit it is killed without a message."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from hedgerow.errors import InputError

_PROCESS = Path("/proc/self")
# By the type of file system: control groups of versions 1 and 2. Past `memory.high` a process all but stops.
_LIMIT_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max", "memory.high"]}


def _read(file: Path) -> str:
    """Nothing where the system has no such file."""
    with contextlib.suppress(OSError):
        return file.read_text(encoding="utf-8", errors="surrogateescape")
    return ""


def _group_limits() -> Iterator[int]:
    """Those of the process's control group and of the groups above it, where a scheduler sets a job's."""
    groups = {}
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in _read(_PROCESS / "mountinfo").splitlines():
        mount, _, system = (part.split(" ") for part in line.partition(" - "))
        kind, top, folder = system[0], mount[3], mount[4]
        # A container may see only its own part of the tree, from `top` down.
        if kind in groups and groups[kind].is_relative_to(top):
            own = groups[kind].relative_to(top)
            texts = (_read(Path(folder, group, name)) for group in (own, *own.parents) for name in _LIMIT_FILES[kind])
            yield from (int(text) for text in texts if text.strip().isdecimal())


@functools.cache
def usable_memory() -> int:
    """In bytes: the least of the machine's memory, the control groups' limits and those that `ulimit` sets."""
    limits = [psutil.virtual_memory().total, *_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: float, subject: str, advice: str) -> None:
    """Refuse work that needs more bytes than the process may use."""
    if needed > (usable := usable_memory()):
        raise InputError(
            f"{subject} would need about {needed / 1e9:,.1f} GB, and this process may use {usable / 1e9:,.1f} GB; "
            f"{advice}"
        )
