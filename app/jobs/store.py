"""Job records, kept in the registry so that any process can answer for any job.

Whoever runs a job holds its lock. An unfinished record whose lock is free has lost its process.
A request with an `Idempotency-Key` is a job whose id comes from the key.
"""

import hashlib
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from app.errors import Invalid, NotFound, RidgedError, Unavailable
from app.registry.format import UnknownFormat
from app.registry.refs import Ref
from app.registry.store import Registry
from app.requests.problem import Problem
from app.system.files import lock, replace_file

JOB_ID = r"[0-9a-f]{32}"
RETENTION_SECONDS = 24 * 3600
INTERRUPTED = Unavailable(
    "The server stopped before this job was done, and nothing was stored. Send the request again."
)


class Job(BaseModel):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str = Field(description="What the job is doing, in words.")
    progress: float = Field(ge=0, le=1, description="The share of the work that is done.")
    model: str | None = Field(description="The new version's ref, once it has succeeded.")
    error: Problem | None = Field(description="What a failed request would have answered.")

    @property
    def is_over(self) -> bool:
        return self.status not in ("queued", "running")


class NamedJob(Job):
    name: str | None = Field(None, description="The model's, if the request showed it at a glance.")


class JobRecord(NamedJob):
    fingerprint: str | None = None  # Of the request, if it had an Idempotency-Key.
    announced: str | None = None  # The version that the job was about to add.
    reply: dict[str, Any] | None = None  # Its record, for a repeat: the version may be deleted.

    def public(self) -> dict[str, Any]:
        return self.model_dump(include=set(Job.model_fields))

    def succeed(self, model: str) -> None:
        self.status, self.stage, self.progress, self.model = "succeeded", "done", 1, model

    def fail(self, error: RidgedError) -> None:
        self.status, self.error = "failed", Problem(**error.problem())


class JobLease:
    """The right to run one job, and to write its record, until `close`."""

    def __init__(self, record: JobRecord, path: Path, held: IO[bytes]) -> None:
        self.record = record
        self._path = path
        self._held = held

    def save(self, *, durable: bool = False) -> None:
        replace_file(self._path, self.record.model_dump_json().encode(), durable=durable)

    def is_cancelled(self) -> bool:
        return self._path.with_suffix(".cancel").exists()

    def withdraw(self) -> None:
        self._path.unlink()

    def close(self) -> None:
        self._held.close()


class JobStore:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._folder = registry.root / ".jobs"

    def claim(
        self, key: str | None, fingerprint: str | None, name: str | None = None
    ) -> JobLease | JobRecord:
        """A new job, or the earlier one with this key unless it failed or was cancelled."""
        job_id = hashlib.sha256(key.encode()).hexdigest()[:32] if key else secrets.token_hex(16)
        self._folder.mkdir(exist_ok=True)
        while True:
            with suppress(NotFound):
                if (earlier := self.read(job_id)).status not in ("failed", "cancelled"):
                    return _same_request(earlier, fingerprint)
            with suppress(BlockingIOError):  # Another process is claiming or reading it.
                if claim := self._try_claim(job_id, fingerprint, name):
                    return claim
            time.sleep(0.01)

    def read(self, job_id: str) -> JobRecord:
        record = self._load(job_id)
        if not record.is_over:
            with suppress(BlockingIOError), lock(self._lock(job_id), wait=False, shared=True):
                return self._settled(job_id)
        return record

    def unfinished(self) -> list[JobRecord]:
        """The jobs that are queued or running in any process, oldest first."""
        found = []
        for path in filter(_is_held, self._folder.glob("*.lock")):
            with suppress(NotFound, FileNotFoundError):
                if not (record := self.read(path.stem)).is_over:
                    found.append((path.stat().st_mtime_ns, record))
        return [record for _, record in sorted(found, key=lambda pair: pair[0])]

    def ask_to_cancel(self, job_id: str) -> None:
        if not self.read(job_id).is_over:
            self._path(job_id).with_suffix(".cancel").touch()

    def expire(self) -> None:
        """Forget the jobs that ended more than a day ago."""
        for path in self._folder.glob("*.lock"):
            with suppress(OSError):
                files = [path.with_suffix(suffix) for suffix in (".json", ".cancel", ".lock")]
                changed = max(file.stat().st_mtime for file in files if file.exists())
                if time.time() - changed > RETENTION_SECONDS:
                    with lock(path, wait=False):
                        for file in files:
                            file.unlink(missing_ok=True)

    def _try_claim(self, job_id: str, fingerprint: str | None, name: str | None) -> JobLease | None:
        record = JobRecord(
            id=job_id,
            name=name,
            status="queued",
            stage="queued",
            progress=0,
            model=None,
            error=None,
            fingerprint=fingerprint,
        )
        claim = JobLease(record, self._path(job_id), lock(self._lock(job_id), wait=False))
        try:
            with suppress(NotFound):
                if self._settled(job_id).status == "succeeded":  # Since the caller looked.
                    claim.close()
                    return None
            self._path(job_id).with_suffix(".cancel").unlink(missing_ok=True)
            claim.save()
        except OSError:
            claim.close()
            raise
        return claim

    def _settled(self, job_id: str) -> JobRecord:
        """The record of a job that no process is running."""
        record = self._load(job_id)
        if record.is_over:
            return record
        with suppress(NotFound, UnknownFormat, ValueError, OSError):
            if (
                record.announced
                and self._registry.provenance(Ref.parse(record.announced)).job == job_id
            ):
                record.succeed(record.announced)
                return record
        record.fail(INTERRUPTED)
        return record

    def _load(self, job_id: str) -> JobRecord:
        with suppress(FileNotFoundError, ValidationError):
            if re.fullmatch(JOB_ID, job_id):
                return JobRecord.model_validate_json(self._path(job_id).read_bytes())
        raise NotFound("There is no such job. Jobs are kept for a day; GET /models lists results.")

    def _path(self, job_id: str) -> Path:
        return self._folder / f"{job_id}.json"

    def _lock(self, job_id: str) -> Path:
        return self._folder / f"{job_id}.lock"


def _is_held(path: Path) -> bool:
    try:
        lock(path, wait=False, shared=True).close()
    except OSError as error:  # Another kind is a read-only registry, where nothing runs.
        return isinstance(error, BlockingIOError)
    return False


def _same_request(earlier: JobRecord, fingerprint: str | None) -> JobRecord:
    if earlier.fingerprint != fingerprint:
        raise Invalid(
            "This Idempotency-Key was first sent with a different request. Repeat that request "
            "exactly, or use a new key."
        )
    return earlier
