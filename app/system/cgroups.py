"""The limits of this process's control groups. A container sets them, and so does systemd."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

MEMORY_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")  # v2, v2, v1
QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))  # v2, v1


def memory_limits() -> Iterator[int]:
    """In bytes. The least of them binds."""
    for folder in _groups("memory"):
        for name in MEMORY_FILES:
            with suppress(OSError, ValueError):  # No such file, or its limit is "max".
                yield int((folder / name).read_text())


def cpu_limits() -> Iterator[float]:
    """In cores. The least of them binds."""
    for folder in _groups("cpu"):
        for names in QUOTA_FILES:
            with suppress(OSError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if quota.isdigit():
                    yield int(quota) / int(period)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of our group and of all that hold it. A container may see only the top one."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = MOUNT / controller if controllers else MOUNT  # v1 mounts each one apart.
                path = PurePosixPath(group.lstrip("/"))
                yield from (top / each for each in (path, *path.parents))
