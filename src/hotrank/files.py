"""Writing files so that a failure leaves nothing half-written, and no scratch file behind."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from hotrank.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

# Each path is listed before it is made, so that a signal at any moment finds it.
_scratch: set[Path] = set()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = Path(path)
    with writing(path):
        if target.is_char_device() or target.is_fifo():
            yield target
            return
        target = target.resolve()
        _scratch.add(scratch := target.with_name(f".{os.getpid()}.{target.name}"))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch(mode=target.stat().st_mode if target.is_file() else 0o666)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            discard(scratch)


@contextmanager
def writing(place: FilePath, cure: str = "choose another place") -> Iterator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, as `head` does
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        # Polars gives the system's words without their number.
        if any(os.strerror(code) in cause for code in (errno.ENOSPC, errno.EDQUOT)):
            cure = f"free some space, or {cure}"
        raise InputError(
            f"{place}: cannot write it ({cause}). {cure[0].upper()}{cure[1:]}."
        ) from error


@contextmanager
def writing_scratch() -> Iterator[None]:
    with writing("A scratch file in the temporary folder", "set TMPDIR to another folder"):
        yield


def scratch_folder() -> Path:
    """Make a private temporary folder, which the caller must `discard`."""
    _scratch.add(folder := Path(tempfile.gettempdir(), f"hotrank-{os.urandom(8).hex()}"))
    folder.mkdir(mode=0o700)
    return folder


def discard(scratch: Path) -> None:
    with suppress(OSError):
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink()
    _scratch.discard(scratch)


def discard_all() -> None:
    """Remove every scratch file, for a process that is about to end without unwinding."""
    for scratch in list(_scratch):
        discard(scratch)
