"""Writing files so that a slip, a crash or a full disk leaves the old one in place."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgesight.core.errors import ArgumentError

_END_BYTES = 1 << 16


def protect_inputs(target: Path | None, inputs: Iterable[Path | None]) -> None:
    if target and target.exists() and any(x and x.exists() and x.samefile(target) for x in inputs):
        raise ArgumentError(f"{target} is an input, and would be overwritten")


def protect_existing(target: Path, overwrite: bool, own_kind: bytes | None = None) -> None:
    """Refuses a target that holds something, unless it may be replaced.

    Args:
        own_kind: A pattern that is found near the start or the end of an earlier result of the
            same kind. Such a file is replaced unless it is read-only.
    """
    if not (old := _plain_file_status(target)) or overwrite:
        return
    if old.st_mode & stat.S_IWUSR and (
        not old.st_size or (own_kind and re.search(own_kind, _both_ends(target)))
    ):
        return
    raise ArgumentError(f"{target} exists and would be overwritten; pass --overwrite to allow it")


def _plain_file_status(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise ArgumentError(f"{path} is not a plain file, so it cannot be replaced")
    return status


def _both_ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, len(start)))
        return start + file.read()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if all goes well.

    A file that is replaced keeps its mode, and its owner and group where that is allowed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".edgesight-{os.urandom(6).hex()}{path.suffix}")
    old = _plain_file_status(path)
    try:
        if old:
            temporary.touch(0o600)  # the old file may be private
        yield temporary
        if old:
            _take_over(temporary, old)
        temporary.replace(path)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def _take_over(new: Path, old: os.stat_result) -> None:
    with new.open("r+b") as file:
        os.fsync(file.fileno())  # some file systems tell only now that they are full
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    with suppress(PermissionError):  # a memory card's file system has no modes
        new.chmod(stat.S_IMODE(old.st_mode))


def write_whole(path: Path, content: bytes | memoryview | str) -> None:
    with replacing(path) as temporary:
        try:
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        except OSError as error:
            error.filename = str(path)  # a failed write names no file
            raise
