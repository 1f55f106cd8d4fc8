"""A classifier's part of the report: which classes it confuses, and how its probabilities hold."""

import math
from dataclasses import dataclass

import numpy as np

from app.api.pages.plot import Axis, PercentAxis, Plot, Series
from app.model.describe import MAX_CLASSES_SHOWN
from app.model.record import Calibration, Diagnostics, FitRecord, Label, Residuals
from app.tables.parsing.cells import level_text

# Past either, the columns are numbered and hold percentages alone. Two classes always have names.
MAX_NAMED_COLUMNS, CHARACTERS_ACROSS = 4, 45


@dataclass(frozen=True)
class Cell:
    weight: float
    share: float  # of the actual class

    @property
    def shade(self) -> int:
        return math.ceil(3 * min(self.share, 1))

    @property
    def percentage(self) -> str:
        """Blank for none, so that in a large matrix the mistakes stand out."""
        if 0 < self.share < 1 and (whole := round(100 * self.share)) in (0, 100):
            return ">99" if whole else "<1"
        return f"{100 * self.share:.0f}" * bool(self.share)


@dataclass(frozen=True)
class ClassRow:
    label: str
    key: str  # heads its column among many
    cells: list[Cell]
    recall: float | None
    precision: float | None
    mistaken_for: str


@dataclass(frozen=True)
class Classes:
    """The commonest classes' part of the confusion matrix."""

    rows: list[ClassRow]
    n_others: int
    counts_rows: bool  # rather than weights
    auc: float | None

    @property
    def is_numbered(self) -> bool:
        longest = max(len(row.label) for row in self.rows)
        is_wordy = longest * (len(self.rows) + 1) > CHARACTERS_ACROSS
        return len(self.rows) > (2 if is_wordy else MAX_NAMED_COLUMNS)


def classes_of(record: FitRecord) -> Classes | None:
    judged = record.validation or record
    if not (record.classes and judged.metrics and judged.metrics.confusion_matrix):
        return None
    matrix, labels = np.array(judged.metrics.confusion_matrix), [*map(level_text, record.classes)]
    actual, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    shown = np.sort(np.argsort(-actual, kind="stable")[:MAX_CLASSES_SHOWN]).tolist()
    are_short = all(len(labels[i]) <= 2 for i in shown)

    def row(position: int, i: int) -> ClassRow:
        mistakes = np.where(np.arange(len(labels)) == i, 0, matrix[i])
        return ClassRow(
            labels[i],
            labels[i] if are_short else str(position + 1),
            [Cell(matrix[i, j], matrix[i, j] / (actual[i] or 1)) for j in shown],
            matrix[i, i] / actual[i] if actual[i] else None,
            matrix[i, i] / predicted[i] if predicted[i] else None,
            labels[mistakes.argmax()] if mistakes.any() else "",
        )

    # Copies of a row became its weight, so the rows that were sent count too.
    is_a_count = judged.n_samples <= matrix.sum() <= record.n_samples and not (matrix % 1).any()
    return Classes(
        [row(*pair) for pair in enumerate(shown)],
        len(labels) - len(shown),
        bool(is_a_count) and "sample_weight" not in record.params,
        judged.metrics.auc,
    )


def probability_plots(classes: list[Label], diagnostics: Diagnostics) -> list[Plot]:
    """Where rows are too few for a calibration, or none was kept, two classes' scores tell some."""
    if diagnostics.calibration and len(diagnostics.calibration.probability) > 1:
        return [_calibration(diagnostics.calibration, classes)]
    if diagnostics.residuals and len(classes) == 2:
        return [_scores(diagnostics.residuals, classes)]
    return []


def threshold_plot(diagnostics: Diagnostics) -> Plot | None:
    if not (found := diagnostics.thresholds) or not found.positives:
        return None
    hits = np.array(found.true_positives)
    answered = hits + found.false_positives
    precision = hits[answered > 0] / answered[answered > 0]
    return Plot(
        "Threshold",
        "A lower threshold finds more of the class, with more false alarms.",
        PercentAxis.around("Threshold", [0, 1]),
        PercentAxis.around("", [0, 1]),
        [
            Series("Precision", found.threshold[: len(precision)], precision.tolist(), "line"),
            Series("Recall", found.threshold, (hits / found.positives).tolist(), "second-line"),
        ],
    )


def _calibration(bins: Calibration, classes: list[Label]) -> Plot:
    subject = level_text(classes[1]) if len(classes) == 2 else "the predicted class"
    ends = [0, min(1, 1.2 * max(bins.probability + bins.frequency))]
    return Plot(
        "Calibration",
        "Each dot is a group of rows that were predicted without fitting on them. "
        "The nearer the line, the more a probability can be taken at its word.",
        PercentAxis.around(f"Probability of {subject}", ends),
        PercentAxis.around("How often it was so", ends),
        [Series("", ends, ends, "guide"), Series("", bins.probability, bins.frequency, "line")],
    )


def _scores(rows: Residuals, classes: list[Label]) -> Plot:
    negative, positive = map(level_text, classes)
    scores, is_positive = np.array(rows.predicted), np.array(rows.actual) > 0
    edges = np.histogram_bin_edges([*scores, -1, 1], bins=30)
    steps = np.repeat(edges, 2).tolist()
    inside, outside = (
        [0, *np.repeat(np.histogram(scores[members], edges)[0], 2).tolist(), 0]
        for members in (is_positive, ~is_positive)
    )
    return Plot(
        "Scores by actual class",
        f"Scores for {positive}, on rows that were predicted without fitting on them. "
        "The less the two heaps overlap, the better.",
        Axis.around("Score", steps),
        Axis.around("Rows", inside, outside, whole=True),
        [Series(negative, steps, outside, "second-line"), Series(positive, steps, inside, "line")],
    )
