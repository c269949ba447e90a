"""--docker-listen, and contexts as the docker CLI takes them."""

import base64
import http.client
import os
import random
import socket
import ssl
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
import wire
from docker_clients import (Context, add_large_configs, add_manager_with_port, assert_refused, needs_docker_cli,
                            needs_docker_py, read_to_end)
from helpers import assert_sentence

from tools.rig.checked import checked_cluster
from tools.rig.cluster import BIN, wait_for
from tools.rig.docker_api import Api, client_program


@pytest.fixture(scope="module")
def cluster():
    with checked_cluster() as made:
        add_manager_with_port(made)
        made.add_agent()
        yield made


@pytest.fixture(scope="module")
def admin(cluster):
    return Context(cluster, "ops", "admin")


@needs_docker_cli
def test_the_cli_imports_a_context(cluster, admin):
    def docker(*arguments):
        return subprocess.check_output([client_program("docker"), *arguments], env=environment, text=True)

    assert stat.S_IMODE(admin.file.stat().st_mode) == 0o600
    environment = {"DOCKER_CONFIG": str(cluster.root / "cli")}
    docker("context", "import", "paddock", admin.file)
    assert docker("--context", "paddock", "node", "ls", "--format", "{{.Hostname}}").split() == ["a1", "m1"]


@needs_docker_py
def test_docker_py_connects(admin):
    script = "import docker; print(docker.from_env(version='auto').info()['Name'])"
    assert subprocess.check_output([sys.executable, "-c", script], env=admin.environment(), text=True) == "m1\n"


def test_the_certificate_has_the_name_that_was_asked_for(cluster):
    context = Context(cluster, "strict", "read-only")
    context.tls.verify_flags |= ssl.VERIFY_X509_STRICT
    for context.server_name in (cluster.host, "swarm.example.test", "localhost", "127.0.0.1"):
        assert context.get("/info")["Name"] == "m1"
    context.server_name = "192.0.2.1"
    with pytest.raises(ssl.SSLCertVerificationError):
        context.get("/info")


def test_only_contexts_get_in(cluster, clusters):
    stranger = clusters().grow(managers=1, agents=0)
    context = Context(cluster, "borrowed", "admin")
    for credentials in (None, wire.self_signed(cluster, "admin"), wire.self_signed(cluster, "joiner"),
                        wire.credentials_of(cluster.agents[0]), wire.credentials_of(cluster.managers[0]),
                        wire.new_context(stranger, "other", "admin")):
        context.tls = ssl.create_default_context(cafile=context.keys / "ca.pem")
        if credentials:
            context.tls.load_cert_chain(credentials)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            context.get("/version")
    with socket.create_connection((context.host, context.port)) as plain:
        plain.sendall(b"GET /version HTTP/1.0\r\n\r\n")
        assert b"HTTP" not in read_to_end(plain)


def test_large_bodies_pass_both_ways(admin):
    data = base64.b64encode(bytes(range(256)) * 2000).decode()
    admin.post("/configs/create", {"Name": "big", "Data": data})
    assert admin.get("/configs/big")["Spec"]["Data"] == data
    assert_refused(admin.ask("POST", "/configs/create", b" " * (8 << 20)), 413)


def test_revoking_ends_answers_and_refuses_open_connections(cluster):
    size = add_large_configs(Api.of(cluster.managers[0]), 200)
    context = Context(cluster, "leaver", "read-only")
    assert len(context.ask("GET", "/configs").body) == size
    kept = http.client.HTTPSConnection(context.host, context.port, context=context.tls)
    kept.request("GET", "/_ping")
    assert kept.getresponse().read() == b"OK"
    with context.open("GET", "/configs") as unread, context.open("GET", "/events") as events:
        cluster.ctl("context", "rm", "leaver")
        kept.request("GET", "/nodes")
        assert kept.getresponse().status == 403
        assert_refused(context.ask("GET", "/_ping"), 403, "revoked")
        for answer in (events, unread):  # the end of the first shows that the manager has looked at both
            with pytest.raises(http.client.IncompleteRead):
                answer.read()


def test_silent_connections_keep_nobody_out(admin):
    with ExitStack() as peers:
        silent = [peers.enter_context(socket.create_connection((admin.host, admin.port), 60)) for _ in range(600)]
        assert admin.get("/info")["Name"] == "m1"
        assert read_to_end(silent[0]) == b""


def test_clients_that_hang_up_at_any_point_leave_nothing_behind(cluster, admin):
    def open_files():
        return len(os.listdir(f"/proc/{cluster.managers[0].pid}/fd"))

    choose, before = random.Random(1), open_files()
    requests = [f"{line} HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{{}}".encode() for line in (
        "GET /configs", "GET /events", "GET /tasks", "HEAD /_ping", "GET /volumes", "POST /networks/create", "PUT /")]
    for _ in range(150):
        sent = b"".join(choose.sample(requests, 3))
        with choose.choice([admin, Api.of(cluster.managers[0])]).connect() as peer:
            peer.sendall(sent[:choose.randrange(len(sent))])
            peer.settimeout(choose.choice([0.0001, 0.003, 0.02]))
            with suppress(TimeoutError):
                peer.recv(100)
    wait_for(lambda: open_files() <= before, "the connections to close")
    assert admin.get("/info")["Name"] == "m1"


def test_a_bad_file_makes_no_context(cluster, admin):
    same = cluster.root / "same"
    for flags, words in ((["--docker", admin.file], "File exists"), (["--docker", same / "file"], "cannot make"),
                         (["--docker", same, "--output", same], "same file"), (["--docker-host", "a:1"], "goes with"),
                         (["--docker", same, "--docker-host", "a"], "--docker-host")):
        result = cluster.try_ctl("context", "create", "never", *flags)
        assert result.returncode != 0 and words in result.stderr
    assert not same.exists() and admin.file.stat().st_size > 0
    assert "never" not in cluster.ctl("context", "ls")


def test_a_taken_port_stops_the_manager_before_it_founds_anything(cluster):
    manager = cluster.new_lone_manager("--init", "--docker-listen", f"{cluster.host}:2376")
    assert_sentence(cluster.run("paddock", "manager", "--data-dir", manager.directory, *manager.arguments), 1,
                    "--docker-listen", "already in use")
    assert not (manager.directory / "identity").exists()


def test_a_cluster_from_the_first_release_serves_its_old_contexts(clusters, old):
    cluster = clusters(old)
    manager = cluster.add_manager()
    earlier = wire.new_context(cluster, "earlier", "admin")
    cluster.programs = BIN
    cluster.restart(manager, BIN)
    result = cluster.try_ctl("context", "create", "early", "--docker", cluster.root / "early.tar")
    assert_sentence(result, 0, "no --docker-listen", f"{cluster.host}:2376")
    context = Context(cluster, "later", "admin", "--docker-host", f"{cluster.host}:2400")
    manager.arguments += ["--docker-listen", f"{cluster.host}:2400"]
    cluster.restart(manager)
    context.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default, which refuses this CA
    assert context.get("/info")["Name"] == "m1"
    context.tls.load_cert_chain(earlier)
    assert context.post("/configs/create", {"Name": "late", "Data": "eA=="})["ID"]
