"""What an operator can set: each field is the variable `RIDGED_<FIELD>`."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    ByteSize,
    DirectoryPath,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.system.cgroups import memory_limits

DEFAULT_PORT = 8000

# Not a setting: `ridged serve` names a temporary folder to its server processes in this variable.
SHARED_FOLDER_VARIABLE = "_RIDGED_SHARED_FOLDER"

Bytes = Annotated[ByteSize, Field(gt=0)]


def default_memory() -> ByteSize:
    """60% of the memory of the container or systemd unit, or of the machine if that is less."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return ByteSize(0.6 * min([machine, *memory_limits()]))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RIDGED_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)
    models_dir: Annotated[Path, AfterValidator(Path.absolute)] = Path("models")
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

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: Any) -> Any:
        """Kubernetes tells every pod of a Service named `ridged`, in this very variable."""
        return DEFAULT_PORT if str(value).startswith("tcp://") else value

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
