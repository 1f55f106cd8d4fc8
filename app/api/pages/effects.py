"""A model's effects as cards: a curve for a number or a date, and bars for levels or fragments."""

from dataclasses import dataclass, field

import numpy as np

from app.api.pages.plot import Axis, Mark, PercentAxis, Plot, Series, TimeAxis
from app.api.pages.render import percent
from app.learning.arrays import Array
from app.model.describe import number
from app.model.effects import MOST_LEVELS, ColumnEffect, effects_of, has_effects
from app.model.model import Model
from app.model.record import FitRecord
from app.tables.parsing.cells import level_text

MAX_TARGETS, MAX_COLUMNS, MAX_FRAGMENTS = 4, 36, 10
CURVES = ("number", "date")
LINES: tuple[Mark, ...] = ("line", "second-line", "third-line")
NEGLIGIBLE = 0.01  # of the largest effect
STRAIGHT = 0.8  # the share of a curve's ups and downs that must go one way
ONE_TURN = 0.9  # or that must go to one peak or trough and back


@dataclass(frozen=True)
class Level:
    name: str
    raised: str  # the class, among many
    figure: str
    start: float  # of its bar, from 0 to 1
    end: float


@dataclass(frozen=True)
class Card:
    column: str
    caption: str
    direction: str = ""
    plot: Plot | None = None
    levels: list[Level] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """What one set of cards is about: a target, the second of two classes, or many classes."""

    subject: str
    outputs: list[int]
    classes: list[str]  # by output; none for a number
    noise: float = 0  # the size of the model's errors, beside which an effect may be nothing

    def of(self, predictions: object) -> Array:
        """(values, outputs)"""
        values = np.array(predictions, float)
        return values.reshape(len(values), -1)[:, self.outputs]

    def written(self, value: float) -> str:
        return percent(value) if self.classes else number(value)


def effect_cards(model: Model) -> dict[str, list[Card]]:
    """By what they are about, the largest first."""
    if not has_effects(model) or model.record.params.get("kernel") == "precomputed":
        return {}
    relevance, names = model.record.relevance or {}, list(model.encoder.kinds)
    outcomes = _outcomes(model)
    names.sort(key=lambda name: -relevance.get(name, 0))
    found = effects_of(model, names[:MAX_COLUMNS]).columns
    columns = [c for c in found if c.values and np.isfinite(c.predictions).all()]
    is_ranked = bool(relevance) and len(outcomes) == 1  # Relevance is of all targets together.
    return {each.subject: _cards(each, columns, is_ranked) for each in outcomes if columns}


def _outcomes(model: Model) -> list[Outcome]:
    targets, classes = model.targets.names, [*map(level_text, model.targets.classes or [])]
    if len(classes) == 2:
        return [Outcome(f"probability of {classes[1]}", [1], classes[1:])]
    if classes:
        return [Outcome("probability of each class", [*range(len(classes))], classes)]
    return [
        Outcome(f"predicted {name}", [k], [], _mean_error(model.record, k))
        for k, name in enumerate(targets[:MAX_TARGETS])
    ]


def _mean_error(record: FitRecord, target: int) -> float:
    metrics = (record.validation or record).metrics
    each = metrics.of_each_target if metrics else []
    return (each[target].mae or 0) if len(each) == len(record.targets) else 0


def _cards(outcome: Outcome, columns: list[ColumnEffect], is_ranked: bool) -> list[Card]:
    """The curves share one scale, and so do the bars, so that a small effect looks small."""
    values = {column.name: outcome.of(column.predictions) for column in columns}
    spans = {name: float(np.ptp(own, axis=0).max()) for name, own in values.items()}
    curves = [values[c.name].ravel().tolist() for c in columns if c.type in CURVES]
    widest = max(*spans.values(), outcome.noise)
    if curves and np.ptp(np.concatenate(curves)) < outcome.noise:
        curves.append([curves[0][0] - outcome.noise / 2, curves[0][0] + outcome.noise / 2])
    axis = (PercentAxis if outcome.classes else Axis).around("", *curves)
    widest_bars = max((spans[c.name] for c in columns if c.type not in CURVES), default=0)
    return [
        _curve(outcome, column, values[column.name], widest, axis)
        if column.type in CURVES
        else _bars(outcome, column, values[column.name], max(widest_bars, widest / 4))
        for column in (columns if is_ranked else sorted(columns, key=lambda c: -spans[c.name]))
    ]


