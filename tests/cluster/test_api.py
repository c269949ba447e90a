"""What managers answer for any client: merged logs, stacks, removing volumes, and requests of later releases."""

import signal
import subprocess

import wire
from helpers import assert_sentence, create, output, running, write_stack
from wire import Connection

from tools.rig.cluster import BIN, PATIENCE_S, wait_for

CLUSTER_VERSION = 12  # its tag in a hello


def start_ctl(cluster, *arguments):
    return subprocess.Popen([BIN / "ctl", *map(str, arguments)], env=cluster.environment, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def numbers_by_task(lines):
    found = {}
    for line in lines:
        task, text = line.split(" | ")
        found.setdefault(task, []).append(int(text))
    return found


def test_logs_of_many_pages_survive_the_loss_of_their_manager(cluster):
    """The reader stalls within its first page, since nobody reads its output, and its manager dies meanwhile."""
    count = 100000
    cluster.grow(managers=3, agents=0)
    first, second, _ = cluster.managers
    cluster.add_agent(via=second)
    create(cluster, "count", "--replicas", 3, script=f"seq {count}; sleep 600")
    wait_for(lambda: cluster.ctl("service", "logs", "--raw", "--tail", 1, "count").split() == [str(count)] * 3)
    context = cluster.root / "viewer"
    cluster.ctl("context", "create", "viewer", "--role", "read-only", "--output", context)
    with start_ctl(cluster, "--context", context, "--managers", f"{first.address},{second.address}",
                   "--timeout", "60s", "service", "logs", "--timestamps", "count") as reader:
        lines = [reader.stdout.readline().rstrip("\n")]
        first.stop()
        lines += reader.stdout.read().splitlines()
        assert (reader.wait(PATIENCE_S), reader.stderr.read()) == (0, "")
    times, rests = zip(*(line.split(" ", 1) for line in lines))
    assert list(times) == sorted(times)
    assert list(numbers_by_task(rests).values()) == [list(range(1, count + 1))] * 3


def test_following_goes_on_after_the_agent_restarts_and_ends_with_the_task(small):
    gate = small.root / "gate"
    [task] = create(small, "talk", "--restart-condition", "none",
                    script=f"echo 1; echo 2; until [ -e {gate} ]; do sleep 0.05; done; echo 3")
    output(small, "talk", lines=2)
    with start_ctl(small, "--socket", small.socket(), "--timeout", "60s", "task", "logs", "-f", "--raw", "--tail", 1,
                   task["id"]) as reader:
        assert reader.stdout.readline() == "2\n"
        small.agents[0].stop()
        assert "cannot be reached" in reader.stderr.readline()
        gate.touch()
        small.start_agent(small.agents[0])
        assert (reader.stdout.read(), reader.stderr.read(), reader.wait(PATIENCE_S)) == ("3\n", "", 0)


def test_a_stack_is_listed_while_it_owns_anything(small):
    (small.root / "word").write_text("hush")
    service = "{runtime: process, command: [sleep, '600'], deploy: {replicas: 2}, secrets: [word]}"
    text = f"services: {{web: {service}}}\nsecrets: {{word: {{file: {small.root / 'word'}}}}}\n"
    small.ctl("stack", "deploy", "-c", write_stack(small, text), "shop")
    create(small, "alone")
    assert small.json("stack", "ls") == [{"name": "shop", "services": 1, "replicas": 2, "running": 2}]
    small.ctl("service", "rm", "shop_web")
    assert small.json("stack", "ls") == [{"name": "shop", "services": 0, "replicas": 0, "running": 0}]
    small.ctl("stack", "rm", "shop")
    assert small.json("stack", "ls") == []


def test_service_inspect_shows_the_header(small):
    create(small, "web", "--label", "tier=front")
    [before] = small.json("service", "inspect", "web")
    assert (before["labels"], before["container_labels"]) == ({"tier": "front"}, {})
    assert before["created"] == before["updated"]
    small.ctl("service", "update", "web", "--label-add", "zone=a")
    [after] = small.json("service", "inspect", "web")
    assert after["created"] == before["created"] < after["updated"] and after["index"] > before["index"] > 0
    assert running(small, "web")


def volume_with_data(cluster):
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    cluster.ctl("volume", "create", "--node", "a1", "data")
    folder = cluster.agents[0].directory / "volumes/data/data"
    folder.mkdir(parents=True)
    return folder


def volume_states(cluster):
    return [volume["state"] for volume in cluster.json("volume", "ls")]


def test_a_removal_that_never_reached_the_agent_leaves_the_volume_usable(cluster):
    cluster.grow(managers=2, agents=1)
    folder = volume_with_data(cluster)
    cluster.agents[0].stop()
    wait_for(lambda: cluster.json("node", "ls")[0]["usage"] is None, "the session to end")
    for manager in cluster.managers:
        assert_sentence(cluster.try_ctl("volume", "rm", "data", via=manager), 1, "its node a1 cannot be reached")
        assert volume_states(cluster) == ["new"] and folder.exists()


def test_an_interrupted_removal_keeps_its_mark_until_it_is_repeated(cluster):
    cluster.grow(managers=2, agents=1)
    folder, [agent] = volume_with_data(cluster), cluster.agents
    agent.process.send_signal(signal.SIGSTOP)
    with start_ctl(cluster, "--socket", cluster.socket(cluster.managers[1]), "--timeout", "60s", "volume", "rm",
                   "data") as removal:
        wait_for(lambda: volume_states(cluster) == ["removing"], "the mark")
        # The request to erase waits at each manager's read barrier, and has passed them once these later reads have.
        for manager in reversed(cluster.managers):
            cluster.ctl("cluster", "status", via=manager)
        agent.process.kill()
        assert removal.wait(PATIENCE_S) == 1 and "is run again" in removal.stderr.read()
    assert_sentence(cluster.try_ctl("volume", "rm", "data"), 1, "cannot be reached", "is run again")
    assert volume_states(cluster) == ["removing"]
    agent.wait()
    cluster.start_agent(agent)
    cluster.ctl("volume", "rm", "data")
    assert volume_states(cluster) == [] and not folder.exists()


def test_a_later_ctl_is_told_of_a_field_that_we_do_not_know(cluster):
    [manager] = cluster.grow(managers=1, agents=0).managers
    request = {2: 7, 9999: "from the future"}
    later = Connection.over_socket(manager)
    later.send({wire.VERSION: 1, wire.OLDEST: 1, CLUSTER_VERSION: 1000})
    later.receive()
    header, _ = later.call(wire.METHODS["cluster-update"], request)
    assert header[wire.STATUS] == wire.UNSUPPORTED and "must be upgraded" in header[wire.MESSAGE]
    assert cluster.json("cluster", "status")["settings"]["task_history_limit"] != 7
    assert wire.STATUS not in later.call(wire.METHODS["cluster-update"], {2: 7})[0]
    assert wire.STATUS not in Connection.over_socket(manager).greeted().call(wire.METHODS["cluster-update"], request)[0]
