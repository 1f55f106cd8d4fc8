"""Tries arro3 on a file in a process of its own, since a damaged file can make it abort."""

import io
import subprocess
import sys
from pathlib import Path
from typing import Any


def open_reader(function: str, content: bytes | Path) -> Any:
    """`function` is one of `arro3.io`'s readers."""
    import arro3.io

    return getattr(arro3.io, function)(
        io.BytesIO(content) if isinstance(content, bytes) else content
    )


def can_be_read(function: str, content: bytes | Path, n_rows: int | None) -> bool:
    """As far as `n_rows`, or else to its end."""
    command = [sys.executable, "-P", __file__, function, str(n_rows or sys.maxsize)]
    path, given = ([], content) if isinstance(content, bytes) else ([str(content)], b"")
    ended = subprocess.run([*command, *path], input=given, capture_output=True, check=False)
    return ended.returncode == 0


def main(function: str, n_rows: str, path: str = "") -> None:
    n_left = int(n_rows)
    for batch in open_reader(function, Path(path) if path else sys.stdin.buffer.read()):
        if (n_left := n_left - batch.num_rows) <= 0:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
