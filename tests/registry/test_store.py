"""Numbering, the cache and job records, in the moments that a live server rarely hits."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import pytest

from app.errors import Conflict, Damaged, NotFound
from app.jobs.store import RETENTION_SECONDS, JobLease, JobStore
from app.registry import cache
from app.registry.cache import ModelCache
from app.registry.catalog import NameState
from app.registry.refs import Ref


def test_concurrent_commits_get_distinct_numbers(add):
    with ThreadPoolExecutor(4) as threads:
        numbers = [version.number for version in threads.map(add, ["m"] * 12)]
    assert sorted(numbers) == list(range(1, 13))


def test_a_commit_on_a_version_that_is_no_longer_the_newest_stores_nothing(registry, add):
    add("m"), add("m")
    with pytest.raises(Conflict):
        add("m", newest=1)
    assert registry.entry("m").versions == [1, 2]


def test_a_delete_cut_short_still_retires_its_number(registry, add):
    add("m"), add("m")
    (registry.root / "m/2").rename(registry.root / "m/2.deleted")
    assert registry.resolve(Ref("m")).number == 1
    assert add("m").number == 3
    registry.delete(Ref("m", 1))
    assert {path.name for path in (registry.root / "m").iterdir()} == {"3", "name.json"}


def test_an_alias_that_is_only_marked_as_removed_is_gone_and_can_be_set_again(registry, add):
    add("m"), add("m")
    for alias in ("prod", "canary", "kept"):
        registry.set_alias("m", alias, 1)
    for alias in ("prod", "canary"):
        registry.entry("m").mark_removed(alias)
    assert registry.entry("m").state().aliases == {"kept": 1}
    assert registry.set_alias("m", "prod", 2) is None
    assert registry.entry("m").state().aliases == {"kept": 1, "prod": 2}
    assert {path.name for path in (registry.root / "m").iterdir()} == {"1", "2", "name.json"}


def test_a_history_is_bounded():
    state = NameState()
    for number in range(1, 151):
        state.point("prod", number)
    assert [move.version for move in state.history("prod")] == list(range(51, 151))


def test_strangers_in_the_registry_are_passed_over(registry, add):
    add("m")
    for stranger in ("README.md", "notes.txt", "m/.DS_Store"):
        (registry.root / stranger).touch()
    (registry.root / "empty").mkdir()
    assert [entry.name for entry in registry.entries()] == ["m"]
    with pytest.raises(NotFound):
        registry.open("notes.txt")
    with pytest.raises(Conflict):
        add("notes.txt")


def test_damaged_aliases_leave_the_versions_readable(registry, add):
    add("m")
    (registry.root / "m/name.json").write_text("{")
    assert str(registry.open("m").version) == "m:1"
    with pytest.raises(Damaged, match=r"m/name\.json"):
        registry.open("m@prod")


def test_a_cleanup_spares_a_version_that_is_being_written(registry):
    with registry.staging() as staging:
        registry.remove_stale()
        assert staging.path.is_dir()


def test_the_cache_keeps_the_most_recently_used_within_its_bytes(registry, add):
    for name in "abc":
        add(name)
    size = registry.open("a").nbytes
    models = ModelCache(registry, 2 * size)

    async def use() -> None:
        a, b = await models.get("a"), await models.get("b")
        await models.get("a")
        await models.get("c")
        assert models.nbytes == 2 * size
        assert await models.get("a") is a
        assert await models.get("b") is not b

    asyncio.run(use())


def test_the_cache_lists_a_folder_off_the_event_loop_and_not_for_each_request(
    registry, add, monkeypatch
):
    add("m")
    listers, listdir = [], os.listdir

    def slowly(path):
        listers.append(get_ident())
        time.sleep(0.05)  # so that the whole crowd has asked by then
        return listdir(path)

    monkeypatch.setattr(os, "listdir", slowly)
    models = ModelCache(registry, 2**30)

    async def crowd() -> None:
        await asyncio.gather(*(models.get("m") for _ in range(50)))

    asyncio.run(crowd())
    assert 1 <= len(listers) <= 2 and get_ident() not in listers


def test_the_cache_sees_changes_within_one_tick_of_a_coarse_clock(registry, add, monkeypatch):
    monkeypatch.setattr(cache, "_ctime", lambda _: 10**9)
    monkeypatch.setattr(cache, "_tick", lambda _: 3600)
    models = ModelCache(registry, 2**30)
    for _ in range(3):
        added = add("m")
        assert asyncio.run(models.get("m")).version.number == added.number
    assert models.nbytes == registry.open("m").nbytes  # The superseded ones have gone.


def test_the_cache_sees_a_change_to_a_name_that_it_had_come_to_trust(registry, add, monkeypatch):
    add("m")
    monkeypatch.setattr(cache, "_tick", lambda _: -1)
    models = ModelCache(registry, 2**30)
    assert asyncio.run(models.get("m")).version.number == 1
    time.sleep(0.02)
    add("m")
    assert asyncio.run(models.get("m")).version.number == 2


@pytest.mark.parametrize("stored_by", ["this job", "another job", "nobody"])
def test_a_job_that_died_while_storing_is_settled_by_what_was_stored(registry, add, stored_by):
    jobs = JobStore(registry)
    claim = jobs.claim("key", "fingerprint")
    claim.record.announced = "m:1"
    claim.save()
    if stored_by != "nobody":
        add("m", job=claim.record.id if stored_by == "this job" else None)
    assert jobs.read(claim.record.id).status == "queued"
    claim.close()

    job, retry = jobs.read(claim.record.id), jobs.claim("key", "fingerprint")
    if stored_by == "this job":
        assert (job.status, job.model, retry) == ("succeeded", "m:1", job)
    else:
        assert (job.status, type(retry)) == ("failed", JobLease)
        retry.close()


def test_old_jobs_expire_unless_they_are_still_running(registry):
    jobs = JobStore(registry)
    running, ended = jobs.claim(None, None), jobs.claim(None, None)
    ended.close()
    long_ago = time.time() - RETENTION_SECONDS - 1
    for path in (registry.root / ".jobs").iterdir():
        os.utime(path, (long_ago, long_ago))
    jobs.expire()
    assert {path.stem for path in (registry.root / ".jobs").iterdir()} == {running.record.id}
    running.close()
