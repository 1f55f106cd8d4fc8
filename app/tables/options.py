"""The options that say how a file is to be read."""

import codecs
from datetime import UTC, datetime
from re import error as PatternError
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

# The options that say what cells mean, in any format. The others apply to files alone.
CELL_OPTIONS = frozenset({"decimal", "date_format", "missing"})
# Python lists these among its encodings, but no file is saved in them.
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "utf-7"}


def is_charset(name: str) -> bool:
    try:
        return codecs.lookup(name).name not in _NOT_CHARSETS and bool("a".encode(name))
    except LookupError, ValueError:
        return False


class ReadOptions(BaseModel):
    """Each is taken from the file when left out."""

    delimiter: str | None = Field(
        default=None,
        description="The character between the cells of a CSV file; `tab` names a tab.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of numbers written as text."
    )
    date_format: str | None = Field(
        default=None,
        max_length=100,
        description="How dates are written, as in strftime: `%d/%m/%Y`.",
    )
    missing: tuple[str, ...] | None = Field(
        default=None,
        max_length=100,
        description="All the marks and values that mean an empty cell, besides a blank one.",
    )
    encoding: str | None = Field(
        default=None, description="The character set of a text file, such as `shift_jis`."
    )
    header: int | None = Field(
        default=None,
        ge=0,
        le=10_000,
        description="The header's row, from 1; 0 for none, which names the columns x0, x1, ...",
    )
    sheet: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="The sheet of a workbook, by name or by position from 1.",
    )

    @property
    def expected_names(self) -> list[str]:
        """The targets, on routes that take them. They tell the header from a note like it."""
        return getattr(self, "target", None) or []

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value in ("tab", "\\t"):
            return "\t"
        if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("must be one ASCII character, other than a quote or a line end")
        return value

    @field_validator("date_format")
    @classmethod
    def _reads_what_it_writes(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            written = datetime(2001, 2, 3, tzinfo=UTC).strftime(value)
            has_year = datetime.strptime(written, value).year == 2001
        except ValueError, PatternError:
            has_year = False
        if not has_year:
            raise ValueError("must be a strftime pattern with a year, such as %d/%m/%Y")
        return value

    @field_validator(
        "missing", mode="before", json_schema_input_type=list[str | float] | str | float | None
    )
    @classmethod
    def _marks_as_text(cls, value: Any) -> Any:
        if value is None:
            return None
        marks = value if isinstance(value, list | tuple) else [value]
        return [str(mark) if type(mark) in (int, float) else mark for mark in marks]

    @field_validator("encoding")
    @classmethod
    def _known_charset(cls, value: str | None) -> str | None:
        if value is not None and not is_charset(value):
            raise ValueError("must name a character set, such as utf-8 or windows-1252")
        return value


class TrainingReadOptions(ReadOptions):
    """A prediction is owed for every row, but a fit can do without some."""

    skip_bad_rows: bool | None = Field(
        default=None, description="Leave out rows with too few or too many cells, with a warning."
    )


FILE_OPTIONS = frozenset(TrainingReadOptions.model_fields) - CELL_OPTIONS
