"""What the registry holds under one name: its versions and aliases."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError

from app.errors import Damaged, NotFound
from app.registry.format import timestamp
from app.registry.refs import Ref
from app.system.files import replace_file, sync

NAME_FILE = "name.json"
DELETED = ".deleted"
REMOVED = ".removed"
MAX_MOVES = 100
VERSION_FOLDER = re.compile(rf"([1-9][0-9]{{0,17}})({re.escape(DELETED)})?")


class Move(BaseModel):
    version: int
    at: str | None = Field(description="When, in UTC. Null for a move under release 0.1.")


class NameState(BaseModel):
    """The part of a name that changes, as `name.json` holds it."""

    aliases: dict[str, int] = {}
    moves: dict[str, list[Move]] = {}  # Of each alias, oldest first.
    last_version: int = 0  # Versions up to this one have been used, though they may be gone.

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return cls()
        except ValidationError as error:
            raise Damaged(
                f"{path.parent.name}/{path.name} in the registry is damaged. Restore it from a "
                "backup, or remove it and set the aliases again."
            ) from error

    def history(self, alias: str) -> list[Move]:
        """The versions that `alias` has pointed at, the present one last."""
        moves = self.moves.get(alias, [])
        # Release 0.1 wrote no moves, and its command kept one step back in a second alias.
        if not moves and (previous := self.aliases.get(f"{alias}.previous")):
            moves = [Move(version=previous, at=None)]
        if not moves or moves[-1].version != self.aliases[alias]:
            moves = [*moves, Move(version=self.aliases[alias], at=None)]
        return moves

    def point(self, alias: str, number: int) -> None:
        if self.aliases.get(alias) != number:
            earlier = self.history(alias) if alias in self.aliases else []
            move = Move(version=number, at=timestamp())
            self.aliases[alias], self.moves[alias] = number, [*earlier, move][-MAX_MOVES:]

    def write(self, path: Path) -> None:
        replace_file(path, self.model_dump_json().encode())


class Version(NamedTuple):
    name: str
    number: int
    # Tells a version from another registry's of the same number that was moved into its place.
    stamp: int = 0

    def __str__(self) -> str:
        return f"{self.name}:{self.number}"


@dataclass(frozen=True)
class Entry:
    """A name's folder as it was when read. With no versions, the name does not exist."""

    folder: Path
    versions: list[int]
    deleted: list[int]  # Versions whose folders have yet to be removed.
    removed: list[str]  # Aliases marked as gone, though `name.json` may still list them.

    @classmethod
    def read(cls, folder: Path) -> Self:
        children: list[str] = []
        with suppress(FileNotFoundError, NotADirectoryError):
            children = os.listdir(folder)  # noqa: PTH208 (a Path for each version is slow)
        found = [match for child in children if (match := VERSION_FOLDER.fullmatch(child))]
        versions = sorted(int(match[1]) for match in found if not match[2])
        deleted = [int(match[1]) for match in found if match[2]]
        removed = [child.removesuffix(REMOVED) for child in children if child.endswith(REMOVED)]
        return cls(folder, versions, deleted, removed)

    @property
    def name(self) -> str:
        return self.folder.name

    def state(self) -> NameState:
        state = NameState.read(self.folder / NAME_FILE)
        for alias in self.removed:
            state.aliases.pop(alias, None)
            state.moves.pop(alias, None)
        return state

    def mark_removed(self, alias: str) -> None:
        """An empty file needs no space, so this works on a full disk."""
        (self.folder / f"{alias}{REMOVED}").touch()
        sync(self.folder)

    def save(self, state: NameState) -> None:
        """Write `state`, which takes the place of the marks too."""
        state.write(self.folder / NAME_FILE)
        for alias in self.removed:
            (self.folder / f"{alias}{REMOVED}").unlink()
            sync(self.folder)

    def number_of(self, ref: Ref) -> int:
        """The existing version that `ref` means."""
        if not self.versions:
            raise NotFound(f"There is no model named '{self.name}'. GET /models lists the names.")
        number = self.versions[-1] if ref.number is None else ref.number
        if ref.alias is not None:
            aliases = self.state().aliases
            if ref.alias not in aliases:
                raise NotFound(
                    f"Model '{self.name}' has no alias '{ref.alias}'. Set it with "
                    f"PUT /models/{self.name}/aliases/{ref.alias}."
                )
            number = aliases[ref.alias]
        if number not in self.versions:
            raise NotFound(
                f"There is no model {self.name}:{number}. The newest version is "
                f"{self.versions[-1]}; GET /models lists them all."
            )
        return number
