"""Logins to private registries: as secrets, sent from the user's machine, and kept on a node."""

import base64
import json
import subprocess

import pytest
from helpers import assert_sentence, running
from images import needs_containers
from pulling import deploy, deployed, push, seen, start

from tools.rig.layered import FakeRegistry

pytestmark = needs_containers


@pytest.fixture
def registry():
    with FakeRegistry(login="me:hunter2") as made:
        yield made


@pytest.fixture
def home(cluster):
    """Keeps ctl and the agents away from the logins of whoever runs the tests."""
    path = cluster.root / "home"
    (path / ".docker").mkdir(parents=True)
    for name in ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE"):
        cluster.environment.pop(name, None)
    cluster.environment.update(HOME=str(cluster.root / "nobody"), XDG_RUNTIME_DIR=str(cluster.root / "run"))
    cluster.grow(managers=1, agents=1)
    cluster.environment.update(HOME=str(path), PATH=f"{path}:{cluster.environment['PATH']}")
    return path


def config_for(registry):
    return {"auths": {registry.address: {"auth": base64.b64encode(registry.login.encode()).decode()}}}


def put_login(cluster, verb, content, name="login"):
    (cluster.root / "login").write_text(content if isinstance(content, str) else json.dumps(content))
    cluster.ctl("secret", verb, name, cluster.root / "login")


def test_rotating_a_login_restarts_nothing(cluster, home, registry):
    def deploy_with_login():
        (cluster.root / "login.json").write_text(json.dumps(config_for(registry)))
        each = {"image": image, "x-paddock": {"registry_auth": "login"}}
        deployed(cluster, {"web": each, "job": {**each, "command": ["true"], "deploy": {"mode": "replicated-job"}}},
                 secrets={"login": {"file": "login.json"}})

    image = push(registry, "app", "one")
    put_login(cluster, "create", config_for(registry))
    start(cluster, "lone", image, "--registry-auth", "login")
    deploy_with_login()
    before = cluster.json("task", "ls", "--all")
    registry.login = "me:rotated"
    put_login(cluster, "update", config_for(registry))
    deploy_with_login()
    assert cluster.json("task", "ls", "--all") == before

    cluster.add_agent()
    cluster.ctl("service", "scale", "lone=2", "s_web=2")
    assert {task["node"] for task in running(cluster, "lone")} == {"a1", "a2"}
    pids = {task["pid"] for task in running(cluster, "lone")}
    cluster.ctl("service", "update", "--registry-auth", "none", "lone")
    assert {task["pid"] for task in running(cluster, "lone")} == pids


def test_a_mended_login_gets_a_rejected_service_going(cluster, home, registry):
    def attempt(password):
        (cluster.root / "login.json").write_text(json.dumps({"username": "me", "password": password}))
        return deploy(cluster, {"web": {"image": image, "x-paddock": {"registry_auth": "login"},
                                        "deploy": {"restart_policy": {"delay": "1h"}}}},
                      secrets={"login": {"file": "login.json"}})

    image = push(registry, "app", "one")
    assert_sentence(attempt("wrong"), 1, "unauthorized", "the login came from the secret s_login")
    assert attempt("hunter2").returncode == 0


def test_each_form_of_a_login_works_or_says_why_not(cluster, home, registry):
    pair = {"username": "me", "password": "hunter2"}
    for number, (content, complaint) in enumerate([
            ({"auths": {registry.address: pair}}, None),
            ({"auths": {f"https://{registry.address}/v1/": pair}}, None),
            ({"auths": {f"{registry.address}/app2": pair}}, None),
            (config_for(registry)["auths"], None),
            ({"auths": {registry.address: {}}, "credsStore": "desktop"}, "its credsStore keeps that on the machine"),
            ({"auths": {"127.0.0.1:1": pair}}, f"has no login for {registry.address}"),
            ("me:hunter2", "is no login; expected a Docker config.json")]):
        name = f"app{number}"
        put_login(cluster, "create", content, name)
        result = cluster.try_ctl("service", "create", "--name", name, "--registry-auth", name,
                                 push(registry, name, name))
        if complaint:
            assert_sentence(result, 1, f"the secret {name}", complaint)
            assert "hunter2" not in result.stderr + cluster.agents[0].log()
        else:
            assert (result.stderr, seen(cluster, name)) == ("", [name])
        cluster.ctl("service", "rm", name)


def test_a_node_keeps_its_login_in_its_data_directory(cluster, home, registry):
    image = push(registry, "app", "one")
    assert_sentence(cluster.try_ctl("service", "create", "--name", "before", image), 1, "--with-registry-auth")
    subprocess.run(["skopeo", "login", "--authfile", cluster.agents[0].directory / "auth.json", "--tls-verify=false",
                    "-u", "me", "-p", "hunter2", registry.address], check=True)
    start(cluster, "after", image)
    assert seen(cluster, "after") == ["one"]


def test_with_registry_auth(cluster, home, registry):
    services = {"web": {"image": push(registry, "app", "one")}}
    result = deploy(cluster, services, "--with-registry-auth")
    assert result.returncode == 1 and "--with-registry-auth sends nothing" in result.stderr
    config = config_for(registry)
    config["auths"]["127.0.0.1:1"] = {"auth": "b3RoZXI6b3RoZXI="}
    (home / ".docker/config.json").write_text(json.dumps(config))
    deployed(cluster, services, "--with-registry-auth")
    [secret] = cluster.json("secret", "ls")
    expected = json.dumps(config_for(registry), separators=",:")
    assert secret["size_bytes"] == len(expected), "only this registry's is sent"

    # The login outlasts a deploy without the flag.
    deployed(cluster, {"web": {"image": push(registry, "other", "two")}}, "--prune")
    assert seen(cluster, "s_web") == ["two"]
    cluster.ctl("stack", "rm", "s")
    assert cluster.json("secret", "ls") == []

    (home / ".docker/config.json").write_text('{"credsStore": "test"}')
    create = ["service", "create", "--name", "lone", "--with-registry-auth", push(registry, "third", "three")]
    assert_sentence(cluster.try_ctl(*create), 2, "cannot run docker-credential-test")
    helper = home / "docker-credential-test"
    helper.write_text(f"""#!/bin/sh
[ "$1 $(cat)" = "get {registry.address}" ] && printf '{{"Username": "me", "Secret": "%s"}}' "$(cat ~/password)"
""")
    helper.chmod(0o755)
    (home / "password").write_text("hunter2")
    cluster.ctl(*create)
    registry.login = "me:rotated"
    (home / "password").write_text("rotated")
    push(registry, "third", "four")
    cluster.ctl("service", "update", "--with-registry-auth", "--update-monitor", "1ms", "--image", create[-1], "lone")
    assert seen(cluster, "lone") == ["four"]
