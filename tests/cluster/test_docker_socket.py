"""A task's own docker.sock: who gets one, what it may do, and what it outlasts."""

import itertools
import json
import operator
import os
import shutil
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress

import pytest
import wire
from docker_clients import NO_ENGINE, Context, add_manager_with_port, assert_refused, needs_docker_cli
from helpers import assert_sentence, output, running, write_stack
from images import needs_containers, write_layout
from pulling import QUICKLY, push, root_of

from tools.rig.checked import checked_cluster
from tools.rig.cluster import is_alive, proc_field, wait_for
from tools.rig.docker_api import Api
from tools.rig.layered import FakeRegistry

pytestmark = [needs_containers, pytest.mark.skipif(not shutil.which("curl"), reason="the image needs curl")]
SOCKET = "/var/run/docker.sock"
PING = b"GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n"
CHANNEL, TASK, DATA, CREDIT = range(1, 5)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return write_layout(tmp_path_factory.mktemp("image"), ["curl"], Cmd=["sleep", "600"], StopSignal="SIGKILL")


@pytest.fixture(scope="module")
def shared(own_network):
    with checked_cluster() as cluster:
        add_manager_with_port(cluster)
        yield cluster.grow(managers=2, agents=1)


@pytest.fixture
def registry_image():
    with FakeRegistry() as registry:
        yield push(registry, "app", "1")


def start(cluster, name, image, *flags, command=()):
    """Returns the service's task, and the API as it is inside that."""
    cluster.ctl("service", "create", "--name", name, *QUICKLY, "--mount", f"type=bind,src={NO_ENGINE},dst={SOCKET}",
                *flags, image, *command)
    return task_and_api(cluster, name)


def task_and_api(cluster, name):
    [task] = running(cluster, name)
    return task, Api(root_of(task) / SOCKET[1:])


def answers(api):
    with suppress(OSError):
        return api.ask("GET", "/nodes").status == 200


def manager_of(cluster):
    address = cluster.agents[0].log().rsplit("connected to the manager at ", 1)[1].split()[0]
    return next(manager for manager in cluster.managers if manager.address == address)


def test_any_user_reaches_it_at_any_path_from_its_first_instruction(shared, image):
    script = "curl -s --unix-socket /a/b.sock http://docker/_ping; echo; id -u; exec sleep 600"
    service = {"image": image, "user": "app", "read_only": True, "command": ["sh", "-c", script],
               "volumes": [f"{NO_ENGINE}:/a/b.sock:ro", f"{NO_ENGINE}:{SOCKET}"]}
    result = shared.try_ctl("stack", "deploy", "-c", write_stack(shared, json.dumps({"services": {"x": service}})), "s")
    assert (result.returncode, "warning" in result.stderr) == (0, False), result.stderr
    assert output(shared, "s_x", 2) == ["OK", "1000"]
    task, api = task_and_api(shared, "s_x")
    assert answers(api)
    assert (shared.agents[0].directory / "tasks" / task["id"]).stat().st_mode & 0o077 == 0


def test_rights_follow_the_setting_and_a_refusal_names_it(shared, image):
    def refusal(method, path):
        answer = api.ask(method, path, stdout="1")
        return answer.json["message"].rsplit("needs the setting ", 1)[1] if answer.status == 403 else answer.status

    def set_to(level):
        shared.ctl("service", "update", "--docker-api", level, "rights")
        return task_and_api(shared, "rights")[1]

    shared.ctl("service", "create", "--name", "victim", "--replicas", 0, "--process", "--", "true")
    _, api = start(shared, "rights", image, "--env", "WORD=hunter2")
    owner = Api.of(manager_of(shared))  # what is kept of its listings must not reach the task
    assert b"hunter2" in owner.ask("GET", "/services").body and b"hunter2" in owner.ask("GET", "/tasks").body
    assert b"hunter2" not in api.ask("GET", "/services").body + api.ask("GET", "/tasks").body
    assert refusal("GET", "/services/rights/logs") == "x-paddock.docker_api: read-only"
    assert refusal("DELETE", "/services/victim") == "x-paddock.docker_api: admin"
    api = set_to("read-only")
    assert b"hunter2" in api.ask("GET", "/services").body
    assert refusal("GET", "/services/rights/logs") == 200
    assert refusal("POST", "/services/rights/update") == "x-paddock.docker_api: admin"
    api = set_to("admin")
    assert refusal("DELETE", "/services/victim") == 200
    # Both bodies are several times what the tunnel holds of one connection.
    data = "".join(f"{number:08}" for number in range(60000))
    made = api.post("/configs/create", {"Name": "large", "Data": data})
    assert api.get(f"/configs/{made['ID']}")["Spec"]["Data"] == data
    api = set_to("default")
    assert refusal("GET", "/configs/large") == "x-paddock.docker_api: read-only"


