import json
import re
import shutil


def add_versions(client, name, n):
    for _ in range(n):
        client.post(
            "/fit", json={"name": name, "X": [[0], [1], [2]], "y": [1, 2, 4]}
        ).raise_for_status()


def test_rollback_returns_to_what_was_released_not_to_the_version_before(ridged, client):
    def released():
        return client.get("/models/cli-release@prod").json()["version"]

    add_versions(client, "cli-release", 3)
    ridged("promote", "cli-release:1")
    assert "nothing to roll back" in ridged("rollback", "cli-release@prod", exits=4).stderr

    assert "ridged rollback cli-release@prod" in ridged("promote", "cli-release").stdout
    assert released() == 3
    assert "prod" in ridged("delete", "cli-release:3", exits=5).stderr

    ridged("rollback", "cli-release@prod")
    assert released() == 1
    assert re.search(r"cli-release +3 +3 +prod=1 *\n", ridged("models").stdout)
    assert re.findall(r"(\d) +20\d\d-", ridged("history", "cli-release@prod").stdout) == [*"131"]

    client.delete("/models/cli-release:3")
    assert "cli-release:3" in ridged("rollback", "cli-release@prod", exits=4).stderr
    assert released() == 1

    ridged("unalias", "cli-release@prod")
    assert client.get("/models/cli-release@prod").status_code == 404


def test_what_the_first_release_promoted_can_be_rolled_back(ridged, server):
    add_versions(server.client, "cli-old", 3)
    aliases = '{"aliases":{"prod":3,"prod.previous":1},"last_version":0}'
    (server.models_dir / "cli-old/name.json").write_text(aliases)
    assert "now version 1" in ridged("rollback", "cli-old@prod").stdout
    history = server.client.get("/models/cli-old/aliases/prod").json()["history"]
    moves = [(move["version"], move["at"] is None) for move in history]
    assert moves == [(1, True), (3, True), (1, False)]


def test_deleting_a_whole_name_must_be_asked_for(ridged, client):
    add_versions(client, "cli-delete", 1)
    ridged("delete", "cli-delete", exits=2)
    ridged("unalias", "cli-delete:1@..", exits=3)
    assert "cli-delete:1" in ridged("show", "cli-delete").stdout
    ridged("delete", "cli-delete", "--all")
    assert client.get("/models/cli-delete").status_code == 404


def test_the_list_tells_a_damaged_name_from_a_healthy_one(ridged, server):
    for name in ("cli-damaged", "cli-healthy"):
        add_versions(server.client, name, 1)
    (server.models_dir / "cli-damaged/name.json").write_text("{")
    listed = ridged("models")
    assert re.search(r"cli-damaged +1 +1 +damaged on disk", listed.stdout)
    assert re.search(r"cli-healthy +1 +1 *\n", listed.stdout)
    assert "cli-damaged/name.json" in listed.stderr


def test_the_list_follows_every_page_with_the_key(ridged, start_server):
    server = start_server(RIDGED_API_KEY="right")
    add_versions(server.client, "m", 1)
    copies = [f"m{number:03}" for number in range(120)]
    for name in copies:
        shutil.copytree(server.models_dir / "m", server.models_dir / name)
    ridged.url = server.url

    assert "RIDGED_API_KEY" in ridged("models", exits=6).stderr
    ridged.variables["RIDGED_API_KEY"] = "right"
    listed = json.loads(ridged("models", "--json").stdout)["models"]
    assert [entry["name"] for entry in listed] == ["m", *copies]
