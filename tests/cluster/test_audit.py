"""The audit trail: what enters it by each way in, and how it is read."""

import base64
import getpass
import json
import signal
import subprocess

import pytest
import wire
from docker_clients import NO_ENGINE, Context, add_manager_with_port, assert_refused
from helpers import assert_sentence, create, running
from images import needs_containers, write_layout
from mixed import NEW, wait_for_version
from pulling import QUICKLY, root_of
from wire import Connection

from tools.rig.checked import checked_cluster
from tools.rig.cluster import BIN, wait_for
from tools.rig.docker_api import Api

SECRET = "hunter2-in-the-clear"


@pytest.fixture(scope="module")
def shared(own_network):
    with checked_cluster() as made:
        add_manager_with_port(made)
        yield made.grow(managers=0, agents=1)


class Trail:
    """Reads the records that are new since it last looked."""

    def __init__(self, cluster):
        self.cluster, self.last = cluster, 0
        self.news()

    def news(self):
        records = self.cluster.json("cluster", "audit", "--after", self.last)
        self.last = records[-1]["number"] if records else self.last
        return records

    def brief(self, *keys):
        return [tuple(record[key] for key in keys or ("action", "object", "outcome")) for record in self.news()]


@pytest.fixture
def trail(shared):
    return Trail(shared)


def context(cluster, name, role):
    """Returns a function that runs ctl as a new context."""
    cluster.ctl("context", "create", name, "--role", role, "--output", cluster.root / name)
    return lambda *arguments: cluster.run("ctl", "--context", cluster.root / name, *arguments)


def test_a_change_by_socket_and_by_context(shared, trail):
    create(shared, "web", "--env", f"WORD={SECRET}", "--replicas", 0)
    [record] = trail.news()
    assert record == record | {"actor": getpass.getuser(), "role": "admin", "from": "ctl.sock", "api": "paddock",
                               "action": "services-put", "object": "web", "outcome": "ok", "manager": "m1",
                               "message": "service web created", "count": 1}
    as_ops = context(shared, "ops", "admin")
    assert trail.brief() == [("context-create", "ops", "ok")]
    assert as_ops("service", "scale", "--detach", "web=0").returncode == 0
    assert as_ops("node", "update", "--label-add", "rack=4", "a1").returncode == 0
    assert as_ops("service", "rm", "absent").returncode != 0
    assert as_ops("service", "ls").returncode == as_ops("context", "ls").returncode == 0
    scale, label, removal = trail.news()
    assert (scale["actor"], scale["detail"], scale["message"]) == ("ops", "web=0", "unchanged")
    assert scale["from"].startswith("127.")
    assert (label["object"], label["detail"]) == ("a1", "rack=4")
    assert (removal["object"], removal["outcome"]) == ("absent", "failed") and "absent" in removal["message"]
    assert "ops (admin, from 127." in shared.ctl("cluster", "audit", "--since", "1h")
    assert shared.json("cluster", "audit", "--since", "2100-01-01T00:00:00Z") == []
    assert_sentence(shared.try_ctl("cluster", "audit", "--after", 10**9), 1, "there is no record")
    assert_sentence(shared.try_ctl("cluster", "audit", "--after", "-1"), 2, "expected a record's number")


def test_denials_name_the_context_even_once_it_is_revoked(shared, trail):
    as_viewer = context(shared, "viewer", "read-only")
    trail.news()
    assert as_viewer("service", "rm", "web").returncode != 0
    assert as_viewer("cluster", "audit").returncode != 0
    assert trail.brief("actor", "role", "action", "object", "outcome") == [
        ("viewer", "read-only", "services-remove", "web", "denied"),
        ("viewer", "read-only", "audit-list", "cluster", "denied")]
    shared.ctl("context", "rm", "viewer")
    assert as_viewer("service", "ls").returncode != 0
    assert trail.brief("actor", "action", "outcome")[1:] == [("viewer", "service-list", "denied")]


def test_every_method_that_is_denied_is_recorded(shared, trail):
    connection = Connection.over_tls(shared.managers[0], wire.new_context(shared, "prober", "read-only")).greeted()
    trail.news()
    denied = 0
    for number in wire.METHODS.values():
        if connection.call(number, "no map")[0].get(wire.STATUS) == wire.DENIED:
            denied += 1
    assert denied > 30
    assert sum(count for count, outcome in trail.brief("count", "outcome") if outcome == "denied") == denied


def test_execs_and_credentials_are_recorded_without_any_secret(shared, trail):
    (shared.root / "word").write_text(SECRET)
    shared.ctl("secret", "create", "word", shared.root / "word")
    create(shared, "shell", "--secret", "word")
    assert trail.brief("message") == [("secret word created",), ("service shell created",)]
    assert shared.ctl("task", "exec", "-e", f"A={SECRET}", "shell", "--", "echo", SECRET) == SECRET + "\n"
    assert trail.brief("action", "object", "detail", "outcome") == [("task-exec", "shell.1", "echo", "ok")]
    shared.ctl("service", "run", "shell", "--", "echo", SECRET)
    assert [action for action, in trail.brief("action")][:2] == ["service-run", "task-exec"]
    token = shared.token("worker")
    shared.ctl("cluster", "backup", shared.root / "backup")
    assert trail.brief("action", "detail") == [("cluster-token", "worker"), ("backup", "")]
    everything = shared.ctl("--format", "json", "cluster", "audit")
    assert SECRET not in everything and token not in everything


