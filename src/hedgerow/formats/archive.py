"""Checkpoints and sweep cells on disk: a zip file of JSON and raw bytes, which holds no code."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.formats.files import reading, replacing

FORMAT = 1
_PIECE = 2**24


class Contents(NamedTuple):
    """Plain data, and the stretches of memory to which it refers by number."""

    tree: Any
    buffers: Sequence[NDArray[np.uint8]]


def pack(root: Any) -> Contents:
    """Arrays, numbers, text, and tuples, lists and dictionaries of those. The buffers view the arrays themselves."""
    buffers: list[NDArray[np.uint8]] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            buffers.append(np.asarray(value).ravel().view(np.uint8))
            # Fields are kept as bytes, since whoever restores them knows their names.
            dtype = f"V{value.itemsize}" if value.dtype.names else value.dtype.str
            return ["array", None, dtype, value.shape, False, len(buffers) - 1, 0, None]
        if isinstance(value, np.ndarray):
            return ["objects", None, value.shape, list(map(encode, value.flat))]
        if isinstance(value, dict):
            return ["dict", None, [encode(part) for pair in value.items() for part in pair]]
        if isinstance(value, tuple | list):
            return ["list" if isinstance(value, list) else "tuple", None, list(map(encode, value))]
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        raise InputError(f"a {type(value).__name__} cannot be saved")

    return Contents({"root": encode(root), "places": [[0]] * len(buffers)}, buffers)


def unpack(contents: Contents) -> Any:
    made: list[Any] = []

    def decode(node: Any) -> Any:
        match node:
            case ["tuple", _, members]:
                return tuple(map(decode, members))
            case ["again", number]:
                return made[number]
            case ["scalar", dtype, digits]:
                return np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case [form, _, *inside]:
                made.append(None)
                place = len(made) - 1
                made[place] = build(form, inside)
                return made[place]
        return node

    def build(form: str, inside: list[Any]) -> Any:
        if form == "array":
            dtype, shape, _, buffer, offset, strides = inside
            if np.dtype(dtype).hasobject:
                raise ValueError("an array of objects has no bytes")
            if 0 in shape:
                return np.empty(shape, dtype)
            offset -= contents.tree["places"][buffer][0]
            return np.ndarray(shape, dtype, contents.buffers[buffer], offset, strides).copy()
        members = list(map(decode, inside[-1]))
        if form == "objects":
            return np.array(members, dtype=object).reshape(inside[0])
        return members if form == "list" else dict(zip(members[::2], members[1::2], strict=True))

    try:
        return decode(contents.tree["root"])
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"the saved state is damaged ({error}); delete it to start afresh") from None


def write_archive(path: Path, kind: str, header: Mapping[str, Any], contents: Contents, *, durable: bool) -> None:
    """Unless it is `durable`, a power cut can leave a damaged file in place of the one that it replaced."""
    with replacing(path, f".{kind.split()[-1]}") as scratch, scratch.open("wb") as file, ThreadPoolExecutor(1) as disk:
        flushes, unflushed = [], 0
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("header.json", json.dumps({"hedgerow": kind, "format": FORMAT, **header}))
            archive.writestr("state.json", json.dumps([contents.tree, [len(buffer) for buffer in contents.buffers]]))
            with archive.open("memory.bin", "w", force_zip64=True) as memory:
                for buffer in contents.buffers:
                    for start in range(0, len(buffer), _PIECE):
                        unflushed += memory.write(buffer.data[start : start + _PIECE])
                        # The disk works on one piece while the next is summed and copied.
                        if durable and unflushed >= _PIECE:
                            flushes.append(disk.submit(os.fsync, file.fileno()))
                            unflushed = 0
        if durable:
            file.flush()
            os.fsync(file.fileno())
        for flush in flushes:
            flush.result()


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
        except (InputError, MemoryError):
            raise
        except Exception:  # A damaged index can send the reader to any of its decompressors.
            raise damaged from None


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _opened(path, kind) as (header, _):
        return header


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], Contents]:
    """The header and the contents, checked against the file's checksums."""
    with _opened(path, kind) as (header, archive), archive.open("memory.bin") as memory:
        tree, sizes = json.loads(archive.read("state.json"))
        return header, Contents(tree, [np.frombuffer(memory.read(size), np.uint8, size) for size in sizes])
