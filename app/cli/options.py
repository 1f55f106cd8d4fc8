"""Command-line options made from the API's own schemas, so that the two cannot drift apart."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from app.tables.options import ReadOptions

Command = Callable[..., None]
Schema = dict[str, Any]
Fields = dict[str, Any]

METAVARS = {"string": "TEXT", "number": "NUMBER", "integer": "N", "object": "KEY=VALUE"}


class SchemaOptions:
    """Decorates a command, which receives the options as keyword arguments."""

    def __init__(self, model: type[BaseModel], without: Collection[str] = ()) -> None:
        schemas: dict[str, Schema] = model.model_json_schema()["properties"]
        self._schemas = {name: s for name, s in schemas.items() if name not in without}

    def __call__(self, command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        # The options for reading a file are seldom needed, so the help lists them last.
        names = sorted(self._schemas, key=lambda name: name in ReadOptions.model_fields)
        added = [_parameter(name, self._schemas[name]) for name in names]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return command

    def fields(self, given: dict[str, Any]) -> Fields:
        """The options as the client takes them. The service judges their values."""
        return {
            name: _field(name, value, self._schemas[name])
            for name, value in given.items()
            if value is not None
        }


def _choices(schema: Schema) -> list[Schema]:
    return [choice for choice in schema.get("anyOf", [schema]) if choice["type"] != "null"]


def _types(schema: Schema) -> set[str]:
    return {choice["type"] for choice in _choices(schema)}


def _metavar(schema: Schema) -> str:
    """Such as `auto|loo|none|N`."""
    kinds = [choice for choice in _choices(schema) if choice["type"] in METAVARS]
    return "|".join(word for kind in kinds for word in kind.get("enum") or [METAVARS[kind["type"]]])


def _parameter(name: str, schema: Schema) -> inspect.Parameter:
    flag, types = name.replace("_", "-"), _types(schema)
    words = schema.get("description", "").replace("`", "")
    if (default := schema.get("default")) is not None:
        words += f" Default: {str(default).lower()}."
    kind: Any = str
    if types == {"boolean"}:
        kind, flag = bool, f"{flag}/--no-{flag}"
    elif types & {"array", "object"}:
        kind, words = list[str], f"{words} Repeat it for several."
    option = typer.Option(f"--{flag}", help=words, metavar=_metavar(schema) or "TEXT")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _field(name: str, value: str | bool | list[str], schema: Schema) -> Any:
    if not isinstance(value, list):
        return value
    if "object" in _types(schema):
        # A column's name may hold a `=`, and so may a tag's value.
        split = str.split if name == "tags" else str.rsplit
        pairs = [split(item, "=", 1) for item in value if "=" in item and not item.startswith("{")]
        if len(pairs) == len(value):
            return dict(pairs)
        if pairs:
            hint = f"--{name}"
            raise typer.BadParameter("Give every value as KEY=VALUE, or none.", param_hint=hint)
    # A flag given once is as a key given once: a plain value, or JSON text.
    return value[0] if len(value) == 1 and value[0] else value
