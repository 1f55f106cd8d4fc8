"""The service's routes as methods. Options and replies have the names that the HTTP API gives."""

import json
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, overload

import httpx

from ridged.bodies import Rows, body_of
from ridged.connection import Connection, model_path
from ridged.errors import Cancelled, ServiceError, ServiceWarning, Worse
from ridged.frames import Frame, from_arrow, is_frame, with_prefix

Reply = dict[str, Any]
OnProgress = Callable[[str, float], object]  # Hears the stage, and the share that is done.

ARROW_STREAM = "application/vnd.apache.arrow.stream"


class Client(Connection):
    """A running ridged service. `model` is always a ref: `houses`, `houses:3` or `houses@prod`."""

    def fit(
        self,
        data: Frame | Rows | None = None,
        *,
        on_progress: OnProgress | None = None,
        **options: Any,
    ) -> Reply:
        """Fit a model, and return its record. Ctrl-C cancels the fit."""
        return self._finish(self.submit(data, **options), on_progress)

    def update(
        self,
        model: str,
        data: Frame | Rows | None = None,
        *,
        on_progress: OnProgress | None = None,
        **options: Any,
    ) -> Reply:
        """Add rows to a ridge model, and return the record of the new version."""
        return self._finish(self.submit(data, update=model, **options), on_progress)

    def submit(
        self, data: Frame | Rows | None = None, *, update: str | None = None, **options: Any
    ) -> str:
        """Start a fit, or an update of that model, and return the id of its job."""
        route = "/fit" if update is None else model_path(update, "update")
        with body_of(data, options) as body:
            headers = body.pop("headers", {}) | {"Prefer": "respond-async"}
            return str(self.call("POST", route, headers=headers, **body)["id"])

    def wait(self, job_id: str, on_progress: OnProgress | None = None) -> Reply:
        """The record of the model that the job makes."""
        pause = 0.005
        while (job := self.call("GET", f"/jobs/{job_id}"))["status"] in ("queued", "running"):
            if on_progress is not None:
                on_progress(job["stage"], job["progress"])
            time.sleep(pause)
            pause = min(1.25 * pause, 0.25)  # Quick for a quick fit, and light on a long one.
        if job["status"] == "failed":
            raise ServiceError(job["error"]["detail"], job["error"]["status"])
        if job["status"] == "cancelled":
            raise Cancelled("The job was cancelled, and nothing was stored.", 409)
        return self.record(job["model"])

    def cancel(self, job_id: str) -> None:
        """A job that is already over stays as it is."""
        self.call("DELETE", f"/jobs/{job_id}")

    @overload
    def predict[SameFrame: Frame](
        self, model: str, data: SameFrame, **options: Any
    ) -> SameFrame: ...
    @overload
    def predict(self, model: str, data: Rows, **options: Any) -> Reply: ...
    def predict(self, model: str, data: Any, **options: Any) -> Any:
        """For a frame, a frame with a row for each of its rows. Otherwise the JSON reply."""
        media_type = ARROW_STREAM if is_frame(data) else "application/json"
        with self.predict_stream(model, data, media_type, **options) as response:
            content = response.read()
        if not is_frame(data):
            return json.loads(content)
        for warning in json.loads(response.headers["ridged-warnings"]):
            warnings.warn(warning["message"], ServiceWarning, stacklevel=2)
        return from_arrow(content, like=data)

    @contextmanager
    def predict_stream(
        self, model: str, data: Frame | Rows, media_type: str, **options: Any
    ) -> Iterator[httpx.Response]:
        """The reply as that media type, before it has been read: for one too large to hold."""
        with body_of(data, {"model": model, **options}) as body:
            headers = body.pop("headers", {}) | {"Accept": media_type}
            with self.stream("POST", "/predict", headers=headers, **body) as response:
                yield response

    def explain[SameFrame: Frame](self, model: str, data: SameFrame, **options: Any) -> SameFrame:
        """A frame with each column's contribution to each row's prediction, under its name.

        For the `base` that they add to, or for rows that are no frame, use `predict` with
        `explain=True`.
        """
        if not is_frame(data):
            raise TypeError("`explain` takes a frame. For other rows: predict(…, explain=True).")
        return with_prefix(self.predict(model, data, explain=True, **options), "contribution_")

    def evaluate(
        self, models: str | Sequence[str], data: Frame | Rows | None = None, **options: Any
    ) -> Reply:
        """Score models on the same labelled rows, and judge each against the first."""
        refs = [models] if isinstance(models, str) else list(models)
        with body_of(data, {"models": refs, **options}) as body:
            return dict(self.call("POST", "/evaluate", **body))

    def drift(self, model: str, data: Frame | Rows | None = None, **options: Any) -> Reply:
        """Whether these rows, and their predictions, are spread otherwise than in training."""
        with body_of(data, options) as body:
            return dict(self.call("POST", model_path(model, "drift"), **body))

    def effects(self, model: str) -> Reply:
        """The mean prediction at each of some values of each column."""
        return dict(self.call("GET", model_path(model, "effects")))

    def coefficients(self, model: str) -> Reply:
        """All that is needed to evaluate the model elsewhere, and any `std_errors`."""
        return dict(self.call("GET", model_path(model, "coefficients")))

    def onnx(self, model: str) -> bytes:
        """The model as an ONNX file."""
        with self.stream("GET", model_path(model, "onnx")) as response:
            return response.read()

    def jobs(self) -> list[Reply]:
        """Those that are queued or running, oldest first."""
        return list(self.call("GET", "/jobs")["jobs"])

    def models(self) -> list[Reply]:
        """Every name, with its versions and aliases."""
        page = self.call("GET", "/models")
        entries: list[Reply] = page["models"]
        while page["next"] is not None:
            page = self.call("GET", "/models", params={"cursor": page["next"]})
            entries += page["models"]
        return entries

    def record(self, model: str) -> Reply:
        return dict(self.call("GET", model_path(model)))

    def delete(self, model: str, *, all_versions: bool = False) -> None:
        """Delete one version or, with `all_versions`, a whole name."""
        self.call("DELETE", model_path(model), params={"all": True} if all_versions else None)

    def alias(self, name: str, alias: str = "prod") -> Reply:
        """The version that an alias points at, and its history."""
        return dict(self.call("GET", model_path(name, "aliases", alias)))

    def promote(
        self, model: str, alias: str = "prod", *, check: Frame | Rows | None = None, **options: Any
    ) -> Reply:
        """Point an alias at a version.

        Given labelled rows to `check` it on, this raises `Worse` if the version does worse on them
        than the alias's own. Otherwise the reply also holds their `comparison`.
        """
        record = self.record(model)
        name, version = record["name"], record["version"]
        if check is None:
            if options:
                raise TypeError(f"`{min(options)}` applies only with `check`.")
            return self._move(name, alias, version)
        present = self._version_at(name, alias)
        refs = [f"{name}:{number}" for number in (present, version) if number]
        comparison = self.evaluate(refs, check, **options)
        old, new = comparison["results"][0], comparison["results"][-1]
        if new["verdict"] == "worse":
            raise Worse(
                f"{new['model']} is worse than {old['model']} on these rows, with a risk of "
                f"{new['risk']:.4g} against {old['risk']:.4g}. {name}@{alias} was not moved.",
                comparison,
            )
        return self._move(name, alias, version, present) | {"comparison": comparison}

    def rollback(self, name: str, alias: str = "prod") -> Reply:
        """Point an alias back at the version that it had before. A second call undoes the first."""
        history = self.alias(name, alias)["history"]
        if len(history) < 2:
            raise ServiceError(
                f"{name}@{alias} has nothing to roll back to. Promote a version.", 404
            )
        return self._move(name, alias, history[-2]["version"], history[-1]["version"])

    def unalias(self, name: str, alias: str = "prod") -> None:
        """Remove an alias and its history. Its version stays."""
        self.call("DELETE", model_path(name, "aliases", alias))

    def _version_at(self, name: str, alias: str) -> int | None:
        try:
            return int(self.alias(name, alias)["version"])
        except ServiceError as error:
            if error.status != 404:
                raise
        return None

    def _move(self, name: str, alias: str, version: int, previous: int | None = None) -> Reply:
        """With `previous`, the service refuses if someone else has moved the alias meanwhile."""
        target = {"version": version} | ({"previous": previous} if previous else {})
        return dict(self.call("PUT", model_path(name, "aliases", alias), json=target))

    def _finish(self, job_id: str, on_progress: OnProgress | None) -> Reply:
        try:
            return self.wait(job_id, on_progress)
        except KeyboardInterrupt:
            self.cancel(job_id)
            raise
