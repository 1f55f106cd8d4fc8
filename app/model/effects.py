"""Partial dependence: the mean prediction when one column is set to each of some values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.model.model import Model
from app.model.outputs import Numbers
from app.model.record import Label
from app.model.reference import Reference
from app.tables.encoding.as_read import cell_of
from app.tables.encoding.columns.text import TextEncoder
from app.tables.encoding.ngrams import count_ngrams

QUANTILES = np.linspace(0, 1, 21)
MOST_LEVELS, MOST_FRAGMENTS = 50, 20
NGRAMS_TRIED, NGRAM_WEIGHT = 4000, 0.1  # the weight is about that of one in a short text
LEAST_IMPORTANCE = 1e-3  # of a fragment, beside that of the most telling
# In operations. The background shrinks to meet the first; past the second, columns are left out.
USUAL_WORK, MOST_WORK = 5 * 10**9, 5 * 10**10
FEWEST_ROWS, COLUMN_OVERHEAD, TERM_WORK = 32, 5_000_000, 20

Entry = dict[str, Any]  # a column, as the encoder describes it


class ColumnEffect(BaseModel):
    name: str
    type: str
    values: list[Label | None] = Field(
        description="Quantiles of a number or date, the commonest levels, or fragments of text."
    )
    predictions: Numbers = Field(
        description="At each value: a number, a list by target, or the probability of each class."
    )
    empty: float | list[float] | None = Field(
        None, description="The same for an empty cell: of text, or where the sample has one."
    )


class Effects(BaseModel):
    targets: list[str]
    classes: list[Label] | None
    columns: list[ColumnEffect]
    warnings: list[Notice]


@dataclass(frozen=True)
class _Grid:
    """A column's values, and for each a row that holds it. One more row may hold an empty cell."""

    values: list[Any]
    rows: Features


def has_effects(model: Model) -> bool:
    return bool(model.reference.n_rows) and not model.has_labels_only


