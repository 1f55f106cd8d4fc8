"""What is written must stay readable by hand, and by every later release."""

import hashlib
import json

import numpy as np
import pytest

from app.registry.format import Provenance, read_version, write_version
from tests.support.requests import LINE, fit, new_name, predict, refusal

ORIGIN = Provenance("2027-01-02T12:00:00Z", "line:1", None)


def write_by_hand(folder, array: np.ndarray, **changes) -> None:
    """A version as docs/registry.md describes it, made without the code under test."""
    folder.mkdir()
    np.save(folder / "0.npy", array)
    digest = hashlib.sha256((folder / "0.npy").read_bytes()).hexdigest()
    manifest = {
        "format": 2,
        "checksum": "0" * 64,
        "origin": {"created_at": ORIGIN.created_at, "parent": "line:1", "job": None},
        "state": {"parts": [{"weights": None}], "label": "é"},
        "arrays": [{"at": ["parts", 0, "weights"], "file": "0.npy", "sha256": digest}],
    }
    text = json.dumps(manifest | changes, separators=(",", ":"), ensure_ascii=False)
    signed = text.replace("0" * 64, hashlib.sha256(text.encode()).hexdigest(), 1)
    (folder / "model.json").write_bytes(signed.encode())


def test_the_bytes_on_disk_are_those_documented(tmp_path):
    array = np.arange(6.0).reshape(2, 3)
    write_by_hand(tmp_path / "by-hand", array)
    write_version(tmp_path / "written", {"parts": [{"weights": array}], "label": "é"}, ORIGIN)
    by_hand, written = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
        for name in ("by-hand", "written")
    )
    assert written == by_hand


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6).reshape(2, 3).T,
        np.arange(9.0)[::2],
        np.empty((0, 3)),
        np.array(2.5),
        np.array([True]),
    ],
    ids=["transposed", "strided", "empty", "scalar", "boolean"],
)
def test_an_array_comes_back_as_it_was(tmp_path, array):
    write_version(tmp_path / "1", {"array": array, "zeros": "0" * 64}, ORIGIN)
    state, _, provenance = read_version(tmp_path / "1")
    np.testing.assert_array_equal(state["array"], array, strict=True)
    assert (state["zeros"], provenance) == ("0" * 64, ORIGIN)


def test_a_pickle_is_never_loaded(tmp_path):
    write_by_hand(tmp_path / "1", np.array([{}], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        read_version(tmp_path / "1")


@pytest.mark.parametrize(
    "written, rewritten, cause",
    [
        ('"format":2', '"format":3', "format 3"),
        ('"type":"input_map.identity"', '"type":"input_map.spline"', "spline"),
        ('"type":"input_map.identity"', '"type":"input_map.identity","knots":3', "identity"),
    ],
)
def test_a_version_from_a_later_release_is_not_called_damaged(server, written, rewritten, cause):
    name = fit(server.client, LINE)["name"]
    path = server.models_dir / name / "1/model.json"
    text = path.read_text()
    assert written in text
    blank = text.replace(written, rewritten).replace(json.loads(text)["checksum"], "0" * 64)
    path.write_text(blank.replace("0" * 64, hashlib.sha256(blank.encode()).hexdigest(), 1))
    detail = refusal(predict(server.client, name), 409)
    assert "newer release" in detail and cause in detail
    assert "damaged" not in detail and "DELETE" not in detail


def test_the_folders_are_laid_out_as_documented(server):
    client, name = server.client, new_name()
    for _ in range(2):
        fit(client, {"name": name, **LINE})
    client.put(f"/models/{name}/aliases/prod", json={"version": 1})
    client.delete(f"/models/{name}:2")
    folder = server.models_dir / name
    assert {path.name for path in folder.iterdir()} == {"1", "name.json"}
    state = json.loads((folder / "name.json").read_text())
    (move,) = client.get(f"/models/{name}/aliases/prod").json()["history"]
    assert state == {"aliases": {"prod": 1}, "last_version": 2, "moves": {"prod": [move]}}
    manifest = json.loads((folder / "1/model.json").read_text())
    files = {"model.json", *(entry["file"] for entry in manifest["arrays"])}
    assert {path.name for path in (folder / "1").iterdir()} == files

    client.delete(f"/models/{name}/aliases/prod")
    client.delete(f"/models/{name}?all=true")
    assert not folder.exists()
    retired = json.loads((server.models_dir / f".retired/{name}.json").read_text())
    assert retired["last_version"] == 2