def test_joins(shared, trail):
    [joined] = [record for record in shared.json("cluster", "audit") if record["role"] == "joiner"]
    assert (joined["role"], joined["object"], joined["outcome"]) == ("joiner", "a1", "ok")
    late = shared.new_agent()
    shared.ctl("cluster", "token", "worker", "--rotate")
    late.start()
    assert late.wait() != 0
    assert sorted(trail.brief()) == [("cluster-token", "cluster", "ok"), ("join", late.name, "denied"),
                                     ("token-rotate", "cluster", "ok")]


def test_a_certificate_of_another_authority(shared, trail):
    with pytest.raises(OSError):
        Connection.over_tls(shared.managers[0], wire.self_signed(shared, "admin")).hello()
    assert wait_for(lambda: trail.brief("actor", "action", "outcome")) == [("no identity", "connect", "denied")]


def test_dockers_api(shared, trail):
    owner, reader = Api.of(shared.managers[0]), Context(shared, "dashboard", "read-only")
    trail.news()
    made = owner.post("/secrets/create", {"Name": "key", "Data": base64.b64encode(SECRET.encode()).decode()})
    assert reader.ask("DELETE", f"/secrets/{made['ID']}").status == 403
    assert trail.brief("actor", "api", "action", "object", "outcome") == [
        (getpass.getuser(), "docker", "services-put", "key", "ok"),
        ("dashboard", "docker", "DELETE /secrets/*", "key", "denied")]
    assert owner.ask("POST", "/secrets/create", {"Name": "key", "Data": "AAAA"}).status == 409
    assert owner.ask("POST", "/secrets/create", {"Name": "bad", "Data": f"!{SECRET}"}).status == 400
    assert owner.ask("POST", "/containers/create", {}).status == 404
    assert owner.ask("GET", "/services/absent").status == 404
    assert trail.brief("from", "object", "outcome") == [("docker.sock", name, "failed") for name in ("key", "bad", "")]
    assert owner.ask("DELETE", f"/secrets/{made['ID']}").status == 204
    assert trail.brief() == [("documents-remove", "key", "ok")]
    assert SECRET not in shared.ctl("cluster", "audit")


def test_no_error_takes_a_secret_into_a_record(shared, trail):
    owner = Api.of(shared.managers[0])
    mistakes = [{"Env": ["WORD=a{{" + SECRET + "}}"]}, {"Env": [f"={SECRET}"]}, {"Image": f"me:{SECRET}@127.0.0.1:1/a"}]
    for number, mistake in enumerate(mistakes):
        spec = {"Name": f"bad{number}", "TaskTemplate": {"ContainerSpec": {"Image": "127.0.0.1:1/app"} | mistake}}
        assert_refused(owner.ask("POST", "/services/create", spec), 400, SECRET)
    create(shared, "idle")
    assert shared.try_ctl("task", "exec", "idle", "--", f"mysql -p{SECRET}").returncode != 0
    records = trail.news()
    assert [record["object"] for record in records if record["message"].endswith('"..."')][:3] == [
        f"bad{number}" for number in range(3)]
    assert "mysql..." in [record["detail"] for record in records]
    assert SECRET not in json.dumps(records)


def test_polls_for_the_tokens_have_one_record(shared, trail):
    admin, reader = Context(shared, "portal", "admin"), Context(shared, "onlooker", "read-only")
    trail.news()
    for caller in admin, reader, admin, admin:
        assert caller.ask("GET", "/swarm").status == 200
    assert trail.brief("actor", "action", "object", "outcome") == [("portal", "GET /swarm", "cluster", "ok")]


def test_details_have_plain_names_and_the_values_that_were_set(shared, trail):
    shared.ctl("team", "create", "red")
    trail.news()
    shared.ctl("context", "create", "red-ci", "--role", "deployer", "--team", "red", "--output", shared.root / "red-ci")
    shared.ctl("node", "update", "a1", "--availability", "active", "--role", "worker")
    created, updated = (json.loads(detail) for detail, in trail.brief("detail"))
    assert created == {"name": "red-ci", "role": "deployer", "life_ms": "8760h0m0s", "team": "red"}
    assert updated == {"availability": "active", "role": "worker"}


def test_settings_and_rotations_are_named(shared, trail):
    shared.ctl("cluster", "update", "--encrypt-networks", "false")
    assert trail.brief("action", "object", "detail") == [("cluster-update", "cluster", '{"encrypt_networks":"false"}')]
    shared.ctl("cluster", "rotate", "key")
    assert trail.brief("action", "object", "detail") == [("rotate", "cluster", "key")]


