"""The files that a `source` names, and the columns that their folders' names hold."""

import re
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from app.errors import Invalid
from app.tables.parsing.cells import quote

# What Spark, editors and spreadsheet programs leave beside the data: _SUCCESS, .part.crc, ~$a.xlsx.
_HIDDEN = re.compile(r"[.]|~\$|_[^=]*$")
_WILDCARD = re.compile(r"[*?[]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Source(NamedTuple):
    folder: Path  # the part of the pattern before any wildcard
    paths: list[Path]  # in order of name


def resolve_source(pattern: str, data_dir: Path | None) -> Source:
    """The files that a path, a folder or a glob names under `data_dir`."""
    if data_dir is None:
        raise Invalid("`source` is turned off. Upload the file, or set RIDGED_DATA_DIR.")
    relative = PurePosixPath(pattern)
    if relative.is_absolute() or ".." in relative.parts or re.match(r"\w+:[/\\]", pattern):
        raise Invalid(
            f"`source` is {quote(pattern)}, but must be a path or glob inside the data folder: "
            "not a URL, not absolute, and without `..`."
        )
    root = data_dir.resolve()
    try:
        folder, matches = _matches(root, relative)
        # A link that leads outside is passed over like a missing file, so nothing is revealed.
        inside = [path for path in matches if path.resolve().is_relative_to(root)]
        paths = sorted(path for path in inside if path.is_file())
    except OSError, ValueError, IndexError, RuntimeError:
        paths = []
    if not paths:
        raise Invalid(
            f"`source` {quote(pattern)} matches no file inside the data folder. Check the path."
        )
    return Source(folder, paths)


def folder_columns(relative: Path) -> dict[str, str | None]:
    """The cells that Hive's layout keeps out of a file: year=2024/city=Oslo/part-0.parquet."""
    pairs = (folder.partition("=") for folder in relative.parts[:-1])
    return {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }


def _matches(root: Path, relative: PurePosixPath) -> tuple[Path, list[Path]]:
    named = root / relative
    if named.is_file():  # taken literally, even if it is called sales[1].csv
        return named.parent, [named]
    if relative.parts and named.is_dir():
        folder, globs = named, ["**"]
    else:
        fixed = list(takewhile(lambda part: not _WILDCARD.search(part), relative.parts))
        folder, globs = root.joinpath(*fixed), list(relative.parts[len(fixed) :])
    if globs[-1] == "**":
        globs.append("*")
    asked_for = list(filter(_HIDDEN.match, globs))

    def is_shown(name: str) -> bool:
        return not _HIDDEN.match(name) or any(fnmatchcase(name, glob) for glob in asked_for)

    found = folder.glob("/".join(globs)) if folder.resolve().is_relative_to(root) else ()
    return folder, [path for path in found if all(map(is_shown, path.relative_to(folder).parts))]
