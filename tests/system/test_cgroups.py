"""Limits are found wherever a container or systemd puts them."""

import os

import pytest

from app.settings import default_memory
from app.system import cgroups
from app.system.cores import available_cores

LIMIT = 2**28
UNIT = "system.slice/ridged.service"
V1 = "4:memory:/{0}\n2:cpu,cpuacct:/{0}\n1:name=systemd:/other\n0::/\n"


def v2(group: str, memory: object = LIMIT, cpu: object = 50_000) -> dict:
    return {f"{group}/memory.max": memory, f"{group}/cpu.max": f"{cpu} 100000"}


def v1(group: str, memory: int = LIMIT, cpu: int = 50_000) -> dict:
    return {
        f"memory/{group}/memory.limit_in_bytes": memory,
        f"cpu/{group}/cpu.cfs_quota_us": cpu,
        f"cpu/{group}/cpu.cfs_period_us": 100_000,
    }


LAYOUTS = {
    "a container": ("0::/\n", v2(".")),
    "a unit": (f"0::/{UNIT}\n", v2(UNIT) | v2("system.slice", 2 * LIMIT, "max")),
    "its slice": (f"0::/{UNIT}\n", v2(UNIT, "max", 800_000) | v2("system.slice")),
    "MemoryHigh": (f"0::/{UNIT}\n", v2(UNIT, "max") | {f"{UNIT}/memory.high": LIMIT}),
    "a v1 container": (V1.format("docker/0f3a"), v1(".")),
    "a v1 unit": (V1.format(UNIT), v1(UNIT) | v1(".", 2**63 - 4096, -1) | v1("other", 1)),
}


@pytest.mark.parametrize(("membership", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_tightest_limit_binds(membership, files, tmp_path, monkeypatch):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (default_memory(), available_cores.__wrapped__()) == (int(0.6 * LIMIT), 1)


def test_a_system_without_control_groups_has_no_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "absent")
    assert [*cgroups.memory_limits(), *cgroups.cpu_limits()] == []