@needs_containers
def test_a_tasks_own_socket(shared, trail, tmp_path):
    image = write_layout(tmp_path, [], Cmd=["sleep", "600"], StopSignal="SIGKILL")
    for level, status in ("admin", 201), ("discovery", 403):
        shared.ctl("service", "create", "--name", level, *QUICKLY, "--docker-api", level,
                   "--mount", f"type=bind,src={NO_ENGINE},dst=/var/run/docker.sock", image)
        [task] = running(shared, level)
        trail.news()
        api = Api(root_of(task) / "var/run/docker.sock")
        assert api.ask("POST", "/configs/create", {"Name": level, "Data": "AAAA"}).status == status
        assert trail.brief("actor", "role", "from", "outcome") == [
            (f"task {level}.1", level, "node a1", "ok" if status == 201 else "denied")]


def test_a_request_that_is_sent_again_has_one_record(shared, trail):
    connection = Connection.over_socket(shared.managers[0]).greeted()
    for _ in range(3):
        assert wire.STATUS not in connection.call(wire.METHODS["cluster-update"], {2: 7}, once=77)[0]
        assert wire.STATUS in connection.call(wire.METHODS["services-remove"], {1: ["absent"]}, once=78)[0]
    assert trail.brief("action", "outcome", "count") == [("cluster-update", "ok", 1), ("services-remove", "failed", 1)]


def test_a_flood_of_refusals_is_counted_and_hardly_reaches_the_log(shared, trail):
    connection = Connection.over_tls(shared.managers[0], wire.new_context(shared, "flood", "read-only")).greeted()
    trail.news()
    before = shared.json("cluster", "status")["index"]
    for number in range(3000):
        assert connection.call(wire.METHODS["services-remove"], {1: [f"s{number}"]})[0][wire.STATUS] == wire.DENIED
    records = []
    wait_for(lambda: records.extend(trail.news()) or sum(record["count"] for record in records) == 3000)
    assert {record["actor"] for record in records} == {"flood"}
    assert "other requests" in {record["action"] for record in records}
    assert shared.json("cluster", "status")["index"] - before < 300


def test_a_follower_misses_and_repeats_nothing_when_its_manager_and_the_leader_die(cluster):
    first = cluster.grow(managers=3, agents=0).leader()
    context(cluster, "keeper", "admin")
    kept = cluster.root / "kept.jsonl"
    names = [f"net{number}" for number in range(6)]

    def records():
        return [json.loads(line) for line in kept.read_text().splitlines(keepends=True) if line.endswith("\n")]

    def add(name):
        cluster.ctl("network", "create", name)
        wait_for(lambda: (name, "ok") in [(record["object"], record["outcome"]) for record in records()], name)

    with kept.open("w") as output:
        follower = subprocess.Popen([BIN / "ctl", "--context", cluster.root / "keeper", "--format", "json", "cluster",
                                     "audit", "--follow"], stdout=output, env=cluster.environment)
    try:
        for name in names:
            if name == "net2":
                first.stop()
            if name == "net4":
                cluster.restart(first)
                cluster.managers[1].stop(signal.SIGTERM)
            add(name)
    finally:
        follower.kill()
        follower.wait()
    assert [record["number"] for record in records()] == list(range(1, len(records()) + 1))
    assert [record["object"] for record in records()
            if (record["action"], record["outcome"]) == ("services-put", "ok")] == names
    for manager in first, cluster.managers[2]:
        assert cluster.json("cluster", "audit", via=manager)[:len(records())] == records()

    connection = Connection.over_socket(first).greeted()
    cluster.managers[2].stop()
    connection.send({wire.KIND: wire.REQUEST, wire.CALL: 1, wire.METHOD: wire.METHODS["networks-remove"],
                     wire.TIMEOUT: 300}, {1: ["net0"]})
    assert "no quorum" in connection.receive()[0][wire.MESSAGE]
    cluster.managers[2].start()
    wait_for(lambda: cluster.try_ctl("cluster", "status", via=first).returncode == 0, "a quorum")
    wait_for(lambda: any((record["action"], record["outcome"]) == ("networks-remove", "failed")
                         for record in cluster.json("cluster", "audit", via=first)), "the record of no quorum")


def test_before_the_version_has_risen_records_go_to_the_managers_log(clusters, old):
    cluster = clusters(old)
    elder, newer = cluster.add_manager(), cluster.add_manager(programs=NEW)
    cluster.ctl("network", "create", "early", via=newer, programs=NEW)
    [line] = [line for line in newer.log().splitlines() if "audit: " in line and "early" in line]
    assert json.loads(line.split("audit: ")[1])["outcome"] == "ok"
    assert_sentence(cluster.try_ctl("cluster", "audit", via=newer, programs=NEW), 1, "upgrade", "m1", "its own log")
    cluster.restart(elder, NEW)
    wait_for_version(cluster, 2)
    cluster.ctl("network", "create", "late")
    assert [record["object"] for record in cluster.json("cluster", "audit", programs=NEW)] == ["late"]
