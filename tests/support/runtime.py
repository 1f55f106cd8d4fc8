"""A model's ONNX file, run as a user would run it, beside the service."""

import numpy as np
import onnx
import onnxruntime

from tests.support.fitting import answer


def session_of(content: bytes) -> onnxruntime.InferenceSession:
    onnx.checker.check_model(content, full_check=True)
    return onnxruntime.InferenceSession(content)


def exported(client, ref: str) -> onnxruntime.InferenceSession:
    reply = client.get(f"/models/{ref}/onnx")
    assert reply.status_code == 200, reply.text
    return session_of(reply.content)


def run(session, X) -> dict[str, np.ndarray]:
    """`X` is a matrix, or columns of cells as JSON holds them."""
    if isinstance(X, dict):
        feed = {each.name: _typed(X[each.name], each.type) for each in session.get_inputs()}
    else:
        feed = {"X": np.array(X, float)}
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_agrees(client, ref: str, X) -> dict[str, np.ndarray]:
    found, expected = run(exported(client, ref), X), answer(client, {"model": ref}, X)
    assert list(found) == [k for k in ("predictions", "probabilities", "scores") if k in expected]
    for name, values in found.items():
        if name == "predictions" and "scores" in found:
            assert repr(values.tolist()) == repr(expected[name])  # 1 is neither 1.0 nor True
        else:
            assert np.isfinite(values).all()
            np.testing.assert_allclose(values, expected[name], rtol=1e-8, atol=1e-8, strict=True)
    return found


def _typed(cells, kind: str) -> np.ndarray:
    if kind == "tensor(string)":
        return np.array(["" if cell is None else cell for cell in cells], object).reshape(-1, 1)
    return np.array([_seconds(c) if isinstance(c, str) else c for c in cells], float).reshape(-1, 1)


def _seconds(date: str) -> float:
    return (np.datetime64(date) - np.datetime64("1970")) / np.timedelta64(1, "s")
