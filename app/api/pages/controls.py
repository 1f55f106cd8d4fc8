"""The forms' controls: one for each option of the API, under a name for people."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from markupsafe import Markup, escape

from app.tables.options import ReadOptions, TrainingReadOptions
from app.training.options import FitOptions

# Where the option's own name, spaced and capitalised, would not do.
LABELS = {
    "target": "Column to predict",
    "name": "Model name",
    "types": "Column type",
    "ignore": "Column use",
    "features": "Column use",
    "order_by": "Time column",
    "groups": "Group column",
    "sample_weight": "Weight column",
    "decimal": "Decimal mark",
    "header": "Header row",
    "missing": "Empty marks",
    "nonnegative": "Never negative",
    "cv": "Validation",
    "n_centers": "Centres",
    "max_iter": "Most iterations",
    "tol": "Tolerance",
    "fit_intercept": "Intercept",
}
# Where the API's description speaks to programs.
HINTS = {
    "delimiter": "Such as ; or tab",
    "decimal": "Of numbers written as text",
    "date_format": "Such as %d/%m/%Y",
    "missing": 'Such as -999, or ["n/a", "-"], or [] for none',
    "encoding": "Such as shift_jis",
    "header": "Counted from 1; 0 for none",
    "sheet": "Its name or number",
    "skip_bad_rows": "Those with too few or too many cells",
    "tags": 'Kept with the model, such as {"owner": "pricing"}',
}
COLUMN_ROLES = ("order_by", "groups", "sample_weight")
# The fit form has its own controls for these. A `source` is no upload.
PLACED = {"target", "name", "method", "types", "ignore", "features", "source", *COLUMN_ROLES}
# A user's quoted value, which may hold anything, or else a word in backticks. See also dom.js.
MARKED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|`([^`]+)`""")


@dataclass(frozen=True)
class Control:
    option: str
    label: str
    hint: str
    choices: list[str]  # none for a field to type in
    is_switch: bool


def label_of(option: str) -> str:
    return LABELS.get(option) or option.replace("_", " ").capitalize()


@cache
def controls(group: Literal["reading", "reading to fit", "fitting"]) -> list[Control]:
    options = {
        "reading": ReadOptions.model_fields,
        "reading to fit": TrainingReadOptions.model_fields,
        "fitting": FitOptions.model_fields.keys() - TrainingReadOptions.model_fields - PLACED,
    }[group]
    fields = FitOptions.model_json_schema()["properties"]
    return [_control(option, field) for option, field in fields.items() if option in options]


def worded(message: str) -> Markup:
    """A message of the API, with each option under the name of its control."""
    pieces, end = [], 0
    for match in MARKED.finditer(message):
        if word := match[1]:
            is_option = word in FitOptions.model_fields
            marked = Markup("<b>{}</b>" if is_option else "<code>{}</code>")
            pieces.append(escape(message[end : match.start()]))
            pieces.append(marked.format(label_of(word) if is_option else word))
            end = match.end()
    return Markup().join([*pieces, message[end:]])


def _control(option: str, field: dict[str, Any]) -> Control:
    forms = [form for form in field.get("anyOf", [field]) if form.get("type") != "null"]
    choices: list[str] = []
    if len(forms) == 1:
        choices = ["yes", "no"] if forms[0].get("type") == "boolean" else forms[0].get("enum", [])
    hint = HINTS.get(option) or field["description"]
    return Control(option, label_of(option), hint, choices, option == "skip_bad_rows")
