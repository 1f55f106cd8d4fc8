"""How a model is addressed: `houses`, `houses:3` or `houses@prod`."""

import re
from dataclasses import dataclass
from typing import Self

from app.errors import Invalid

NAME = r"[a-z0-9][a-z0-9._-]{0,63}"
NUMBER = r"[0-9]{1,18}"
REF = rf"({NAME})(?::({NUMBER})|@({NAME}))?"
NAME_RULE = "1 to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or a digit"


@dataclass(frozen=True)
class Ref:
    name: str
    number: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(REF, text)
        if match is None:
            raise Invalid(
                f"{text[:80]!r} is not a model ref. Write `name`, `name:3` or `name@alias`, "
                f"where a name or alias is {NAME_RULE}."
            )
        name, number, alias = match.groups()
        return cls(name, None if number is None else int(number), alias)

    @property
    def is_bare(self) -> bool:
        return self.number is None and self.alias is None


def checked_name(text: str) -> str:
    """`text`, if it is fit to be a name or an alias, and so a file's name."""
    if not re.fullmatch(NAME, text):
        raise Invalid(f"{text[:80]!r} is not a valid name or alias. Use {NAME_RULE}.")
    return text
