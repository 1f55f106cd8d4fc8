"""A version's folder: `model.json` and one `.npy` file per array, all checksummed."""

import hashlib
import io
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from app.system.files import start_sync, sync

FORMAT = 2
MANIFEST = "model.json"
# The manifest's own checksum is taken with this in its place.
BLANK_CHECKSUM = "0" * 64

Keys = tuple[str | int, ...]


class UnknownFormat(Exception):
    """The version is whole, but only a later release can read it."""


@dataclass(frozen=True)
class Provenance:
    """When and how a version came to be."""

    created_at: str
    parent: str | None
    job: str | None

    @classmethod
    def now(cls, parent: str | None = None, job: str | None = None) -> Self:
        return cls(timestamp(), parent, job)


def timestamp() -> str:
    """The present second in UTC, as the registry writes a time."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def write_version(folder: Path, state: dict[str, Any], provenance: Provenance) -> None:
    """Write a model's state into the new `folder`, and sync it."""
    folder.mkdir()
    arrays: dict[Keys, np.ndarray] = {}
    manifest = {
        "format": FORMAT,
        "checksum": BLANK_CHECKSUM,
        "origin": asdict(provenance),
        "state": _take_arrays(state, (), arrays),
        "arrays": [
            {"at": keys, **_write_array(folder / f"{index}.npy", array)}
            for index, (keys, array) in enumerate(arrays.items())
        ],
    }
    blank = orjson.dumps(manifest, option=orjson.OPT_SERIALIZE_NUMPY)
    signed = blank.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(blank).hexdigest().encode(), 1)
    (folder / MANIFEST).write_bytes(signed)
    for path in [*folder.iterdir(), folder]:
        sync(path)


def read_version(folder: Path) -> tuple[dict[str, Any], int, Provenance]:
    """The state in `folder`, its format and its origin. Damage is a ValueError or an OSError."""
    manifest = _read_manifest(folder)
    for entry in manifest["arrays"]:
        path = folder / Path(entry["file"]).name
        if _checksum(path) != entry["sha256"]:
            raise ValueError(f"{path.name} does not match its checksum")
        *parents, last = entry["at"]
        holder = manifest["state"]
        for key in parents:
            holder = holder[key]
        holder[last] = np.load(path, allow_pickle=False)
    return manifest["state"], manifest["format"], Provenance(**manifest["origin"])


def read_provenance(folder: Path) -> Provenance:
    return Provenance(**_read_manifest(folder)["origin"])


def _read_manifest(folder: Path) -> dict[str, Any]:
    signed = (folder / MANIFEST).read_bytes()
    try:
        manifest: dict[str, Any] = orjson.loads(signed)
        written_as, checksum = manifest["format"], str(manifest.get("checksum"))
        is_later = written_as > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{MANIFEST} is not a manifest") from error
    if is_later:  # Before the checksum, which a later format may take in another way.
        raise UnknownFormat(f"it is in format {written_as}, and this one reads up to {FORMAT}")
    blank = signed.replace(checksum.encode(), BLANK_CHECKSUM.encode(), 1)
    if hashlib.sha256(blank).hexdigest() != checksum:
        raise ValueError(f"{MANIFEST} does not match its checksum")
    return manifest


def _take_arrays(value: Any, keys: Keys, arrays: dict[Keys, np.ndarray]) -> Any:
    """`value` with null for each array, which goes into `arrays` under the keys that led to it."""
    match value:
        case np.ndarray():
            arrays[keys] = value
            return None
        case dict():
            return {key: _take_arrays(item, (*keys, key), arrays) for key, item in value.items()}
        case list() | tuple():
            return [_take_arrays(item, (*keys, i), arrays) for i, item in enumerate(value)]
    return value


def _write_array(path: Path, array: np.ndarray) -> dict[str, str]:
    # Not `np.save` to the file: its short write on a full disk carries no errno.
    array, header = np.asarray(array, order="C"), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    checksum = hashlib.sha256()
    with path.open("wb") as file:
        for part in (header.getbuffer(), array.reshape(-1).view(np.uint8).data):
            file.write(part)
            checksum.update(part)
        start_sync(file)
    return {"file": path.name, "sha256": checksum.hexdigest()}


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
