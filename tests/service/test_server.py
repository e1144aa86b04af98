"""Starting among others' variables, and stopping when killed."""

import socket

import pytest

from nextpick_service.settings import Settings
from tests.support.processes import eventually


def test_the_variables_of_a_kubernetes_service_named_nextpick_change_nothing(monkeypatch):
    plain = Settings()
    for name, value in {
        "PORT": "tcp://10.0.0.11:8080",
        "PORT_8080_TCP": "tcp://10.0.0.11:8080",
        "PORT_8080_TCP_PORT": "8080",
        "SERVICE_HOST": "10.0.0.11",
        "SERVICE_PORT": "8080",
        "STORE_PORT": "tcp://10.0.0.12:6379",
    }.items():
        monkeypatch.setenv(f"NEXTPICK_{name}", value)
    assert Settings().model_dump() == plain.model_dump()
    assert Settings(port=9000).port == 9000
    monkeypatch.setenv("NEXTPICK_PORT", "eighty")
    with pytest.raises(ValueError, match="port"):
        Settings()


def test_workers_exit_with_a_killed_supervisor_and_its_folder_is_swept(serve, models, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    shop = serve("--workers", 2, TMPDIR=str(temporary))
    port, (left,) = shop.http.base_url.port, temporary.iterdir()
    shop.process.kill()

    def port_is_free():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    eventually(port_is_free)
    assert left.exists()
    again = serve("--workers", 2, "--port", port, TMPDIR=str(temporary))
    assert again.get("/health")
    assert not left.exists()
