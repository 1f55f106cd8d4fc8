"""Reading, deleting and aliasing stored models."""

import asyncio
from itertools import islice
from typing import Annotated

import orjson
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from app.api.http.responses import json_reply
from app.api.openapi import failures, json_body
from app.api.schemas import (
    AliasChange,
    AliasTarget,
    ModelList,
    ModelRecord,
    NameSummary,
)
from app.api.state import state_of
from app.errors import Damaged, Invalid, Unparsable
from app.registry.catalog import Entry, Move
from app.registry.refs import Ref
from app.requests.validation import validated

router = APIRouter(prefix="/models", tags=["models"], responses=failures())

RefPath = Annotated[
    str,
    Path(description="`name` (its newest version), `name:3` or `name@alias`.", examples=["line"]),
]
NamePath = Annotated[str, Path(examples=["line"])]
AliasPath = Annotated[str, Path(examples=["prod"])]


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    history: list[Move] = Field(description="Its latest moves, oldest first; the last is in force.")


@router.get("")
def list_models(
    request: Request,
    cursor: Annotated[str, Query(description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> ModelList:
    """Each name with its versions and aliases, in alphabetical order."""
    entries = list(islice(state_of(request).registry.entries(after=cursor), limit + 1))
    following = entries[limit - 1].name if len(entries) > limit else None
    return ModelList(models=[_summary(entry) for entry in entries[:limit]], next=following)


@router.get("/{ref}", response_model=ModelRecord)
async def read_model(request: Request, ref: RefPath) -> Response:
    """The model record: parameters, coefficients, risks and warnings."""
    return json_reply((await state_of(request).models.get(ref)).record())


@router.delete("/{ref}", status_code=204)
def delete_model(
    request: Request,
    ref: RefPath,
    every: Annotated[bool, Query(alias="all", description="Needed for a bare name.")] = False,
) -> None:
    """Delete one version, or with `all=true` a whole name. 409 while an alias points there."""
    registry, parsed = state_of(request).registry, Ref.parse(ref)
    newest = registry.resolve(parsed)
    if parsed.is_bare != every:
        raise Invalid(
            f"Delete either one version, as /models/{newest}, or all of them, as "
            f"/models/{parsed.name}?all=true."
        )
    registry.delete(parsed)


@router.get("/{name}/aliases/{alias}")
def read_alias(request: Request, name: NamePath, alias: AliasPath) -> Alias:
    """The version that an alias points at, and those that it has pointed at."""
    history = state_of(request).registry.alias_history(name, alias)
    return Alias(name=name, alias=alias, version=history[-1].version, history=history)


@router.put("/{name}/aliases/{alias}", openapi_extra=json_body(AliasTarget))
async def set_alias(request: Request, name: NamePath, alias: AliasPath) -> AliasChange:
    """Point an alias at a version. It is in force in every process once this answers."""
    server = state_of(request)
    target = await _alias_target(request)
    move = name, alias, target.version, target.previous
    previous = await asyncio.to_thread(server.registry.set_alias, *move)
    return AliasChange(name=name, alias=alias, version=target.version, previous=previous)


@router.delete("/{name}/aliases/{alias}")
def remove_alias(request: Request, name: NamePath, alias: AliasPath) -> AliasChange:
    """Remove an alias. The version that it pointed at stays."""
    previous = state_of(request).registry.remove_alias(name, alias)
    return AliasChange(name=name, alias=alias, version=None, previous=previous)


def _summary(entry: Entry) -> NameSummary:
    try:
        aliases, error = entry.state().aliases, None
    except Damaged as damage:
        aliases, error = {}, str(damage)
    versions = entry.versions
    return NameSummary(
        name=entry.name, latest=versions[-1], versions=versions, aliases=aliases, error=error
    )


async def _alias_target(request: Request) -> AliasTarget:
    payload = await state_of(request).bodies.read(request, "json")
    payload.discard()
    try:
        fields = orjson.loads(payload.content if isinstance(payload.content, bytes) else b"")
    except orjson.JSONDecodeError:
        fields = None
    if not isinstance(fields, dict):
        raise Unparsable('The body must be a small JSON object, such as {"version": 3}.')
    return validated(AliasTarget, fields)
