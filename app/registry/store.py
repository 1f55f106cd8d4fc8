"""The registry folder: reading versions, and every change to them, under one lock per name."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from app.errors import Conflict, Damaged, NotFound
from app.model.model import Model
from app.registry.catalog import DELETED, Entry, Move, NameState, Version
from app.registry.codec import size
from app.registry.format import Provenance, UnknownFormat, read_provenance, read_version
from app.registry.migrations import migrated
from app.registry.refs import NAME, Ref, checked_name
from app.registry.schema import load_model
from app.system.files import Scratch, lock, sync

# What the Python objects of a model take, besides its arrays.
MODEL_OVERHEAD = 32 * 2**10


@dataclass(frozen=True)
class StoredModel:
    version: Version
    provenance: Provenance
    model: Model
    nbytes: int

    @cached_property
    def ref(self) -> str:
        return str(self.version)

    def record(self) -> dict[str, Any]:
        return model_record(
            self.version, self.provenance, self.model.record.model_dump(mode="json")
        )


def model_record(
    version: Version, provenance: Provenance, fit_record: dict[str, Any]
) -> dict[str, Any]:
    """The model record, as the API answers it."""
    return {
        "model": str(version),
        "name": version.name,
        "version": version.number,
        "created_at": provenance.created_at,
        "parent": provenance.parent,
        **fit_record,
    }


class Registry:
    """Any number of processes may share one folder. Every method may block on the disk."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._staging = root / ".staging"

    def entries(self, after: str = "") -> Iterator[Entry]:
        """The names that sort after `after`, in order."""
        for name in sorted(path.name for path in self.root.iterdir()):
            if name > after and re.fullmatch(NAME, name) and (entry := self.entry(name)).versions:
                yield entry

    def entry(self, name: str) -> Entry:
        return Entry.read(self.root / checked_name(name))

    def resolve(self, ref: Ref) -> Version:
        while True:
            entry = self.entry(ref.name)
            try:
                number = entry.number_of(ref)
                return Version(ref.name, number, (entry.folder / str(number)).stat().st_ctime_ns)
            except NotFound, FileNotFoundError:
                if self.entry(ref.name) == entry:  # Otherwise it changed while it was being read.
                    raise

    def open(self, ref: str) -> StoredModel:
        """The model that `ref` means now, read from the disk and checked."""
        while True:
            version = self.resolve(Ref.parse(ref))
            with suppress(NotFound):  # Deleted since: the ref means another version now, or none.
                return self.load(version)

    def load(self, version: Version) -> StoredModel:
        folder = self._folder(version)
        try:
            state, written_as, provenance = read_version(folder)
            model = load_model(migrated(state, written_as))
            # Prepared centres, and Python objects for names and curves, double it at most.
            return StoredModel(version, provenance, model, 2 * size(state) + MODEL_OVERHEAD)
        except UnknownFormat as error:
            raise Conflict(
                f"Model {version} was stored by a newer release of ridged: {error}. Upgrade this "
                "server, or use an earlier version of the model."
            ) from error
        except (OSError, ValueError, KeyError, TypeError) as error:
            if not folder.exists():
                raise NotFound(f"Model {version} has been deleted.") from error
            cause = str(error).replace(f"{folder}/", "")
            raise Damaged(
                f"Model {version} is damaged ({cause}). Restore its folder from a backup, or "
                f"remove it with DELETE /models/{version}."
            ) from error

    def provenance(self, ref: Ref) -> Provenance:
        return read_provenance(self._folder(self.resolve(ref)))

    def staging(self) -> Scratch:
        """A place to write a version aside, from which `commit` can rename it."""
        return Scratch(self._staging)

    def remove_stale(self) -> None:
        """Remove what crashed processes left half-written."""
        Scratch.remove_stale(self._staging)

    def commit(
        self,
        name: str,
        staged: Path,
        *,
        newest: int | None = None,
        announce: Callable[[Version], None] | None = None,
    ) -> Version:
        """Make the folder `staged` the next version of `name`, provided `newest` still is.

        `announce` hears the version just before it appears.
        """
        with self._locked(name) as entry:
            if newest is not None and entry.versions[-1:] != [newest]:
                raise Conflict(
                    f"{name}:{newest} stopped being the newest version during this update, so "
                    "the rows were not added. Send the update again."
                )
            if entry.folder.is_file():
                raise Conflict(f"A file in the registry is named '{name}'. Choose another name.")
            version = Version(name, self._last_used(entry) + 1)
            if announce is not None:
                announce(version)
            entry.folder.mkdir(exist_ok=True)
            staged.rename(self._folder(version))
            sync(entry.folder)
            if not entry.versions:
                sync(self.root)
        return version

    def delete(self, ref: Ref) -> None:
        """Delete one version or, for a bare name, all of them."""
        self.resolve(ref)  # An unknown name should not get a lock file.
        with self._locked(ref.name) as entry:
            number = entry.number_of(ref)
            doomed = entry.versions if ref.is_bare else [number]
            for alias, target in entry.state().aliases.items():
                if target in doomed:
                    raise Conflict(
                        f"The alias '{alias}' points at {ref.name}:{target}. Move it, or remove it "
                        f"with DELETE /models/{ref.name}/aliases/{alias}, and delete again."
                    )
            for number in doomed:  # A rename needs no space, so a full disk can be cleared.
                (entry.folder / str(number)).rename(entry.folder / f"{number}{DELETED}")
            sync(entry.folder)
            self._clear_deleted(self.entry(ref.name))

    def set_alias(
        self, name: str, alias: str, number: int, expected: int | None = None
    ) -> int | None:
        """Point `alias` at a version that loads, if it points at `expected`. Returns its last."""
        checked_name(alias)
        self.load(self.resolve(Ref(name, number)))
        with self._locked(name) as entry:
            state = entry.state()
            previous = state.aliases.get(alias)
            if expected not in (None, previous):
                raise Conflict(
                    f"{name}@{alias} no longer points at version {expected}, so it was not moved. "
                    "See where it points now, and decide again."
                )
            state.point(alias, entry.number_of(Ref(name, number)))
            entry.save(state)
        return previous

    def alias_history(self, name: str, alias: str) -> list[Move]:
        """The versions that `alias` has pointed at, the present one last."""
        self.resolve(Ref(name))
        return _with_alias(self.entry(name), alias).history(alias)

    def remove_alias(self, name: str, alias: str) -> int:
        """Remove `alias`, and return the version it pointed at."""
        self.resolve(Ref(name))
        with self._locked(name) as entry:
            state = _with_alias(entry, alias)
            entry.mark_removed(alias)
            with suppress(OSError):  # On a full disk, the mark stays until the next change.
                marked = self.entry(name)
                marked.save(marked.state())
        return state.aliases[alias]

    @contextmanager
    def _locked(self, name: str) -> Iterator[Entry]:
        locks = self.root / ".locks"
        locks.mkdir(exist_ok=True)
        with lock(locks / checked_name(name)):
            yield self.entry(name)

    def _clear_deleted(self, entry: Entry) -> None:
        """Free the space of deleted versions, and only then note their numbers as used."""
        remains = [entry.folder / f"{number}{DELETED}" for number in entry.deleted]
        for path in (path for folder in remains for path in folder.glob("*")):
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):  # On a disk that is still full, the empty folders keep the numbers.
            state = entry.state()
            state.last_version = self._last_used(entry)
            if entry.versions:
                entry.save(state)
            else:
                self._retired(entry.name).parent.mkdir(exist_ok=True)
                state.write(self._retired(entry.name))
            for folder in remains if entry.versions else [entry.folder]:
                shutil.rmtree(folder)

    def _last_used(self, entry: Entry) -> int:
        retired = NameState.read(self._retired(entry.name))
        return max(
            retired.last_version, entry.state().last_version, *entry.versions, *entry.deleted
        )

    def _retired(self, name: str) -> Path:
        """Where a deleted name's last version number is remembered."""
        return self.root / ".retired" / f"{name}.json"

    def _folder(self, version: Version) -> Path:
        return self.root / version.name / str(version.number)


def _with_alias(entry: Entry, alias: str) -> NameState:
    state = entry.state()
    if checked_name(alias) not in state.aliases:
        raise NotFound(f"Model '{entry.name}' has no alias '{alias}'. GET /models lists them.")
    return state
