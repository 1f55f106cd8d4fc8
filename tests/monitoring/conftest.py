import shutil

import pytest

from tests.support.server import ROOT, Server


@pytest.fixture(scope="session")
def modest(tmp_path_factory):
    """A server with little memory, two keys, a data folder, and the models stored in format 1."""
    folder = tmp_path_factory.mktemp("modest")
    shutil.copytree(ROOT / "tests/registry/format_1/models", folder / "models")
    (folder / "data").mkdir()
    variables = {"RIDGED_MEMORY": "32MiB", "RIDGED_DATA_DIR": folder / "data"}
    server = Server(folder, variables | {"RIDGED_API_KEY": "all", "RIDGED_PREDICT_KEY": "some"})
    server.data_dir = folder / "data"
    try:
        server.wait_until_up()
        yield server
    finally:
        server.stop()