@np.errstate(all="ignore")
def effects_of(model: Model, names: Sequence[str] | None = None) -> Effects:
    """Of the columns of these names, or of all."""
    if not has_effects(model):
        raise Invalid(
            "Effects need a sample of the training rows and a classifier's probabilities, and "
            "this model was stored without them. Fit it again."
        )
    reference, entries = model.reference, model.encoder.describe()
    position = {entry["name"]: index for index, entry in enumerate(entries)}
    asked = list(position if names is None else names)
    per_mixture = reference.mixture_work + TERM_WORK * len(entries) * reference.n_outputs
    work = len(QUANTILES) * per_mixture
    least = COLUMN_OVERHEAD + work * (1 if reference.is_linear else FEWEST_ROWS)
    shown, warnings = _most_relevant(model, asked, max(MOST_WORK // least, 1))
    mixer = reference.mixer(max(USUAL_WORK // (work * max(len(shown), 1)), FEWEST_ROWS))

    columns = []
    for name in shown:
        entry = entries[position[name]]
        grid = _GRIDS[entry["type"]](reference, entry)
        own, is_this = np.arange(len(grid.rows)), np.arange(len(entries)) == position[name]
        means = mixer.averaged(grid.rows, own, np.tile(is_this, (len(own), 1)))
        means, empty = np.split(means[:, 0] if means.shape[1] == 1 else means, [len(grid.values)])
        order = np.arange(len(means))
        if entry["type"] == "text":
            order = (means if means.ndim == 1 else means[:, -1]).argsort()
        columns.append(
            ColumnEffect(
                name=name,
                type=entry["type"],
                values=[grid.values[index] for index in order],
                predictions=means[order].tolist(),
                empty=empty[0].tolist() if len(empty) else None,
            )
        )
    targets = model.targets
    return Effects(
        targets=targets.names, classes=targets.classes, columns=columns, warnings=warnings
    )


def _most_relevant(model: Model, names: list[str], most: int) -> tuple[list[str], list[Notice]]:
    if len(names) <= most:
        return names, []
    relevance = model.record.relevance or {}
    kept = set(sorted(names, key=lambda name: -relevance.get(name, 0))[:most])
    message = (
        f"Only the {'most relevant' if relevance else 'first'} {most:,} of the {len(names):,} "
        "columns are shown, since all would take too long."
    )
    return [name for name in names if name in kept], [Notice("columns_left_out", message)]


def _at_quantiles(reference: Reference, entry: Entry) -> _Grid:
    """Real rows lend their features, so a date brings its own weekday and season."""
    sample = reference.sample
    values = sample.dense[:, entry["features"][0]]
    is_empty = (values == entry.get("mean")) & bool(entry.get("missing"))
    if entry["type"] == "number" and len(entry["features"]) > 1:
        is_empty = sample.dense[:, entry["features"][1]] > 0.5
    rows = np.flatnonzero(~is_empty)
    if len(rows):
        rows = rows[values[rows].argsort()]
        reached = sample.weights[rows].cumsum()
        rows = rows[np.searchsorted(reached[:-1], (QUANTILES - 1e-9) * reached[-1])]
        rows = rows[np.unique(values[rows], return_index=True)[1]]
    shown = _as_dates(values[rows], entry) if entry["type"] == "date" else values[rows].tolist()
    return _Grid(shown, sample.X[np.append(rows, np.flatnonzero(is_empty)[:1])])


def _as_dates(days: Array, entry: Entry) -> list[str]:
    """All in one form: midnight is written out where others have a time."""
    texts = [str(cell_of(entry, day)) for day in days.tolist()]
    has_times = any("T" in text for text in texts)
    return [f"{text}T00:00:00" if has_times and "T" not in text else text for text in texts]


def _truths(reference: Reference, entry: Entry) -> _Grid:
    rows = reference.as_features(np.zeros((2, reference.model.encoder.n_dense)))
    rows.dense[1, entry["features"]] = 1
    return _Grid([False, True], rows)


def _levels(reference: Reference, entry: Entry) -> _Grid:
    common = np.sort(np.argsort(np.negative(entry["frequencies"]), kind="stable")[:MOST_LEVELS])
    own = np.arange(len(entry["levels"])) == common[:, None]
    return _Grid([entry["levels"][level] for level in common], _holding(reference, entry, own))


def _fragments(reference: Reference, entry: Entry) -> _Grid:
    """Each is the whole of the cell, so that `/predict` can repeat it."""
    parts = reference.model.encoder.parts
    encoder = next(part for part in parts if entry["name"] in part.columns)
    assert isinstance(encoder, TextEncoder)
    texts, seen = list[str](), set[str]()
    for ngram in _by_importance(reference, entry):
        # Neighbouring n-grams of a word share all but one character, and count once.
        text, pieces = ngram.strip(), {ngram, ngram[1:], ngram[:-1]}
        if seen.isdisjoint(pieces) and not any(text in other or other in text for other in texts):
            texts.append(text)
        seen |= {piece for piece in pieces if len(piece) > 2}
        if len(texts) == MOST_FRAGMENTS:
            break
    counts = count_ngrams([*texts, ""], encoder.shortest, encoder.longest)
    own = encoder.weigh(counts) if texts else np.zeros((1, len(encoder.ngrams)))
    return _Grid(texts, _holding(reference, entry, own))


def _by_importance(reference: Reference, entry: Entry) -> list[str]:
    """Common n-grams, by how far a little of each moves the scores, and how much of it there is."""
    from scipy.sparse import eye_array

    ngrams, means = entry["ngrams"], reference.sample.mean[entry["features"]]
    legibility = np.array([len(ngram.strip()) for ngram in ngrams]) ** 2
    tried = np.argsort(-means * legibility, kind="stable")[:NGRAMS_TRIED]
    alone = eye_array(len(ngrams) + 1, len(ngrams), format="csr")[np.append(tried, len(ngrams))]
    X = _holding(reference, entry, NGRAM_WEIGHT * alone)
    X.dense[:] = reference.sample.mean[: X.dense.shape[1]]
    scores = reference.model.decision_function(X)
    importance = np.square(scores[:-1] - scores[-1]).sum(axis=1) * (means * legibility)[tried]
    order = np.argsort(-importance, kind="stable")
    order = order[importance[order] > LEAST_IMPORTANCE * importance.max()]
    return [ngrams[index] for index in tried[order]]


def _holding(reference: Reference, entry: Entry, own: Any) -> Features:
    """Rows with these values of a column's sparse features."""
    from scipy.sparse import coo_array, csr_array

    encoder, found = reference.model.encoder, coo_array(own, dtype=float)
    places = found.row, np.subtract(entry["features"], encoder.n_dense)[found.col]
    shape = found.shape[0], encoder.n_features - encoder.n_dense
    return Features(np.zeros((shape[0], encoder.n_dense)), csr_array((found.data, places), shape))


_GRIDS: dict[str, Callable[[Reference, Entry], _Grid]] = {
    "number": _at_quantiles,
    "date": _at_quantiles,
    "boolean": _truths,
    "category": _levels,
    "text": _fragments,
}
