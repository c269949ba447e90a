"""What the tests of Docker's API share."""

import base64
import importlib.util
import json
import socket
import ssl
import tarfile
from contextlib import suppress

import pytest

from tools.rig.cluster import PATIENCE_S
from tools.rig.docker_api import Api, client_program

# The source of a task's mount of docker.sock. If a fault made that a plain bind, no test would reach a real engine.
NO_ENGINE = "/dev/null/docker.sock"


def needs_program(name):
    return pytest.mark.skipif(not client_program(name), reason=f"{name} is not in PATH or PADDOCK_CLIENTS")


needs_docker_cli = needs_program("docker")
needs_traefik = needs_program("traefik")
needs_prometheus = needs_program("prometheus")
needs_ansible = needs_program("ansible-playbook")
needs_docker_py = pytest.mark.skipif(not importlib.util.find_spec("docker"), reason="python3-docker is not installed")


def assert_refused(answer, status, words=""):
    assert (answer.status, answer.headers["Content-Type"]) == (status, "application/json"), answer.body
    assert words in answer.json["message"]


def read_to_end(peer):
    received = b""
    with suppress(ConnectionResetError):
        while more := peer.recv(1 << 20):
            received += more
    return received


def add_large_configs(api, count):
    """Returns the size of their listing, which no socket's buffer holds."""
    for number in range(count):
        api.post("/configs/create", {"Name": f"large{number}", "Data": base64.b64encode(bytes(50000)).decode()})
    return len(api.ask("GET", "/configs").body)


def add_manager_with_port(cluster, port=2376, host=None):
    manager = cluster.new_manager()
    manager.arguments += ["--docker-listen", f"{host or cluster.host}:{port}"]
    return cluster.start_manager(manager)


class Context(Api):
    """Docker's API under TLS, by a new context's file for the docker CLI."""

    def __init__(self, cluster, name, role, *flags, via=None):
        self.file = cluster.root / f"{name}.tar"
        cluster.ctl("context", "create", name, "--role", role, "--docker", self.file, *flags, via=via)
        with tarfile.open(self.file) as archive:
            archive.extractall(cluster.root / name)
        super().__init__(cluster.root / name / "tls")
        self.keys = self.path / "docker"
        self.url = json.loads((cluster.root / name / "meta.json").read_text())["Endpoints"]["docker"]["Host"]
        self.host, self.port = self.url.removeprefix("tcp://").split(":")
        self.server_name = self.host
        self.tls = ssl.create_default_context(cafile=self.keys / "ca.pem")
        self.tls.load_cert_chain(self.keys / "cert.pem", self.keys / "key.pem")

    def connect(self):
        return self.tls.wrap_socket(socket.create_connection((self.host, int(self.port)), PATIENCE_S),
                                    server_hostname=self.server_name)

    def environment(self):
        return super().environment() | {"DOCKER_HOST": self.url, "DOCKER_TLS_VERIFY": "1", "no_proxy": "*",
                                        "NO_PROXY": "*", "DOCKER_CERT_PATH": str(self.keys)}
