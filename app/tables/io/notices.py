"""What reading had to skip or assume, told once for all the parts of the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from app.errors import Notice
from app.tables.parsing.cells import counted

MOST_EXAMPLES = 10


def listed(examples: Sequence[str], count: int) -> str:
    """The first of `count` things."""
    shown = examples[:MOST_EXAMPLES]
    return ", ".join(shown) + f" and {count - len(shown):,} more" * (count > len(shown))


@dataclass(frozen=True)
class Skipped:
    """Rows of one kind that were left out. Those of several parts add up."""

    code: str
    wording: str  # may use {rows}, {first} and {examples}
    count: int
    examples: Sequence[str] = ()
    noun: str = "row"
    by_line: bool = False  # the examples are places in a file

    def __add__(self, other: Skipped) -> Skipped:
        examples = [*self.examples, *other.examples][:MOST_EXAMPLES]
        return replace(self, count=self.count + other.count, examples=examples)

    def notices(self) -> list[Notice]:
        if not self.count:
            return []
        message = _Message(
            self.wording.format(
                rows=counted(self.count, self.noun),
                first="".join(self.examples[:1]),
                examples=listed(self.examples, self.count),
            )
        )
        message.skipped = replace(self, examples=self.examples[:MOST_EXAMPLES])
        return [Notice(self.code, message)]


def blank_notices(n_blank: int) -> list[Notice]:
    return Skipped("blank_rows", "Skipped {rows}.", n_blank, noun="blank row").notices()


class _Message(str):
    """Text that remembers what it counted, while a notice stays a code and a message."""

    skipped: Skipped


def merge_notices(notices: Iterable[Notice]) -> list[Notice]:
    """The notices of several partitions, as one table of all their rows would give them."""
    merged: dict[object, Notice] = {}
    for notice in notices:
        key = notice.message.skipped.wording if isinstance(notice.message, _Message) else notice
        earlier = merged.get(key)
        if earlier and isinstance(earlier.message, _Message):
            assert isinstance(notice.message, _Message)
            (notice,) = (earlier.message.skipped + notice.message.skipped).notices()
        merged[key] = notice
    return sorted(merged.values(), key=lambda notice: _ORDER.get(notice.code, len(_ORDER)))


def in_file(notice: Notice, name: str) -> Notice:
    """The notice with its lines placed in one file of several."""
    if not isinstance(notice.message, _Message) or not notice.message.skipped.by_line:
        return notice
    skipped = notice.message.skipped
    return replace(skipped, examples=[f"{e} of {name}" for e in skipped.examples]).notices()[0]


# From the top of a file down, whichever part came upon each first.
_ORDER = {
    code: position
    for position, code in enumerate(
        [
            *("title_skipped", "no_header", "numeric_header", "two_header_rows", "row_names"),
            *("units_skipped", "header_repeated", "blank_rows", "bad_rows_skipped"),
            *("merged_cells", "total_skipped", "footnote_skipped"),
        ]
    )
}
