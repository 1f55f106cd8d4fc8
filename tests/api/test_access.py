"""The keys, the keyless rules and cross-site requests."""

import httpx
import pytest
from pydantic import SecretStr

from app.api.http.access import Access
from app.errors import Forbidden
from app.settings import Settings
from tests.support.requests import LINE, fit, predict, refusal
from tests.support.server import wait_until

API_KEY, PREDICT_KEY = "full-0123456789", "predict-0123456789"
INFER = {"inputs": [{"name": "x", "shape": [1, 1], "datatype": "FP64", "data": [3]}]}


@pytest.fixture(scope="module")
def keyed(start_module_server):
    server = start_module_server(RIDGED_API_KEY=API_KEY, RIDGED_PREDICT_KEY=PREDICT_KEY)
    fit(server.client, {"name": "k", **LINE, "kernel": "rbf", "gamma": 1})
    return server


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


def operations(keyed) -> list[tuple[str, str]]:
    paths = keyed.client.get("/openapi.json").json()["paths"]
    names = {"ref": "k", "name": "k", "alias": "prod", "version": 1, "id": "0" * 32}
    documented = [(verb, path.format(**names)) for path in paths for verb in paths[path]]
    return documented + [
        ("get", page) for page in ("/", "/docs", "/openapi.json", "/models/k/report")
    ]


def test_only_health_is_open_without_the_key(keyed, stranger):
    statuses = {path: stranger.request(verb, path).status_code for verb, path in operations(keyed)}
    opened = {path: status for path, status in statuses.items() if status != 401}
    assert opened == {"/health": 200, "/v2/health/live": 200, "/v2/health/ready": 200}


@pytest.mark.parametrize(
    "credentials", [f"Bearer {API_KEY}x", f"Bearer {API_KEY[:-1]}", "Bearer", API_KEY, "Basic ===é"]
)
def test_a_wrong_key_is_challenged(stranger, credentials):
    response = stranger.get("/models", headers={b"Authorization": credentials.encode()})
    refusal(response, 401)
    assert "Basic" in response.headers["www-authenticate"]


def test_a_browser_gives_the_key_as_a_password_from_any_host(stranger):
    proxied = {"Host": "ridged.example", "X-Forwarded-For": "192.0.2.1"}
    assert stranger.get("/models", auth=("anyone", API_KEY), headers=proxied).status_code == 200
    refusal(stranger.get("/models", auth=(API_KEY, "")), 401)


def test_the_predict_key_can_do_nothing_else(keyed, stranger):
    stranger.headers["Authorization"] = f"bearer {PREDICT_KEY}"
    assert predict(stranger, "k").status_code == 200
    assert stranger.post("/v2/models/k/infer", json=INFER).status_code == 200
    for verb, path in operations(keyed):
        if not path.startswith(("/v2", "/predict", "/health")):
            refusal(stranger.request(verb, path), 403)


def test_keys_never_reach_the_log(keyed, stranger):
    stranger.get(f"/models?key={API_KEY}", headers={"Authorization": f"Bearer {PREDICT_KEY}"})
    keyed.client.get("/models", headers={"X-Request-ID": "last"})
    wait_until(lambda: any(line.get("request_id") == "last" for line in keyed.log()), "the log")
    assert "0123456789" not in keyed.log_path.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_cross_site_writes_are_refused_with_or_without_a_key(keyed, client, headers):
    for sender in (keyed.client, client):
        assert "cross-site" in refusal(sender.post("/fit", json=LINE, headers=headers), 403)
        refusal(sender.delete("/models/k:1", headers=headers), 403)
        assert sender.get("/models", headers=headers).status_code == 200


def test_the_services_own_pages_may_write(server):
    fit(server.client, LINE, headers={"Origin": server.url})
    fit(
        server.client,
        LINE,
        headers={"Origin": "https://front.example", "Sec-Fetch-Site": "same-origin"},
    )


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.2", "[::1]:8000"])
def test_without_a_key_loopback_hosts_are_served(client, host):
    assert client.get("/models", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "rebound.example@localhost"},
        {"Host": "[::1"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
        {"X-Real-IP": "127.0.0.1"},
        {"Via": "1.1 proxy"},
    ],
)
def test_without_a_key_other_hosts_and_proxies_are_refused(client, headers):
    assert "RIDGED_API_KEY" in refusal(client.get("/models", headers=headers), 403)
    assert client.get("/health", headers=headers).status_code == 200


@pytest.mark.parametrize("key", [None, SecretStr(""), SecretStr(" ")])
def test_without_a_key_other_peers_are_refused(key):
    scope = {"method": "GET", "path": "/models", "client": ("192.0.2.1", 1)}
    with pytest.raises(Forbidden):
        Access(Settings(api_key=key)).check(
            scope, {b"host": b"localhost", b"authorization": b"Bearer "}
        )
