"""The labels of a classifier: they match as categories do, and come back as they were typed."""

import numpy as np

from app.errors import Invalid
from app.tables.column import Column
from app.tables.limits import MAX_CLASSES
from app.tables.parsing.cells import TRUTH, Cell, Indices, Label, level_key, level_text, quote
from app.tables.parsing.missing import na_is_a_code
from app.tables.parsing.number_reader import PLAIN, NumberReader
from app.tables.parsing.numbers import parse_number


def labels_in(column: Column) -> list[Label]:
    """Commonest spelling first. CSV has no types, so its labels get one."""
    (values, codes), marks = column.distinct, column.origin.marks
    counts = np.bincount(codes, minlength=len(values)).tolist()
    ranked = sorted(zip(counts, values, strict=True), key=lambda pair: (-pair[0], str(pair[1])))
    cells = [value for _, value in ranked if not marks.is_empty(value)]
    if column.origin.all_text:
        if set(map(level_key, cells)) <= {"true", "false"}:
            return [level_key(cell) == "true" for cell in cells]
        numbers = [parse_number(cell, ".") for cell in cells]
        if list(map(level_key, numbers)) == list(map(level_key, cells)):
            cells = list(numbers)
    if any(isinstance(cell, float) and np.isinf(cell) for cell in cells):
        PLAIN.read(column)  # refuses the cell by its place
    # Only all the rows together show whether NA is a class.
    undecided = ["NA"] if marks.given is None and "NA" in values else []
    return [*map(_label, cells), *undecided]


def sorted_classes(name: str, labels: list[Label], marks_given: bool) -> list[Label]:
    others = [label for label in labels if label != "NA"]
    if not marks_given and not na_is_a_code(list(map(str, others))):
        labels = others
    first_spelling = {level_key(label): label for label in reversed(labels)}
    if len(first_spelling) > MAX_CLASSES:
        raise Invalid(
            f"Target {quote(name)} has {len(first_spelling):,} different labels and a classifier "
            f"takes at most {MAX_CLASSES:,}. Merge the rare ones, or choose another target."
        )
    return sorted(
        first_spelling.values(),
        key=lambda label: (1, 0, level_key(label)) if isinstance(label, str) else (0, label, ""),
    )


def class_positions(column: Column, classes: list[Label], reader: NumberReader | None) -> Indices:
    """Each row's class: one past the last if its cell is empty, and -1 if it is unknown."""
    (cells, codes), marks = column.distinct, column.origin.marks
    known = {level_key(label): position for position, label in enumerate(classes)}
    are_numbers = not any(isinstance(label, str) for label in classes)
    sentinels = reader.substitutes if reader else {}

    def position(cell: Cell) -> int:
        key = level_key(cell)
        if key in known:
            return known[key]
        if marks.is_gap(cell) if are_numbers else marks.is_empty(cell):
            return len(classes)
        if key in TRUTH:  # a boolean or a bit may also be given as the other, or as yes or no
            return known.get(level_key(bool(TRUTH[key])), known.get(level_key(TRUTH[key]), -1))
        value = parse_number(cell, (reader and reader.decimal) or ".") if are_numbers else None
        if value is None:
            return -1
        return len(classes) if value in sentinels else known.get(level_key(value), -1)

    positions: Indices = np.array(list(map(position, cells)), np.intp)[codes]
    return positions


def _label(cell: Cell) -> Label:
    if isinstance(cell, bool):
        return cell
    if isinstance(cell, int | float) and abs(cell) < 2**63:
        return int(cell) if cell == int(cell) else float(level_text(cell))
    return level_text(cell)
