"""Logs and events through Docker's API."""

import json
import os
import re
import signal
import struct
import time

import pytest
from docker_clients import needs_docker_cli
from helpers import create, output, running, write_stack

from tools.rig.checked import checked_cluster
from tools.rig.cluster import wait_for
from tools.rig.docker_api import Api

BOTH = {"stdout": "1", "stderr": "1"}


@pytest.fixture(scope="module")
def shared():
    with checked_cluster() as cluster:
        yield cluster.grow(managers=1, agents=2)


@pytest.fixture
def api(shared):
    return Api.of(shared.managers[0])


def next_frame(stream):
    header = stream.read(8)
    if header:
        kind, size = struct.unpack(">BxxxI", header)
        return kind, stream.read(size).decode()


def frames(api, path, **query):
    with api.open("GET", path, **query) as stream:
        assert stream.status == 200
        return list(iter(lambda: next_frame(stream), None))


def test_logs_are_frames_that_the_arguments_select_and_adorn(shared, api):
    script = "echo one; echo two; echo three >&2; exec sleep 600"
    first, _ = create(shared, "talk", "--replicas", 2, script=script)
    output(shared, "talk", 6)
    path = f"/tasks/{first['id'][:12]}/logs"
    lines = [(1, "one\n"), (1, "two\n"), (2, "three\n")]
    assert sorted(frames(api, "/services/talk/logs", **BOTH)) == sorted(2 * lines)
    assert frames(api, path, stdout="True", stderr="False", tail="all") == [(1, "one\n"), (1, "two\n")]
    assert frames(api, path, stderr="1") == [(2, "three\n")]
    everything = frames(api, path, **BOTH)
    assert frames(api, path, tail="1", **BOTH) == everything[-1:]
    assert frames(api, path, tail="0", **BOTH) == []
    assert frames(api, path, since=f"{time.time() + 60:.3f}", **BOTH) == []
    assert frames(api, path, since="1.5", **BOTH) == everything

    [(_, line)] = frames(api, path, stderr="1", timestamps="1", details="1")
    stamp, details, text = line.split(" ")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z", stamp) and text == "three\n"
    ids = {"node": shared.json("node", "inspect", first["node"])[0]["id"], "task": first["id"],
           "service": shared.json("service", "inspect", "talk")[0]["id"]}
    assert details == ",".join(f"com.docker.swarm.{kind}.id={ids[kind]}" for kind in sorted(ids))
    seconds = int(time.mktime(time.strptime(stamp[:19], "%Y-%m-%dT%H:%M:%S")) - time.timezone)
    assert frames(api, path, stderr="1", since=f"{seconds}.{stamp[20:29]}") == [(2, "three\n")]
    assert frames(api, path, stderr="1", since=f"{seconds}.{int(stamp[20:29]) + 1:09}") == []


@pytest.mark.parametrize("path, query, status, words", [
    ("/services/quiet/logs", {}, 400, "at least one stream"),
    ("/services/quiet/logs", {"tail": "some", **BOTH}, 400, "tail"),
    ("/services/quiet/logs", {"since": "1h", **BOTH}, 400, "since"),
    ("/services/absent/logs", BOTH, 404, "service absent not found"),
    ("/tasks/absent/logs", BOTH, 404, "task absent not found"),
    ("/events", {"until": "1.2.3"}, 400, "until"),
    ("/events", {"since": "2", "until": "1"}, 400, "cannot be after"),
    ("/events", {"filters": {"colour": ["red"]}}, 400, "colour"),
])
def test_bad_requests_are_refused(shared, api, path, query, status, words):
    shared.try_ctl("service", "create", "--name", "quiet", "--replicas", 0, "--process", "--", "true")
    answer = api.ask("GET", path, **query)
    assert answer.status == status and words in answer.json["message"]


def test_long_logs_and_long_lines_come_whole(shared, api):
    create(shared, "long", script="seq 200000; head -c 50000 /dev/zero | tr '\\0' x; echo; echo end; exec sleep 600")
    wait_for(lambda: frames(api, "/services/long/logs", tail="1", **BOTH) == [(1, "end\n")])
    lines = [text for _, text in frames(api, "/services/long/logs", **BOTH)]
    assert lines == [f"{number}\n" for number in range(1, 200001)] + ["x" * 50000 + "\n", "end\n"]


def test_following_takes_in_new_tasks_and_ends_with_what_it_follows(shared, api):
    [task] = create(shared, "followed", script="echo $PADDOCK_TASK; exec sleep 600")
    with api.open("GET", "/services/followed/logs", follow="1", **BOTH) as of_service:
        with api.open("GET", f"/tasks/{task['id']}/logs", follow="1", **BOTH) as of_task:
            assert next_frame(of_service) == next_frame(of_task) == (1, task["id"] + "\n")
            shared.ctl("service", "update", "--force", "--update-monitor", "1ms", "followed")
            assert next_frame(of_task) is None
        assert next_frame(of_service) == (1, running(shared, "followed")[0]["id"] + "\n")
        shared.ctl("service", "rm", "followed")
        assert next_frame(of_service) is None


