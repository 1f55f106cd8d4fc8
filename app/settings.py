"""What an operator can set: each field is the variable `RIDGED_<FIELD>`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import ByteSize, DirectoryPath, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

CGROUP_MEMORY_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)

# Not a setting: `ridged serve` names a temporary folder to its server processes in this variable.
SHARED_FOLDER_VARIABLE = "_RIDGED_SHARED_FOLDER"

Bytes = Annotated[ByteSize, Field(gt=0)]


def default_memory() -> ByteSize:
    """60% of the container's memory, or of the machine's if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in CGROUP_MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # No such cgroup, or its limit is "max".
            limits.append(int(path.read_text()))
    return ByteSize(0.6 * min(limits))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RIDGED_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    models_dir: Path = Path("models")
    workers: PositiveInt = 1

    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None

    memory: Bytes = Field(default_factory=default_memory)
    max_json: Bytes = ByteSize(256 * 2**20)
    max_upload: Bytes = ByteSize(16 * 2**30)
    upload_timeout: PositiveFloat = 30
    max_fits: PositiveInt = 2
    max_queue: int = Field(default=32, ge=0)

    data_dir: DirectoryPath | None = None
    dask_scheduler: str | None = None

    access_log: bool = True
    shutdown_grace: int = Field(default=10, ge=0)

    @property
    def cache_memory(self) -> int:
        """Each server process's share of `memory` for loaded models."""
        return int(0.15 * self.memory / self.workers)

    @property
    def work_memory(self) -> int:
        """The share of `memory` for all fits and batches together, and so the most for one."""
        return int(0.80 * self.memory)

    @property
    def small_work_memory(self) -> int:
        """The share of `memory` that only small tasks may use, so that they do not wait."""
        return int(0.05 * self.memory)