@needs_docker_cli
def test_dockers_own_deploy_sets_it_by_a_label(shared, registry_image):
    def deploy(**labels):
        service = {"image": registry_image, "volumes": [f"{NO_ENGINE}:{SOCKET}"],
                   "deploy": {"labels": labels, "update_config": {"monitor": "1ms"}}}
        Api.of(shared.leader()).cli("stack", "deploy", "--detach=false", "-c", "-", "d",
                                    stdin=json.dumps({"version": "3.9", "services": {"x": service}}))
        task, api = task_and_api(shared, "d_x")
        return task["id"], api.ask("GET", "/configs").status

    first = deploy()
    assert first[1] == 403 and deploy(other="label") == first
    assert deploy(**{"x-paddock.docker_api": "read-only"})[1] == 200
    assert deploy()[1] == 403


def test_discovery_hears_of_no_secret(shared, image):
    _, api = start(shared, "listener", image)
    with api.open("GET", "/events") as stream:
        shared.ctl("secret", "create", "unheard", write_stack(shared, "word"))
        shared.ctl("network", "create", "heard")
        kinds = []
        while "network" not in kinds:
            kinds.append(json.loads(stream.readline())["Type"])
    assert "secret" not in kinds


def test_only_an_admin_sets_it(shared, image):
    """The service has been an admin before, so a rollback would raise its rights too."""
    def stack(**keys):
        service = {"image": image, "volumes": [f"{NO_ENGINE}:{SOCKET}"], **keys}
        return "stack", "deploy", "--detach", "-c", write_stack(shared, json.dumps({"services": {"x": service}})), "new"

    def refused_by_ctl(*arguments):
        result = shared.run("ctl", "--context", context, *arguments)
        assert result.returncode != 0 and "may not" in result.stderr, arguments

    owner, context, label = Api.of(shared.leader()), shared.root / "viewer", {"x-paddock.docker_api": "admin"}
    start(shared, "guarded", image, "--docker-api", "admin")
    shared.ctl("service", "update", "--docker-api", "discovery", "guarded")
    task, own = task_and_api(shared, "guarded")
    _, reader = start(shared, "reader", image, "--docker-api", "read-only")
    viewer = Context(shared, "viewer-keys", "read-only", "--output", context, via=shared.managers[0])
    before = owner.get("/services/guarded")

    refused_by_ctl("service", "create", "--name", "new_x", "--docker-api", "admin", image)
    refused_by_ctl("service", "update", "--docker-api", "admin", "guarded")
    refused_by_ctl("service", "rollback", "guarded")
    refused_by_ctl(*stack(**{"x-paddock": {"docker_api": "admin"}}))
    refused_by_ctl(*stack(deploy={"labels": label}))
    raised, version = before["Spec"] | {"Labels": label}, before["Version"]["Index"]
    for api, words in ((own, "docker_api: admin"), (reader, "docker_api: admin"), (viewer, "read-only")):
        assert_refused(api.ask("POST", "/services/create", raised | {"Name": "new_x"}), 403, words)
        for query in ({}, {"rollback": "previous"}):
            assert_refused(api.ask("POST", "/services/guarded/update", raised, version=version, **query), 403, words)
    assert owner.ask("GET", "/services/new_x").status == 404
    assert owner.get("/services/guarded")["Spec"] == before["Spec"]
    assert running(shared, "guarded")[0]["id"] == task["id"] and own.ask("GET", "/configs").status == 403

    owner.post("/services/guarded/update", raised, version=owner.get("/services/guarded")["Version"]["Index"])
    assert shared.json("service", "inspect", "guarded")[0]["spec"]["container"]["docker_api"] == "admin"


