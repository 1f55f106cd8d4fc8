"""The lists of names and of a name's versions."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from starlette.responses import Response

from app.api.pages.render import page
from app.api.pages.report import refit_query
from app.errors import Damaged, RidgedError
from app.jobs.store import JobRecord
from app.model import describe
from app.model.verdict import Verdict, verdict
from app.registry.catalog import Entry, Version
from app.registry.refs import Ref
from app.registry.store import Registry

NAMES_PER_PAGE, VERSIONS_PER_PAGE = 50, 20


@dataclass(frozen=True)
class Summary:
    """What a list says of a version. One that cannot be read has only its `problem`."""

    number: int
    problem: str = ""
    subject: str = ""
    description: str = ""
    created_on: str = ""
    verdict: Verdict | None = None
    tags: dict[str, str] = field(default_factory=dict)
    refit: list[tuple[str, str]] = field(default_factory=list)


def home_page(registry: Registry, jobs: list[JobRecord], after: str) -> Response:
    entries = list(islice(registry.entries(after), NAMES_PER_PAGE + 1))
    listed = entries[:NAMES_PER_PAGE]
    return page(
        "home.html",
        jobs=jobs,
        names=[(e, _aliases(e), _summary(registry, e.name, e.versions[-1])) for e in listed],
        next=listed[-1].name if entries[NAMES_PER_PAGE:] else None,
    )


def versions_page(registry: Registry, name: str, before: int | None) -> Response:
    newest, entry = registry.resolve(Ref(name)), registry.entry(name)
    numbers = [number for number in reversed(entry.versions) if not before or number < before]
    shown, aliases = numbers[:VERSIONS_PER_PAGE], _aliases(entry) or {}
    # The newest against one that is in use, or else against the one before it.
    in_use = [number for number in shown[1:] if number in aliases.values()]
    return page(
        "versions.html",
        version=newest,
        summaries=_in_one_measure([_summary(registry, name, number) for number in shown]),
        aliases=aliases,
        rivals=shown[:1] + (in_use or shown[1:])[:1],
        older=shown[-1] if numbers[VERSIONS_PER_PAGE:] else None,
        refit=_summary(registry, name, newest.number).refit,
    )


def _in_one_measure(summaries: list[Summary]) -> list[Summary]:
    """An update keeps no median, and beside others' medians its mean would make it look worse."""
    verdicts = [each.verdict for each in summaries if each.verdict]
    if not any(each.error == each.mean_error != "" for each in verdicts):
        return summaries
    return [
        replace(each, verdict=replace(each.verdict, error=each.verdict.mean_error))
        if each.verdict and each.verdict.mean_error
        else each
        for each in summaries
    ]


def _aliases(entry: Entry) -> dict[str, int] | None:
    """None if they cannot be read, so that one damaged name does not take the list down."""
    try:
        return entry.state().aliases
    except Damaged:
        return None


def _summary(registry: Registry, name: str, number: int) -> Summary:
    try:
        return _read_summary(registry, registry.resolve(Ref(name, number)))
    except RidgedError:
        return Summary(number, problem="Cannot be read")


@lru_cache(maxsize=4096)
def _read_summary(registry: Registry, version: Version) -> Summary:
    """Past the cache of models, which a long list would empty of those in use."""
    stored = registry.load(version)
    record = stored.model.record
    return Summary(
        version.number,
        subject=", ".join(record.targets),
        description=describe.description(record),
        created_on=stored.provenance.created_at[:16].replace("T", " ") + " UTC",
        verdict=verdict(record),
        tags=record.tags,
        refit=refit_query(stored),
    )