@needs_docker_cli
def test_the_cli_hears_of_a_log_that_cannot_be_read(shared, api):
    create(shared, "apart", "--mode", "global", script="echo here; exec sleep 600")
    output(shared, "apart", 2)
    assert re.fullmatch(r"(apart\.\S+@a[12] +\| here\n?){2}", api.cli("service", "logs", "apart"))
    shared.agents[1].stop()
    try:
        result = api.try_cli("service", "logs", "--raw", "apart")
    finally:
        shared.start_agent(shared.agents[1])
    assert result.stdout == "here\n" and "incomplete log stream" in result.stderr and "a2" in result.stderr


@pytest.mark.parametrize("returns", [True, False])
def test_following_ends_with_an_error_only_if_a_node_is_still_away(shared, api, returns):
    def echo(task):
        os.kill(task["pid"], signal.SIGUSR1)
        assert next_frame(stream) == (1, task["id"] + "\n")

    name = f"away-{int(returns)}"
    script = "trap 'echo $PADDOCK_TASK' USR1; echo ready; while :; do sleep 0.1; done"
    near, far = sorted(create(shared, name, "--mode", "global", script=script), key=lambda task: task["node"])
    with api.open("GET", f"/services/{name}/logs", follow="1", stdout="1") as stream:
        assert next_frame(stream) == next_frame(stream) == (1, "ready\n")
        shared.agents[1].stop()
        echo(near)
        echo(near)  # by now a whole round has missed the other task
        if returns:
            shared.start_agent(shared.agents[1])
            echo(far)
        api.delete(f"/services/{name}")
        rest = list(iter(lambda: next_frame(stream), None))
    if not returns:
        shared.start_agent(shared.agents[1])
    assert [(kind, far["id"] in text) for kind, text in rest] == ([] if returns else [(3, True)])


def summary(event):
    return event["Type"], event["Action"], event["Actor"]["Attributes"]["name"]


def test_events_name_objects_by_id_as_they_change(shared, api):
    def past(**filters):
        answer = api.ask("GET", "/events", since=f"{began:.3f}", until=f"{ended:.3f}", filters=filters)
        return [summary(json.loads(line)) for line in answer.body.splitlines()]

    shared.ctl("network", "create", "before")
    with api.open("GET", "/events", filters={"service": ["ev"]}) as stream:
        began = time.time() - 0.001
        create(shared, "ev-web", "--update-monitor", "1ms")
        [service] = shared.json("service", "inspect", "ev-web")
        shared.ctl("service", "update", "--env-add", "WORD=hunter2", "ev-web")
        shared.ctl("service", "rm", "ev-web")
        shared.ctl("network", "create", "ev-net")
        shared.ctl("config", "create", "ev-page", write_stack(shared, "text"))
        shared.ctl("node", "update", "--label-add", "a=b", "a1")
        ended = time.time()
        events = [json.loads(stream.readline()) for _ in range(6)]
    of_service = [("service", action, "ev-web") for action in ("create", "update", "update", "remove")]
    assert [summary(event) for event in events] == of_service + [("network", "create", "ev-net"),
                                                                 ("config", "create", "ev-page")]
    assert events[2]["Actor"] == {"ID": service["id"], "Attributes": {"name": "ev-web", "updatestate.new": "completed"}}
    assert all(event["scope"] == "swarm" and began <= event["timeNano"] / 1e9 <= ended and
               event["time"] == event["timeNano"] // 10**9 for event in events)
    assert past(service=[service["id"][:12]]) == past(label=["name=ev-web"]) == of_service
    assert past(type={"node": True, "config": True}) == [("config", "create", "ev-page"), ("node", "update", "a1")]
    assert past(event=["remove"]) == of_service[-1:]
    assert past(scope=["local"]) == past(type=["container"]) == []
    assert api.ask("GET", "/events", since="0", until="1").body == b""


def test_stacks_and_removals_are_events_too(cluster):
    def events_of(*arguments):
        cluster.ctl(*arguments)
        mark = f"mark{time.time_ns()}"
        cluster.ctl("config", "create", mark, text)
        return set(iter(lambda: summary(json.loads(stream.readline())), ("config", "create", mark)))

    text = cluster.root / "text"
    text.write_text("text")
    service = {"image": "oci:/absent", "deploy": {"replicas": 0}, "secrets": ["key"], "configs": ["page"]}
    stack = {"services": {"x": service}, "secrets": {"key": {"file": str(text)}},
             "configs": {"page": {"file": str(text)}}}
    objects = {"service": "all_x", "secret": "all_key", "config": "all_page", "network": "all_default"}
    with Api.of(cluster.add_manager()).open("GET", "/events") as stream:
        deploy = "stack", "deploy", "-c", write_stack(cluster, json.dumps(stack)), "all"
        assert events_of(*deploy) == {(kind, "create", name) for kind, name in objects.items()}
        assert events_of(*deploy) == set()
        assert events_of("stack", "rm", "all") == {(kind, "remove", name) for kind, name in objects.items()}
        for kind, content in (("secret", [text]), ("config", [text]), ("network", [])):
            assert events_of(kind, "create", "lone", *content) == {(kind, "create", "lone")}
            assert events_of(kind, "rm", "lone") == {(kind, "remove", "lone")}


def test_a_stream_that_misses_events_is_cut_off(shared, api):
    services = {f"s{number}": {"runtime": "process", "command": ["true"], "deploy": {"replicas": 0}}
                for number in range(1200)}
    with api.open("GET", "/events") as stream:
        shared.ctl("stack", "deploy", "--detach", "-c", write_stack(shared, json.dumps({"services": services})), "many")
        assert stream.fp.read() == b""
