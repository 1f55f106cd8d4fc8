"""The types of column: a module for each, under its name. Listing them imports none."""

import pkgutil
from typing import TYPE_CHECKING, Literal

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))

if TYPE_CHECKING:
    ColumnType = str
    ChosenType = str
    Kind = str
else:
    ColumnType = Literal[NAMES]
    ChosenType = Literal[tuple(name for name in NAMES if name != "boolean")]  # in `types`
    Kind = Literal[(*NAMES, "identifier")]  # An identifier is left out.
