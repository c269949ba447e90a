"""Docker's API as HTTP: versions, errors, the owner's socket and limits."""

import http.client
import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from docker_clients import add_large_configs, assert_refused, read_to_end
from helpers import NOBODY, needs_root

from tools.rig.checked import checked_cluster
from tools.rig.cluster import proc_field, wait_for
from tools.rig.docker_api import Api


@pytest.fixture(scope="module")
def manager():
    with checked_cluster() as cluster:
        yield cluster.add_manager()


@pytest.fixture
def api(manager):
    return Api.of(manager)


def test_versions_are_negotiated(api):
    ping = api.ask("HEAD", "/_ping")
    assert (ping.status, ping.headers["Api-Version"], ping.headers["Ostype"]) == (200, "1.44", "linux")
    assert api.ask("GET", "/_ping").body == b"OK"
    for prefix in ("", "/v1.24", "/v1.44"):
        version = api.get(f"{prefix}/version")
        assert (version["ApiVersion"], version["MinAPIVersion"]) == ("1.44", "1.24")
    for asked, words in (("1.45", "too new"), ("2.0", "too new"), ("1.23", "too old"), ("1.3", "too old")):
        answer = api.ask("GET", f"/v{asked}/version")
        assert answer.status == 400 and f"client version {asked} is {words}" in answer.json["message"]


def test_other_routes_say_that_they_are_not_served(api):
    for method, path in (("POST", "/v1.44/containers/create"), ("GET", "/"), ("PUT", "/version"), ("GET", "/%ff%22")):
        answer = api.ask(method, path)
        assert (answer.status, answer.headers["Content-Type"]) == (404, "application/json")
        assert f"Paddock does not serve {method} /" in answer.json["message"]


def test_a_manager_that_nobody_asks_loads_no_http_library(cluster):
    manager = cluster.new_manager()
    manager.directory = cluster.root / ("long" * 30) / "m1"  # too long for a socket's address
    cluster.start_manager(manager)
    maps = Path(f"/proc/{manager.pid}/maps")
    assert "microhttpd" not in maps.read_text()
    assert Api.of(manager).get("/info")["Name"] == "m1"
    assert "microhttpd" in maps.read_text()
    manager.stop(signal.SIGTERM)
    assert not Api.of(manager).path.exists()


@needs_root
def test_the_socket_is_its_owners_alone(api, manager):
    assert stat.S_IMODE(api.path.stat().st_mode) == 0o600
    script = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
              "print('connected', flush=True); s.send(b'GET /_ping HTTP/1.0\\r\\n\\r\\n'); print(s.recv(99))")
    with ExitStack() as undo:
        for path in (manager.directory, api.path):
            undo.callback(path.chmod, stat.S_IMODE(path.stat().st_mode))
            path.chmod(0o777)
        result = subprocess.run([sys.executable, "-c", script, api.path], user=NOBODY, cwd="/", capture_output=True)
    assert b"connected" in result.stdout and b"HTTP" not in result.stdout


def test_a_client_that_closes_its_sending_side_is_answered(api):
    with api.connect() as peer:
        peer.sendall(b"GET /info HTTP/1.0\r\n\r\n")
        peer.shutdown(socket.SHUT_WR)
        assert b'"Name":"m1"' in read_to_end(peer)


def test_requests_share_a_connection(api):
    with api.connect() as peer:
        peer.sendall(b"GET /nodes HTTP/1.1\r\nHost: a\r\n\r\n" * 20 + b"GET /nope HTTP/1.0\r\n\r\n")
        assert read_to_end(peer).count(b"200 OK") == 20


def test_bad_bodies_are_refused(api):
    for body in (b"{", b"[]", b"\xff", b'{"Name":"a\\u0000"}', b"[" * 100000, b'{"Name":1e999}'):
        assert_refused(api.ask("POST", "/configs/create", body), 400)
    assert_refused(api.ask("POST", "/configs/create", b" " * (3 << 20)), 413, "at most 1")
    assert_refused(api.ask("POST", "/build", bytes(3 << 20)), 404, "does not serve")


@pytest.mark.parametrize("request_, status", [
    (b"POST /configs/create HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999999\r\n\r\n", b"413"),
    (b"GET /_ping HTTP/1.1\r\nHost: a\r\nLong: " + b"a" * 100000, b"431"),
    (b"GET /" + b"a" * 100000, b"414")], ids=["body", "header", "path"])
def test_what_is_too_large_is_refused_before_it_has_come(api, request_, status):
    with api.connect() as peer:
        with suppress(BrokenPipeError):
            peer.sendall(request_)
        assert peer.recv(99).split()[1] == status


def is_served(api):
    with suppress(ConnectionError):
        return api.ask("GET", "/_ping").status == 200


def test_idle_connections_give_way_to_new_ones(api):
    with ExitStack() as peers:
        idle = [peers.enter_context(api.connect()) for _ in range(256)]
        idle[0].sendall(b"GET /_ping HTTP/1.1\r\nUnfinished: ")
        wait_for(lambda: is_served(api), "room")
        assert read_to_end(idle[0]) == b""


def test_followers_leave_room_for_other_requests(api):
    with ExitStack() as peers:
        followers = [peers.enter_context(api.open("GET", "/events")) for _ in range(224)]
        assert {follower.status for follower in followers} == {200}
        refused = api.ask("GET", "/events")
        assert refused.status == 503 and "takes 224 from one caller" in refused.json["message"]
        assert api.ask("GET", "/events", until=1).status == api.ask("GET", "/nodes").status == 200

    def is_followed():
        with api.open("GET", "/events") as follower:
            return follower.status == 200

    wait_for(is_followed, "room")


def test_slow_readers_take_little_memory_and_are_limited(api, manager):
    def open_files():
        return len(os.listdir(f"/proc/{manager.pid}/fd"))

    def memory_mib():
        return int(proc_field(manager.pid, "RssAnon").split()[0]) // 1024

    size = add_large_configs(api, 150)
    files, before_mib = open_files(), memory_mib()
    with ExitStack() as peers:
        readers = [peers.enter_context(api.open("GET", "/configs")) for _ in range(256)]
        with api.connect() as refused:
            answer = http.client.HTTPResponse(refused)
            answer.begin()
            assert answer.status == 503 and b"too many connections" in answer.read()
        manager.cluster.ctl("cluster", "token", "worker", "--rotate")
        if "libasan" not in Path(f"/proc/{manager.pid}/maps").read_text():  # it holds on to what was freed
            assert memory_mib() - before_mib < 256 < 256 * size >> 22
        assert len(readers[-1].read()) == size
    wait_for(lambda: open_files() <= files, "the connections to close")
    assert is_served(api)


def test_without_a_quorum_only_ping_and_version_are_answered(cluster):
    first, second = cluster.grow(managers=2, agents=0).managers
    Api.of(cluster.followers()[0]).post("/configs/create", {"Name": "seen", "Data": "eA=="})
    assert [Api.of(each).get("/configs/seen")["Spec"]["Data"] for each in (first, second)] == ["eA=="] * 2
    second.stop()
    api = Api.of(first)
    with api.connect() as impatient:
        impatient.sendall(b"GET /nodes HTTP/1.1\r\nHost: a\r\n\r\n")
        assert api.get("/version")["Os"] == "linux"
    assert_refused(api.ask("GET", "/nodes"), 503, "no quorum")
