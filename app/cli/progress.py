"""One progress bar on standard error, for an upload and the work that follows it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from app.cli.terminal import printable, remarks

TABLE_FILE = typer.Argument(
    help="A table in any format that the service reads, by extension; - reads CSV from a pipe.",
    exists=True,
    dir_okay=False,
    allow_dash=True,
)


@dataclass
class CountedFile:
    """Reports how much of a file has been read."""

    name: str  # The service tells the format from it.
    file: IO[bytes]
    report: Callable[[int], None]
    n_read: int = 0

    def read(self, size: int) -> bytes:
        chunk = self.file.read(size)
        self.n_read += len(chunk)
        self.report(self.n_read)
        return chunk

    def fileno(self) -> int:
        """For httpx to learn the size from. Without one it sends chunks, as a pipe needs."""
        if not self.file.seekable():
            raise OSError("A pipe has no size.")
        return self.file.fileno()


class Bar:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=1)

    def show(self, stage: str, done: float) -> None:
        # At 100%, Rich would take the whole task for finished and stop its clock.
        description = printable(stage.capitalize())
        self._progress.update(self._task, description=description, completed=min(done, 0.999))

    @contextmanager
    def upload(self, path: Path, then: str) -> Iterator[CountedFile]:
        is_stdin = str(path) == "-"
        size = 0 if is_stdin else path.stat().st_size  # A pipe's is zero.

        def report(n_read: int) -> None:
            if n_read == size:
                self.show(then, 0)
            else:
                self.show("uploading", size and n_read / size)

        name = typer.format_filename(path.name) if path.suffix or size else "piped.csv"
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as file:
            yield CountedFile(name, file, report)

    def close(self) -> None:
        self._progress.stop()


@contextmanager
def progress_bar() -> Iterator[Bar]:
    """Shows only on a terminal, and leaves nothing behind."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=remarks,
        transient=True,
        redirect_stdout=False,
        disable=not remarks.is_terminal,
    ) as progress:
        yield Bar(progress)
