"""Whatever a table's shape, the real peak of all processes stays within RIDGED_MEMORY, and a
request that fits in half of it is never refused.

RIDGED_TEST_SHAPES=200 draws that many shapes, in place of a few.
"""

import os
import sys
from functools import cache

import httpx
import pytest

from tests.support.requests import refusal
from tests.support.shapes import ARROW_FILE, ARROW_STREAM, JSON, Gauge, Shape

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads peaks from /proc.")

MIB = 2**20
MEMORY = 320 * MIB
CELLS = 2_000_000

# Small requests that could grow to several times the budget. All must be answered.
KNOWN = {
    "unseen levels": Shape(rows=60_000, levels=20_000, batch=4000, reply=JSON),
    "many classes, as CSV": Shape(classes=100, batch=40_000),
    "many targets, as Arrow": Shape(targets=100, batch=150_000, reply=ARROW_STREAM),
    "a small request for many values": Shape(width=1, classes=100, batch=10_000, reply=JSON),
    "an Arrow file": Shape(targets=20, batch=100_000, reply=ARROW_FILE),
    "text with a few classes": Shape(rows=220, words=59, classes=8, batch=7),
}
DRAWN = range(int(os.environ.get("RIDGED_TEST_SHAPES", 6)))


@pytest.fixture(scope="module")
def tight(start_module_server) -> Gauge:
    return Gauge(start_module_server(RIDGED_MEMORY=MEMORY))


@pytest.fixture(scope="module")
def send(tight, start_module_server):
    @cache
    def roomy() -> Gauge:
        models = tight.server.models_dir
        return Gauge(start_module_server(RIDGED_MEMORY=16 * MEMORY, RIDGED_MODELS_DIR=models))

    def send_within_budget(route: str, request: dict) -> httpx.Response:
        reply, peak = tight.measure(lambda client: client.post(route, **request))
        assert peak <= MEMORY, f"{route} took {peak // MIB} MiB."
        if reply.is_success:
            return reply
        detail = refusal(reply, 413)
        reply, peak = roomy().measure(lambda client: client.post(route, **request))
        assert reply.is_success, f"Sixteen times the memory is not enough: {reply.text}"
        assert peak > MEMORY / 2, f"{route} takes {peak // MIB} MiB, and was refused: {detail}"
        return reply

    return send_within_budget


@pytest.mark.parametrize("shape", KNOWN.values(), ids=KNOWN)
def test_a_shape_that_is_known_to_be_hard(tight, shape):
    def answered(route: str, request: dict) -> httpx.Response:
        reply, peak = tight.measure(lambda client: client.post(route, **request))
        assert reply.is_success, reply.text
        assert peak <= MEMORY, f"{route} took {peak // MIB} MiB."
        return reply

    model = answered("/fit", shape.training_request()).json()["model"]
    answered("/predict", shape.predicting_request(model))


@pytest.mark.parametrize("shape", [Shape.drawn(seed, CELLS) for seed in DRAWN], ids=str)
def test_a_drawn_shape(send, shape):
    model = send("/fit", shape.training_request()).json()["model"]
    send("/predict", shape.predicting_request(model))