def test_a_setting_that_can_do_nothing_is_told_of(shared, image):
    arguments = ["service", "create", "--name", "idle", "--replicas", 0, "--docker-api"]
    assert_sentence(shared.try_ctl(*arguments, "root", image), 2, "discovery, read-only, admin or host")
    assert_sentence(shared.try_ctl(*arguments, "admin", "--process", "--", "true"), 2, "is for containers")
    assert "idle does not mount docker.sock" in shared.try_ctl(*arguments, "admin", image).stderr


def test_it_outlasts_the_agent_and_a_manager(shared, image):
    task, api = start(shared, "lasting", image)
    agent = shared.agents[0]
    assert answers(api)
    agent.stop()
    with closing(api.connect()) as waiting:
        waiting.sendall(PING)
        shared.start_agent(agent)
        assert waiting.recv(100).startswith(b"HTTP/1.1 200")

    frozen = manager_of(shared)
    with api.open("GET", "/events") as stream:
        os.kill(frozen.pid, signal.SIGSTOP)
        try:
            with suppress(OSError):
                while stream.fp.read1():
                    pass
            wait_for(lambda: answers(api), "another manager to answer")
        finally:
            os.kill(frozen.pid, signal.SIGCONT)
    killed = manager_of(shared)
    killed.stop()
    wait_for(lambda: answers(api), "another manager to answer")
    shared.restart(killed)
    assert running(shared, "lasting")[0]["id"] == task["id"] and is_alive(task["pid"])


def test_a_greedy_task_costs_little_and_holds_up_no_other(shared, image):
    def resident_mib():
        return int(proc_field(agent.pid, "RssAnon").split()[0]) / 1024

    def descriptors():
        return len(os.listdir(f"/proc/{agent.pid}/fd"))

    agent = shared.agents[0]
    _, polite = start(shared, "polite", image)
    assert answers(polite)
    before = descriptors()
    _, greedy = start(shared, "greedy", image, "--docker-api", "read-only",
                      command=["sh", "-c", f"yes {'x' * 999} | head -n 4000; echo done; exec sleep 600"])
    wait_for(lambda: shared.ctl("service", "logs", "--raw", "--tail", 1, "greedy") == "done\n")
    sessions, memory = agent.log().count("connected to"), resident_mib()
    with ExitStack() as held:
        unread = [held.enter_context(greedy.open("GET", "/services/greedy/logs", stdout="1")) for _ in range(20)]
        streams = [held.enter_context(greedy.open("GET", "/events")) for _ in range(44)]
        assert {each.status for each in unread + streams} == {200}
        for _ in range(600):
            with suppress(BlockingIOError):
                held.enter_context(greedy.connect())
        assert answers(polite)
        assert descriptors() < before + 300
        start(shared, "reported", image)
        assert len(unread[0].read()) == 4000 * 1008 + 13
        if "libasan" not in open(f"/proc/{agent.pid}/maps").read():
            assert resident_mib() < memory + 20  # of 80 MB that nobody reads
        shared.ctl("service", "rm", "greedy", "reported")
        wait_for(lambda: descriptors() <= before, "the agent to close the task's connections")
    assert agent.log().count("connected to") == sessions


def test_clients_that_hang_up_at_any_point_leave_nothing_open(shared, image):
    def descriptors():
        return [len(os.listdir(f"/proc/{daemon.pid}/fd")) for daemon in (shared.agents[0], manager_of(shared))]

    _, api = start(shared, "fickle", image, "--docker-api", "admin", command=["sh", "-c", "seq 50000; exec sleep 600"])
    assert answers(api)
    before = descriptors()
    requests = ["", "GET /nod", "POST /configs/create HTTP/1.1\r\nContent-Length: 900000\r\n\r\n" + "x" * 100000,
                *(f"GET {path} HTTP/1.1\r\nHost: docker\r\n\r\n"
                  for path in ("/tasks", "/events", "/services/fickle/logs?stdout=1&follow=1"))]
    for request, half_closes, reads in itertools.product(requests, (False, True), (False, True)):
        with api.connect() as client:
            client.sendall(request.encode())
            if half_closes:
                client.shutdown(socket.SHUT_WR)
            if reads and request.endswith("\n"):
                with suppress(ConnectionResetError):
                    client.recv(100)
    assert answers(api)
    wait_for(lambda: all(map(operator.le, descriptors(), before)), "both ends to close the connections")


