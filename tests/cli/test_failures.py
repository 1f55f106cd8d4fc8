import socket

import pytest

HOUSES = "examples/houses.csv"


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["fit", HOUSES], 2, "--target"),
        (["fit", "--target=price"], 2, "FILE or --source"),
        (["fit", "missing.csv", "--target=price"], 2, "missing.csv"),
        (["fit", HOUSES, "--target=price", "--gamma=1", "--gamma=a=2"], 2, "KEY=VALUE"),
        (["fit", HOUSES, "--target=\udce9"], 2, "encoding"),
        (["fit", HOUSES, "--target=prize"], 3, "price"),
        (["fit", HOUSES, "--target=price", "--degree=2"], 3, "degree"),
        (["predict", "cli-absent", HOUSES], 4, "cli-absent"),
    ],
)
def test_the_exit_code_and_the_message_name_the_fault(ridged, args, code, words):
    result = ridged(*args, exits=code)
    assert words in result.stderr
    assert result.stdout == ""


def test_a_service_that_is_not_running(ridged):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        ridged.url = f"http://me:secret@127.0.0.1:{unanswered.getsockname()[1]}"
        stderr = ridged("models", exits=7).stderr
    assert "ridged serve" in stderr
    assert "secret" not in stderr


@pytest.mark.parametrize("command", ["fit", "predict", "models", "promote"])
def test_clients_start_without_the_servers_libraries(ridged, command):
    ridged.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    lines = ridged(command, "--help").stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "httpx" in imported
    assert not imported & {"scipy", "polars", "fastapi", "starlette", "uvicorn"}
    # The options of a fit take their names from the kernels, whose module needs NumPy.
    assert "numpy" not in imported or command == "fit"
