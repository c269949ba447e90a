"""What Docker's clients do with images: pinning a tag through /distribution, and reading a terminal's log."""

import base64
import json

import pytest
from docker_clients import assert_refused, needs_docker_cli
from helpers import output, running, write_stack
from images import needs_containers
from pulling import base, push, seen, start

from tools.rig.checked import checked_cluster
from tools.rig.cluster import wait_for
from tools.rig.docker_api import Api
from tools.rig.layered import FakeRegistry
from tools.rig.registry import ARCHITECTURE

pytestmark = needs_containers


@pytest.fixture(scope="module")
def shared(own_network):
    with checked_cluster() as cluster:
        yield cluster.grow(managers=1, agents=1)


@pytest.fixture
def api(shared):
    return Api.of(shared.managers[0])


@pytest.fixture
def registry():
    with FakeRegistry() as made:
        yield made


def test_an_image_is_described(api, registry):
    own, other = registry.add_manifest([base()], is_docker=True), registry.add_manifest([base()], architecture="s390x")
    platform = {"os": "linux", "architecture": ARCHITECTURE}
    image = registry.tag("team/one", own)
    described = {"Descriptor": {key: own[key] for key in ("mediaType", "digest", "size")}, "Platforms": [platform]}
    for name in (image, f"{image}:latest", f"{image}:gone@{own['digest']}"):
        assert api.get(f"/distribution/{name}/json") == described
    attestation = {**other, "platform": {"os": "unknown", "architecture": "unknown"}}
    found = api.get(f"/distribution/{registry.push_index('both', [own, other, attestation])}/json")
    assert found["Descriptor"]["digest"] == registry.tags["both"]
    assert found["Platforms"] == [platform, {"os": "linux", "architecture": "s390x"}]

    assert_refused(api.ask("GET", f"/distribution/{registry.address}/absent/json"), 404, "manifest unknown")
    registry.is_down = True
    assert_refused(api.ask("GET", f"/distribution/{image}/json"), 500, "503")
    for name in ("oci:/etc", "--help", "a%20b"):
        assert api.ask("GET", f"/distribution/{name}/json").status == 400


def test_the_clients_login_is_used(api, registry):
    def ask(**login):
        header = base64.urlsafe_b64encode(json.dumps(login).encode()).decode()
        return api.ask("GET", f"/distribution/{image}/json", None, {"X-Registry-Auth": header})

    image, registry.login = push(registry, "private", "1"), "me:hunter2"
    assert ask(username="me", password="hunter2", serveraddress=registry.address).status == 200
    assert_refused(ask(), 401, "--with-registry-auth")
    assert_refused(ask(Username="me", Password="wrong"), 401, "that the client sent")


def test_a_silent_registry_holds_nothing_up(shared, api, registry):
    image = push(registry, "slow", "1")
    registry.stalling.add(json.loads(registry.blobs[registry.tags["slow"]])["config"]["digest"])
    with api.connect() as waiting:
        waiting.sendall(f"GET /distribution/{image}/json HTTP/1.1\r\nHost: docker\r\n\r\n".encode())
        wait_for(lambda: registry.stalled)
        shared.ctl("service", "create", "--name", "meanwhile", "--process", "--", "sleep", "600")
        registry.stalling.clear()
        assert waiting.recv(100).startswith(b"HTTP/1.1 200")


def test_a_client_may_hang_up_during_a_lookup(api, registry):
    image = push(registry, "abandoned", "1")
    registry.stalling.add(json.loads(registry.blobs[registry.tags["abandoned"]])["config"]["digest"])
    with api.connect() as leaving:
        leaving.sendall(f"GET /distribution/{image}/json HTTP/1.1\r\nHost: docker\r\n\r\n".encode())
        wait_for(lambda: registry.stalled)
    api.get("/info")
    registry.stalling.clear()
    assert api.get(f"/distribution/{image}/json")["Descriptor"]["digest"] == registry.tags["abandoned"]


@needs_docker_cli
def test_the_cli_pins_a_tag_and_a_redeploy_follows_it(shared, api, registry):
    def deploy():
        api.cli("stack", "deploy", "--detach=false", "-c", write_stack(shared, json.dumps(stack)), "s")
        return running(shared, "s_app")[0]["id"]

    image = push(registry, "app", "first")
    api.cli("service", "create", "--detach", "--name", "pinned", "--replicas", 0, image)
    pinned = api.get("/services/pinned")["Spec"]["TaskTemplate"]["ContainerSpec"]["Image"]
    assert pinned == f"{image}:latest@{registry.tags['app']}"
    stack = {"version": "3.9", "services": {"app": {"image": image, "deploy": {"update_config": {"monitor": "1ms"}}}}}
    assert deploy() == deploy()
    push(registry, "app", "second")
    deploy()
    assert seen(shared, "s_app") == ["second"]
    shared.ctl("service", "scale", "pinned=1")
    assert seen(shared, "pinned") == ["first"]


def test_a_terminals_log_has_no_frames(shared, api, registry):
    image = push(registry, "terminal", "1", Cmd=["sh", "-c", "echo out; echo err >&2; exec sleep 600"])
    start(shared, "terminal", image, "--tty")
    output(shared, "terminal", 2)
    answer = api.ask("GET", "/services/terminal/logs", stdout="1", stderr="1")
    assert (answer.headers["Content-Type"], answer.body) == ("application/vnd.docker.raw-stream", b"out\nerr\n")