def test_a_node_speaks_only_for_its_own_live_tasks(shared, image):
    def ask_as(task_id):
        tunnel = wire.Connection.over_tls(manager, wire.credentials_of(other)).greeted("of this release")
        for body in [{TASK: int(task_id, 16)}, {DATA: b"GET /nodes HTTP/1.1\r\nHost: docker\r\n\r\n"}]:
            tunnel.send({wire.KIND: wire.REQUEST, wire.METHOD: wire.METHODS["docker-tunnel"]}, {CHANNEL: 1, **body})
        return tunnel, tunnel.until(wire.REQUEST)[1][DATA]

    theirs, _ = start(shared, "theirs", image, "--docker-api", "admin")
    manager = shared.leader()
    other = shared.add_agent(via=manager)
    try:
        shared.ctl("service", "create", "--name", "plain", "--constraint", f"node.hostname=={other.name}", "--process",
                   "--", "sleep", "600")
        for task_id in (theirs["id"], running(shared, "plain")[0]["id"], "1"):
            connection, answer = ask_as(task_id)
            assert answer.startswith(b"HTTP/1.1 403")
        connection.send({wire.KIND: wire.REQUEST, wire.METHOD: wire.METHODS["docker-tunnel"]},
                        {CHANNEL: 1, CREDIT: 1 << 30})
        assert "exceeds its window" in connection.until(wire.REFUSAL)[0][wire.MESSAGE]
    finally:
        shared.ctl("node", "update", "--availability", "drain", other.name)


def test_without_a_manager_it_says_so(cluster, image):
    cluster.grow(managers=1, agents=1)
    _, api = start(cluster, "alone", image)
    cluster.managers[0].stop()
    wait_for(lambda: "lost the manager" in cluster.agents[0].log())
    answer = api.ask("GET", "/services")
    assert answer.status == 503 and "reaches no manager" in answer.json["message"]


@pytest.fixture
def stand_in(cluster):
    """A socket in the place of a Docker engine's, which answers every request with status 418."""
    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(b"HTTP/1.0 418 Stand-in\r\n\r\n")

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(cluster.root / "docker.sock"))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        yield cluster.root / "docker.sock"
        server.shutdown(socket.SHUT_RDWR)


def test_the_defaults_choose_between_the_nodes_socket_and_its_own(cluster, old, image, stand_in):
    def deploy(programs=None, **keys):
        service = {"image": image, "volumes": [f"{stand_in}:{SOCKET}"], "deploy": {"update_config": {"monitor": "1ms"}}}
        path = write_stack(cluster, json.dumps({"services": {"x": {**service, **keys}}}))
        result = cluster.try_ctl("--timeout", "60s", "stack", "deploy", "-c", path, "s", programs=programs)
        assert result.returncode == 0, result.stderr
        return result.stderr

    def seen():
        task, api = task_and_api(cluster, "s_x")
        return task["id"], api.ask("GET", "/_ping").status

    cluster.add_manager(programs=old)
    agent = cluster.add_agent(programs=old)
    deploy(old)
    bound = seen()
    assert bound[1] == 418
    cluster.restart(cluster.managers[0], cluster.programs)
    wait_for(lambda: cluster.json("cluster", "status")["version"] == 2)
    assert "binds its node's own docker.sock" in deploy()
    # An old agent would bind the node's socket whatever the setting says.
    cluster.ctl("service", "create", "--detach", "--name", "new", "--docker-api", "discovery", "--mount",
                f"type=bind,src={stand_in},dst={SOCKET}", image)
    assert "docker_api" in cluster.ctl("service", "explain", "new")
    cluster.restart(agent, cluster.programs)
    wait_for(lambda: running(cluster, "new"))
    assert answers(task_and_api(cluster, "new")[1])

    assert "docker_api of s_x" in cluster.ctl("cluster", "update", "--defaults", "1.1", "--dry-run")
    cluster.ctl("cluster", "update", "--defaults", "1.1")
    cluster.ctl("service", "update", "--label-add", "a=b", "s_x")
    assert seen() == bound
    deploy()
    own = seen()
    assert own[1] == 200
    deploy(old)
    assert seen() == own
    assert "docker.sock" not in deploy(**{"x-paddock": {"docker_api": "host"}})
    assert seen()[1] == 418
