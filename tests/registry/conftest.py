from collections.abc import Callable

import pytest

from app.registry.catalog import Version
from app.registry.format import Provenance, read_version, write_version
from app.registry.store import Registry
from tests.support.requests import LINE, fit


@pytest.fixture(scope="session")
def line_state(server) -> dict:
    return read_version(server.models_dir / fit(server.client, LINE)["name"] / "1")[0]


@pytest.fixture
def registry(tmp_path) -> Registry:
    return Registry(tmp_path)


@pytest.fixture
def add(registry, line_state) -> Callable[..., Version]:
    """Adds a version of a name, as the job `job` would."""

    def add_version(name: str, job: str | None = None, **conditions) -> Version:
        with registry.staging() as staging:
            write_version(staging.path / "version", line_state, Provenance.now(job=job))
            return registry.commit(name, staging.path / "version", **conditions)

    return add_version