def _curve(outcome: Outcome, column: ColumnEffect, values: Array, span: float, axis: Axis) -> Card:
    if column.type == "date":
        texts = [str(value) for value in column.values]
        moments = [text if "-" in text else f"1970-01-01T{text}" for text in texts]
        x = (np.array(moments, "datetime64[ms]").astype(float) / 1000).tolist()
        x_axis: Axis = TimeAxis.around("", x)
    else:
        x = np.array(column.values, float).tolist()
        x_axis = Axis.around("", x, whole=all(value % 1 == 0 for value in x))
        texts = [f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}" for value in x]
    moved = np.argsort(-np.ptp(values, axis=0), kind="stable")[: len(LINES)].tolist()
    are_many = len(outcome.outputs) > 1
    series = [
        Series(outcome.classes[k] if are_many else "", x, values[:, k].tolist(), mark)
        for k, mark in zip(moved, LINES, strict=False)
    ]
    direction, words = _course(values[:, moved[0]], span, outcome, column.type == "date")
    subject = f"class {outcome.classes[moved[0]]}" if are_many else "the prediction"
    caption = f"From {texts[0]} to {texts[-1]}, {subject} {words}."
    if column.type == "date":
        caption += " Only the dots were predicted, so a cycle between them does not show."
    if column.empty is not None:
        empty = outcome.of([column.empty])[0, moved[0]]
        caption += f" An empty cell gives {outcome.written(empty)}."
    plot = Plot(f"The effect of {column.name}", caption, x_axis, axis, series)
    return Card(column.name, caption, "" if are_many else direction, plot)


def _course(values: Array, span: float, outcome: Outcome, is_time: bool) -> tuple[str, str]:
    """In a word or two, and in full."""
    written, it = outcome.written, outcome.classes[0] if outcome.classes else "it"
    if np.ptp(values) <= NEGLIGIBLE * span:
        return "hardly any", f"stays near {written(values.mean())}"
    first, last, travelled = values[0], values[-1], np.abs(np.diff(values)).sum()
    start, end = written(first), written(last)
    if abs(last - first) >= STRAIGHT * travelled:
        short, verb = ("raises", "rises") if last > first else ("lowers", "falls")
        return f"{'later' if is_time else 'more'} {short} {it}", f"{verb} from {start} to {end}"
    for turn, there, back in ((values.max(), "rises", "falls"), (values.min(), "falls", "rises")):
        if turn not in (first, last) and abs(2 * turn - first - last) >= ONE_TURN * travelled:
            words = f"{there} from {start} to {written(turn)}, then {back} to {end}"
            return f"{there}, then {back}", words
    return "up and down", f"goes up and down on its way from {start} to {end}"


def _bars(outcome: Outcome, column: ColumnEffect, values: Array, span: float) -> Card:
    """Each starts at the mean over the levels, or at the prediction for no text."""
    is_text = column.type == "text"
    origin = outcome.of([column.empty])[0] if is_text else values.mean(axis=0)
    raised = (values - origin).argmax(axis=1)
    changes = (values - origin)[np.arange(len(values)), raised]
    shown = np.argsort(-np.abs(changes), kind="stable")[: MAX_FRAGMENTS if is_text else None]
    low, high = min(changes.min(), 0), max(changes.max(), 0)
    width = max(high - low, span) or 1
    start = ((width - high - low) / 2 if low else 0) / width

    def level(row: int) -> Level:
        value, k = column.values[row], raised[row]
        name = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
        name = f"“{name}”" if is_text else "(empty)" if name is None else str(name)
        label = outcome.classes[k] if len(outcome.outputs) > 1 else ""
        figure = outcome.written(values[row, k])
        return Level(name, label, figure, start, start + changes[row] / width)

    caption = "The prediction at each level."
    if is_text:
        caption = "The most telling fragments, each as if it were the whole text."
    if len(outcome.outputs) > 1:
        caption = (
            f"Each {'fragment' if is_text else 'level'}, with the class that it raises most. "
            "The bar is that rise, and the figure is the probability that it reaches."
        )
    elif is_text:
        caption += f" An empty cell gives {outcome.written(origin[0])}."
    if len(values) >= MOST_LEVELS:
        caption += f" These are the {len(values)} commonest."
    levels = [level(row) for row in shown[np.argsort(-changes[shown], kind="stable")].tolist()]
    return Card(column.name, caption, levels=levels)
