"""Finds a table's column by a name that may differ in case or spacing."""

from functools import cached_property, lru_cache

from app.errors import Invalid
from app.tables.parsing.cells import normalize, quote, quote_list

_REMEMBERED_CHARACTERS, _REMEMBERED_OTHERS = 4096, 100


class NameIndex(dict[str, str | None]):
    """Maps any name to the column that has it exactly, or else but for case and spaces, or None."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(zip(names, names, strict=True))
        self._names = names

    def __missing__(self, name: str) -> str | None:
        matches = self.by_key.get(normalize(name), [None])
        if len(matches) > 1:
            raise Invalid(
                f"The name {quote(name)} could mean any of the columns {quote_list(matches)}. "
                "Spell it exactly, or rename one of them."
            )
        if len(self) < len(self._names) + _REMEMBERED_OTHERS and len(name) < _REMEMBERED_CHARACTERS:
            self[name] = matches[0]
        return matches[0]

    @cached_property
    def by_key(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self._names:
            folded.setdefault(normalize(name), []).append(name)
        return folded


def index_of(names: list[str]) -> NameIndex:
    """A client sends the same names again and again."""
    is_short = len("".join(names)) <= _REMEMBERED_CHARACTERS
    return (_recalled if is_short else NameIndex)(tuple(names))


_recalled = lru_cache(maxsize=64)(NameIndex)
