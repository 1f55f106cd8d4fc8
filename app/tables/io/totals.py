"""Rows that sum up other rows: totals, subtotals and averages, above or below their groups.

A label only makes a row a suspect, since Total is also a company and Average a grade. Its numbers
must bear the label out.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from app.errors import Invalid
from app.tables.io.notices import Skipped, merge_notices
from app.tables.parsing.cells import Floats, Indices, quote
from app.tables.parsing.numbers import parse_quantity
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_SUMS = (
    r"(sub|grand)?total(s|e|es|t)?|(sub)?totaal|totaux|sum|(zwischen|gesamt)?summe|(ins)?gesamt"
    r"|(gesamt)?ergebnis|summa|suma|som|soma|somme|razem|celkem|toplam|yhteensä|итого|всего"
    r"|overall|合計|合计|総計|总计|小計|小计|합계"
)
_MEANS = r"averages?|avg|mean|mittelwert|durchschnitt|moyenne|media|promedio|gemiddelde|平均"
_OTHERS = r"min(imum)?|max(imum)?|median|std|stdev|sd|std\.? dev(iation)?|count"
_LABEL = rf"(?i)\b({_SUMS}|{_MEANS})\b|^\s*(all( \w+)?|{_OTHERS})[\s:.]*$"
_ANY_WORD = re.compile(rf"(?i)\b({_SUMS}|{_MEANS}|{_OTHERS}|all)\b")
_MEAN = re.compile(rf"(?i)\b({_MEANS})\b")
_OTHER = re.compile(rf"(?i)\s*({_OTHERS})[\s:.]*")
_LONGEST_LABEL, _FEW_ROWS = 60, 50
_LABEL_COLUMNS, _NUMBER_COLUMNS = 5, 12  # from the left; and from each side
# A table with such rows has one near its top or its bottom, so other tables are not searched.
_EDGE_ROWS = 1_000
_MOST_SUSPECTS = 50_000  # a label that is commoner still is a level
_OPEN_GROUPS = 64
_TOLERANCE = 2e-3  # the cells are often rounded, and their total is not
_FEWEST_ROWS, _MANY_TERMS = 3, 5


def without_totals(table: Table) -> Table:
    if table.n_rows < _FEWEST_ROWS or not ends_suggest_totals(table, table):
        return table
    return without_rows(table, Ledger.of(table).totals())


def without_rows(table: Table, totals: dict[int, str]) -> Table:
    """`totals` holds labels by row."""
    if not totals:
        return table
    labels = [quote(label) if label else "one without a label" for label in totals.values()]
    wording = "Skipped {rows} of totals or averages: {examples}."
    skipped = Skipped("total_skipped", wording, len(labels), labels)
    table = table.take(np.delete(np.arange(table.n_rows), list(totals)))
    table.notices = merge_notices([*table.notices, *skipped.notices()])
    return table


def totals_between(totals: dict[int, str], start: int, stop: int) -> dict[int, str]:
    """Those of a run of rows, by their place in it."""
    return {row - start: label for row, label in totals.items() if start <= row < stop}


def text_suggests_totals(head: str, tail: str, delimiter: str) -> bool:
    """Judged by the two ends of a text, before it is read."""
    last_line = tail.rstrip("\r\n").rpartition("\n")[2]
    return last_line.startswith(delimiter) or any(map(_ANY_WORD.search, (head, tail)))


def could_hold_totals(
    n_rows: int, starts_blank: bool, texts: Iterable[tuple[int, Iterable[str]]]
) -> bool:
    """By whether the last row `starts_blank`, and by the columns of text with their positions."""
    if n_rows < _FEWEST_ROWS:
        return False
    cells = set[str]().union(*(cells for at, cells in texts if at < _LABEL_COLUMNS))
    short = (cell for cell in cells if len(cell) <= _LONGEST_LABEL)
    return starts_blank or any(map(_has_label_word, short))


@lru_cache(maxsize=4096)
def _has_label_word(cell: str) -> bool:
    return _ANY_WORD.search(cell) is not None


def ends_suggest_totals(first: Table, last: Table) -> bool:
    """Judged by the top of a file's first partition and the bottom of its last."""
    if first is last and first.n_rows <= 2 * _EDGE_ROWS:
        return _starts_blank(last) or bool(_labels(first))
    top, bottom = first.take(slice(_EDGE_ROWS)), last.take(slice(-_EDGE_ROWS, None))
    above, below = _labels(top), _labels(bottom)
    counts = Counter([*above.values(), *below.values()])
    rare = {label for label, count in counts.items() if count < _MANY_TERMS}
    last_label = below.get(bottom.n_rows - 1)
    if last_label in rare or any(not (_MEAN.search(r) or _OTHER.fullmatch(r)) for r in rare):
        return True
    # A common label is a level, unless the last row outweighs the rest or the top shows totals.
    columns = _tallied_names(bottom) if last_label or _starts_blank(bottom) else []
    if any(_outweighs(_numbers(bottom, name)) for name in columns):
        return True
    return bool(above and Ledger.of(top, at_end=False).totals())


