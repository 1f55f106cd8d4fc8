"""File operations that hold between processes and through a crash.

Locks are `flock`s: the kernel drops one when its holder dies, so a free lock also tells any
process, on any machine that shares the folder, that the holder is gone.
"""

import fcntl
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self


def lock(path: Path, *, wait: bool = True, shared: bool = False) -> IO[bytes]:
    """A lock that is held until the result is closed. Raises BlockingIOError if not `wait`."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except OSError:
        file.close()
        raise
    return file


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def start_sync(file: IO[bytes]) -> None:
    """Have Linux start writing `file` out, so that the `sync`s of many files share one commit."""
    file.flush()
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def replace_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old content or the new, never a part. The caller is the only writer."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        if durable:
            sync(draft)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def discard(path: Path) -> None:
    """Remove a file at once. Freeing a large one takes long, so a thread does that part."""
    with suppress(FileNotFoundError):
        file = path.open("rb")
        path.unlink()
        threading.Thread(target=file.close).start()


class Scratch:
    """A folder that lasts as long as its owner: `close` removes it, or later `remove_stale`."""

    PREFIX = "ridged-scratch-"

    def __init__(self, parent: Path, mode: int = 0o777) -> None:
        parent.mkdir(exist_ok=True)
        self.path = parent / f"{self.PREFIX}{secrets.token_hex(8)}"
        self._lock = lock(self.path.with_suffix(".lock"))
        try:
            self.path.mkdir(mode)
        except OSError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._remove(self.path)

    @contextmanager
    def file(self) -> Iterator[Path]:
        """A new path in the folder. Whatever was written there is discarded afterwards."""
        path = self.path / secrets.token_hex(8)
        try:
            yield path
        finally:
            discard(path)

    @classmethod
    def remove_stale(cls, parent: Path) -> None:
        """Remove the scratch folders in `parent` whose owners have died."""
        for path in parent.glob(f"{cls.PREFIX}*/"):
            # A folder that is in use, or is another user's, is left alone.
            with suppress(OSError), lock(path.with_suffix(".lock"), wait=False):
                cls._remove(path)

    @staticmethod
    def _remove(path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        path.with_suffix(".lock").unlink(missing_ok=True)
