"""pyproject.toml, the lock files and the code's imports agree."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.server import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def declared(extra: str) -> list[Requirement]:
    requirements = [*map(Requirement, PROJECT["dependencies"] + EXTRAS.get(extra, []))]
    included = [name for each in requirements if each.name == "ridged" for name in each.extras]
    own = [each for each in requirements if each.name != "ridged"]
    return own + [each for name in included for each in declared(name)]


def test_the_service_declares_all_that_it_imports():
    graph = grimp.build_graph("app", "ridged", include_external_packages=True, cache_dir=None)
    imported = {name.partition(".")[0] for name in graph.modules} - {
        "app",
        "ridged",
        *sys.stdlib_module_names,
    }
    names = {canonicalize_name(each.name) for each in declared("dask")}
    providers = packages_distributions()
    assert "numpy" in imported
    assert {m for m in imported if names.isdisjoint(map(canonicalize_name, providers[m]))} == set()


@pytest.mark.parametrize("extra", ["service", *EXTRAS])
def test_the_lock_pins_what_is_declared(extra):
    lines = (ROOT / f"requirements/{extra}.txt").read_text().splitlines()
    pins = [re.fullmatch(r"([\w-]+)==(\S+)( ; .*)?", line) for line in lines]
    assert all(pins), "A lock file holds pins only, and no address."
    for requirement in declared(extra):
        versions = [pin[2] for pin in pins if pin[1] == canonicalize_name(requirement.name)]
        assert versions, f"{requirement} is not pinned: run `make lock`."
        assert all(version in requirement.specifier for version in versions), requirement