@dataclass(frozen=True)
class Ledger:
    """The suspects of a table with the tallies above them. Those of partitions join with `+`."""

    n_rows: int
    tally: Floats  # (4, columns): sums, sums of squares, filled cells, cells other than 0
    rows: Indices
    labels: Sequence[str]
    values: Floats  # (suspects, columns)
    above: Floats  # (suspects, 4, columns)

    @classmethod
    def of(cls, table: Table, at_end: bool = True) -> Ledger:
        labels = {table.n_rows - 1: ""} if at_end and _starts_blank(table) else {}
        labels |= _labels(table)
        rows = np.array(sorted(labels), dtype=np.int64)
        names = _tallied_names(table)
        values = np.zeros((len(rows), len(names)))
        sums = np.zeros((len(rows) + 1, 4, len(names)))
        for position, name in enumerate(names):
            numbers = _numbers(table, name)
            values[:, position] = numbers[rows]
            with np.errstate(all="ignore"):
                running = _tallied(np.append(np.nan, numbers)).cumsum(axis=1)
            sums[:, :, position] = running[:, np.append(rows, table.n_rows)].T
        return cls(
            table.n_rows, sums[-1], rows, [labels[r] for r in rows.tolist()], values, sums[:-1]
        )._few()

    def __add__(self, below: Ledger) -> Ledger:
        with np.errstate(all="ignore"):
            return Ledger(
                self.n_rows + below.n_rows,
                self.tally + below.tally,
                np.append(self.rows, self.n_rows + below.rows),
                [*self.labels, *below.labels],
                np.vstack([self.values, below.values]),
                np.vstack([self.above, self.tally + below.above]),
            )._few()

    def totals(self) -> dict[int, str]:
        """The labels of the rows that do sum up others, by row."""
        n = len(self.rows)
        last = set(np.flatnonzero(self.n_rows - self.rows == n - np.arange(n)).tolist())
        # Minimum, Median and the like cannot be checked, but they end a table with a row that can.
        others = {i for i in last if _OTHER.fullmatch(self.labels[i])}
        with np.errstate(all="ignore"):
            found = self._summing_above(set(), lenient=True)
            upside_down = self._reversed()._summing_above({n - 1 - i for i in found})
            if len(upside_down) > len(found):
                found = self._summing_above({n - 1 - i for i in upside_down}, lenient=True)
            if others and not found & last:
                without_others = self._summing_above(found | others, lenient=True)
                found = without_others if without_others & (last - others) else found
        found |= set(range(min(found & last, default=n), n))
        return {int(self.rows[i]): self.labels[i] for i in sorted(found)}

    def _summing_above(self, known: set[int], lenient: bool = False) -> set[int]:
        """The `known` suspects, and those that sum up a run of rows that ends just above them."""
        left_out = np.zeros_like(self.tally)
        starts, after_suspect = [left_out, left_out], left_out
        found: dict[int, int] = {}
        credit = Counter[str]()
        for i, label in enumerate(self.labels):
            is_last = lenient and self.n_rows - self.rows[i] == len(self.rows) - i
            if i not in known and credit[label] < -_MANY_TERMS and not is_last:
                continue
            data, own = self.above[i] - left_out, _tallied(self.values[i])
            runs = data - np.array([starts[0], after_suspect, *starts[-_OPEN_GROUPS:]])
            n_terms = _MANY_TERMS if i in known else _terms(label, self.values[i], runs, is_last)
            credit[label] += 1 if n_terms else -1
            if n_terms:
                found[i], left_out = n_terms, left_out + own
                starts += [] if _OTHER.fullmatch(label) else [data]
            else:
                after_suspect = data + own
        # Among many rows of one level, a few match by chance.
        kept = {
            i
            for i, n_terms in found.items()
            if credit[self.labels[i]] > 0 or (n_terms >= _MANY_TERMS and self._is_last_sum(i))
        }
        return known | kept if any(found[i] > 1 for i in kept) else known

    def _is_last_sum(self, i: int) -> bool:
        return self.rows[i] == self.n_rows - 1 and not _MEAN.search(self.labels[i])

    def _reversed(self) -> Ledger:
        below = self.tally - self.above - _tallied(self.values).swapaxes(0, 1)
        rows = self.n_rows - 1 - self.rows
        return Ledger(
            self.n_rows, self.tally, rows[::-1], self.labels[::-1], self.values[::-1], below[::-1]
        )

    def _few(self) -> Ledger:
        if len(self.rows) <= _MOST_SUSPECTS:
            return self
        ends = [0, -1]
        labels = [self.labels[i] for i in ends]
        return replace(
            self,
            rows=self.rows[ends],
            labels=labels,
            values=self.values[ends],
            above=self.above[ends],
        )


