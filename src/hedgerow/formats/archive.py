"""Checkpoints and sweep cells on disk: a zip file of JSON and raw bytes, which holds no code."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.formats.files import reading, replacing

FORMAT = 1


class Contents(NamedTuple):
    """Plain data, and the stretches of memory to which it refers by number."""

    tree: Any
    buffers: Sequence[NDArray[np.uint8]]


def pack(file: IO[bytes], kind: str, header: Mapping[str, Any], contents: Contents) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.json", json.dumps({"hedgerow": kind, "format": FORMAT, **header}))
        archive.writestr("state.json", json.dumps([contents.tree, [len(buffer) for buffer in contents.buffers]]))
        with archive.open("memory.bin", "w", force_zip64=True) as memory:
            for buffer in contents.buffers:
                memory.write(buffer.data)


def write_archive(path: Path, kind: str, header: Mapping[str, Any], contents: Contents) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        pack(file, kind, header, contents)
        # Otherwise a power cut could leave a hollow file in place of the good one.
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    damaged = InputError(f"{path}: this is not a whole hedgerow {kind}; move or delete it to start afresh")
    with reading(path), path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read("header.json"))
                if header["hedgerow"] != kind:
                    raise damaged
                if header["format"] > FORMAT:
                    raise InputError(f"{path}: a newer hedgerow wrote this file (format {header['format']}); upgrade")
                yield header, archive
        except InputError:
            raise
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError):
            raise damaged from None


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (header, _):
        return header


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], Contents]:
    """The header and the contents, checked against the file's checksums."""
    with _opened(path, kind) as (header, archive), archive.open("memory.bin") as memory:
        tree, sizes = json.loads(archive.read("state.json"))
        return header, Contents(tree, [np.frombuffer(memory.read(size), np.uint8, size) for size in sizes])
