"""Checks a request's options against their schema, and says what is wrong in one sentence."""

import difflib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ValidationError

from app.errors import Invalid

MAX_ERRORS_SHOWN = 3


def validated[Options: BaseModel](schema: type[Options], fields: dict[str, Any]) -> Options:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_context=False, include_input=False)
        raise validation_error(errors, schema.model_fields) from None


def validation_error(errors: Iterable[Any], known: Iterable[str] = ()) -> Invalid:
    """Pydantic's `errors` as one failure, which names the options and quotes no value."""
    by_option: dict[str, list[Any]] = {}
    for error in errors:
        option = str(error["loc"][0])[:64] if error["loc"] else ""
        by_option.setdefault(option, []).append(error)
    first = list(by_option.items())[:MAX_ERRORS_SHOWN]
    return Invalid(" ".join(_sentence(option, errors, list(known)) for option, errors in first))


def _sentence(option: str, errors: list[Any], known: list[str]) -> str:
    if errors[0]["type"] == "extra_forbidden":
        near = difflib.get_close_matches(option, known, n=1)
        remedy = f"Did you mean `{near[0]}`?" if near else "Leave it out; /docs lists the options."
        return f"`{option}` is not an option of this route. {remedy}"
    if errors[0]["type"] == "missing":
        return f"`{option}` is required."
    # An option with several forms fails once for each; the form that was meant says the most.
    meant = [error for error in errors if not error["type"].endswith("_type")] or errors
    reasons = dict.fromkeys(
        error["msg"].removeprefix("Value error, ").removeprefix("Input ") for error in meant
    )
    reason = ", or ".join(list(reasons)[:MAX_ERRORS_SHOWN])
    return f"`{option}` is not valid: {reason}." if option else reason