def _terms(label: str, values: Floats, runs: Floats, is_last: bool) -> int:
    """How many cells the row sums up or averages in one of these runs; 0 if its label is wrong."""
    sums, squares, filled, terms = runs.swapaxes(0, 1)
    used = np.abs(values) > 0
    margin = _TOLERANCE * np.abs(values)
    varies = squares * filled > (1 + 1e-9) * sums**2
    is_mean = used & varies & (np.abs(sums / filled - values) <= 2 * margin + _rounding(values))
    is_sum = used & (np.abs(sums - values) <= margin)
    most = 2 * (is_sum | is_mean).sum(axis=1) >= used.sum()
    n_summed = (terms * is_sum).max(axis=1)
    if _OTHER.fullmatch(label):
        return 0
    if _MEAN.search(label):
        counts = (filled * is_mean).max(axis=1)
        holds = (2 * is_mean.sum(axis=1) > used.sum()) & (counts >= _MANY_TERMS)
        # Any long run has about the same mean, so only the whole table and the last group count.
        holds[int(is_last) : -1 if filled[-1].any() else -2] = False  # -2: below its total
    elif label:
        counts, holds = n_summed, most | (n_summed >= (2 if is_last else _MANY_TERMS))
    else:
        counts, holds = n_summed, (is_sum == used).all(axis=1) & (n_summed >= _MANY_TERMS)
    return int((counts * holds).max())


def _rounding(values: Floats) -> Floats:
    """Half of the last digit shown, where that leaves two digits to compare."""
    steps = [
        step * (np.abs(values / step - np.round(values / step)) < 1e-6) for step in (1, 0.1, 0.01)
    ]
    step: Floats = np.max(steps, axis=0)
    return step / 2 * (np.abs(values) >= 10 * step)


def _tallied(values: Floats) -> Floats:
    filled = ~np.isnan(values)
    values = np.where(filled, values, 0)
    return np.stack([values, values**2, filled, values != 0])


def _numbers(table: Table, name: str) -> Floats:
    """All NaN for a column of anything else."""
    with suppress(Invalid):
        text = table.column(name).text_series
        probed = [0] if text is None else text.drop_nulls().head(_FEW_ROWS).to_list()
        if any(parse_quantity(cell, mark) for cell in probed for mark in ".,"):
            # No message is shown, so none needs the file searched for its line.
            return replace(table, origin=replace(table.origin, place=str)).numbers(name)
    return np.full(table.n_rows, np.nan)


def _label_columns(table: Table) -> list[pl.Series]:
    columns = []
    for name in table.names[:_LABEL_COLUMNS]:
        with suppress(Invalid):
            columns.append(table.column(name).text_series)
    return [text for text in columns if text is not None]


def _labels(table: Table) -> dict[int, str]:
    """By row. Of two in one row, that on the left."""
    labels: dict[int, str] = {}
    for text in reversed(_label_columns(table)):
        if len(text) <= _FEW_ROWS and not _ANY_WORD.search("\n".join(filter(None, text.to_list()))):
            continue  # cheaper than a trip to Polars
        rows = (text.str.contains(_LABEL) & (text.str.len_bytes() <= _LONGEST_LABEL)).arg_true()
        labels.update(zip(rows.to_list(), text.gather(rows).str.strip_chars(), strict=True))
    return labels


def _starts_blank(table: Table) -> bool:
    """Whether the last row does, as a total without a label would."""
    with suppress(Invalid, IndexError):
        return table.column(table.names[0]).cells[-1] in (None, "")
    return False


def _outweighs(numbers: Floats) -> bool:
    return bool(np.abs(numbers[-1]) > 2 * np.fmax.reduce(np.abs(numbers[:-1]), initial=0))


def _tallied_names(table: Table) -> list[str]:
    return list(dict.fromkeys(table.names[:_NUMBER_COLUMNS] + table.names[-_NUMBER_COLUMNS:]))
