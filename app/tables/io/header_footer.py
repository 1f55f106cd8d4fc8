"""What people put around a table in a sheet or a CSV file: titles, the header, a total."""

from collections import Counter

from app.errors import Invalid, Notice
from app.tables.io.notices import Skipped
from app.tables.limits import check_width
from app.tables.parsing.cells import quote
from app.tables.parsing.numbers import is_number

Row = list[str]


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def find_header(rows: list[Row]) -> int:
    """The index of the header among a file's first rows, of which some are not blank."""
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    used = [index for index, cells in enumerate(filled) if any(cells)]
    width = sorted(sum(filled[index]) for index in used)[len(used) * 3 // 4]
    for index in used[:-1]:
        n_filled = sum(filled[index])
        # `,price` is not a title: it is a header whose index column has no name.
        alone = n_filled == 1 and (filled[index][0] or width > 2)
        is_comment = rows[index][0].startswith("#") and len(rows[index]) != len(rows[used[-1]])
        set_apart = not all(map(any, filled[index : index + 6]))
        narrow = 2 * n_filled <= width or (set_apart and filled[index][0] and n_filled == 2 < width)
        if width == 1 or not (alone or narrow or is_comment):
            cells = [cell for cell in rows[index] if cell.strip()]
            # A row of numbers is data, so what stands above it was the header after all.
            return used[0] if all(map(is_number, cells)) else index
    return used[0]


def column_names(header: Row, place: str) -> list[str]:
    check_width(len(header))
    names = [cell.strip() or f"unnamed_{i}" for i, cell in enumerate(header, start=1)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        first = names.index(name)
        raise Invalid(
            f"The header at {place} repeats the name {quote(name)}, in columns {first + 1} and "
            f"{names.index(name, first + 1) + 1}. Give each column a name of its own."
        )
    return names


def title_notices(above_header: list[Row]) -> list[Notice]:
    titles = [quote(" ".join(row).strip()) for row in above_header if not is_blank(row)]
    wording = "Skipped {rows} above the header, from {first}."
    return Skipped("title_skipped", wording, len(titles), titles).notices()


def blank_notices(n_blank: int) -> list[Notice]:
    return Skipped("blank_rows", "Skipped {rows}.", n_blank, noun="blank row").notices()
