"""Named volumes: a slot stays with its data."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_sentence, running, tasks, write_stack
from images import Registry, needs_containers

from tools.rig.cluster import wait_for

pytestmark = needs_containers


@pytest.fixture(scope="module")
def image():
    with Registry() as registry:
        yield registry.push("seeded", files={"data/seed": "from the image"}, Cmd=["sleep", "600"], StopSignal="KILL")


def deploy(cluster, image, *names, name="s_data", **how):
    service = {"image": image, "volumes": ["data:/data"],
               "deploy": {"restart_policy": {"delay": "0s"}, "update_config": {"monitor": "1ms"}, **how}}
    text = json.dumps({"services": dict.fromkeys(names, service), "volumes": {"data": {"name": name}}})
    cluster.ctl("stack", "deploy", "-c", write_stack(cluster, text), "s")


def files(cluster, task="s_db.1"):
    return cluster.ctl("task", "exec", task, "ls", "/data").split()


def begin(cluster, image):
    """Returns the agent that has the data, and the other."""
    cluster.grow(managers=1, agents=2)
    deploy(cluster, image, "db")
    cluster.ctl("task", "exec", "s_db.1", "touch", "/data/mine")
    node = running(cluster, "s_db")[0]["node"]
    return sorted(cluster.agents, key=lambda agent: agent.name != node)


def await_message(cluster, text):
    wait_for(lambda: any(text in (task["message"] or "") for task in tasks(cluster, "s_db", "--all")), text)


def test_the_data_outlasts_its_stack_and_draws_the_slot_back(cluster, image):
    home, _ = begin(cluster, image)
    assert_sentence(cluster.try_ctl("volume", "rm", "s_data"), 1, "in use by s_db.1")
    cluster.ctl("stack", "rm", "s")
    [volume] = cluster.json("volume", "ls")
    assert (volume["node"], volume["state"], volume["slots"]) == (home.name, "kept", ["s_db.1"])
    cluster.ctl("service", "create", "--name", "crowd", "--constraint", f"node.hostname=={home.name}", "--process",
                "sleep", "600")
    deploy(cluster, image, "db", "backup")
    assert files(cluster) == files(cluster, "s_backup.1") == ["mine", "seed"]
    cluster.ctl("stack", "rm", "s")
    cluster.ctl("volume", "rm", "s_data")
    assert cluster.json("volume", "ls") == [] and not (home.directory / "volumes/s_data").exists()


def test_a_task_that_comes_in_the_middle_of_a_removal_waits_and_gets_a_new_volume(cluster, image):
    home, other = begin(cluster, image)
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    cluster.ctl("node", "update", "--availability", "pause", other.name)
    cluster.ctl("service", "scale", "s_db=0")
    home.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(cluster.ctl, "volume", "rm", "s_data")
        try:
            wait_for(lambda: cluster.json("volume", "ls")[0]["state"] == "removing", "the mark")
            cluster.ctl("service", "scale", "--detach", "s_db=1")
            await_message(cluster, "being removed")
            assert [task["state"] for task in tasks(cluster, "s_db")] == ["pending"]
        finally:
            home.process.send_signal(signal.SIGCONT)
        assert removal.result() == "s_data: removed\n"
    wait_for(lambda: running(cluster, "s_db"))
    assert files(cluster) == ["seed"]
    assert [(volume["node"], volume["state"]) for volume in cluster.json("volume", "ls")] == [(home.name, "in-use")]


def test_a_drain_leaves_a_task_until_its_volume_is_released(cluster, image):
    home, other = begin(cluster, image)
    assert_sentence(cluster.try_ctl("node", "drain", "--detach", home.name), 0, "warning: s_db.1 stays")
    assert_sentence(cluster.try_ctl("node", "drain", home.name), 1, "s_db.1", "ctl volume release")
    assert files(cluster) == ["mine", "seed"]
    cluster.ctl("volume", "release", "s_data")
    cluster.ctl("node", "drain", home.name)
    assert [task["node"] for task in running(cluster, "s_db")] == [other.name] and files(cluster) == ["seed"]
    assert (home.directory / "volumes/s_data/data/mine").exists()
    assert f"without the data that is on {home.name}" in cluster.ctl("cluster", "events")


def test_a_slot_waits_for_its_lost_node(cluster, image):
    home, other = begin(cluster, image)
    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    home.stop()
    await_message(cluster, f"its volume s_data is on {home.name}, which is down")
    cluster.start_agent(home)
    wait_for(lambda: running(cluster, "s_db"))
    assert files(cluster) == ["mine", "seed"]
    home.stop()
    cluster.ctl("node", "rm", "--force", home.name)
    await_message(cluster, "which has left the cluster")
    cluster.ctl("volume", "release", "s_data")
    assert wait_for(lambda: running(cluster, "s_db"))[0]["node"] == other.name


def test_data_that_is_gone_is_not_replaced_in_silence(cluster, image):
    home, _ = begin(cluster, image)
    cluster.ctl("service", "scale", "s_db=0")
    shutil.rmtree(home.directory / "volumes/s_data")
    assert_sentence(cluster.try_ctl("service", "scale", "s_db=1"), 1, "the data of its volume s_data is gone")
    cluster.ctl("volume", "release", "s_data")
    wait_for(lambda: running(cluster, "s_db"))
    assert files(cluster) == ["seed"]


def test_services_that_share_a_new_volume_meet_and_templates_give_each_slot_its_own(cluster, image):
    cluster.grow(managers=1, agents=2)
    deploy(cluster, image, "db", "backup")
    assert len({task["node"] for task in cluster.json("task", "ls")}) == 1
    cluster.ctl("stack", "rm", "s")
    deploy(cluster, image, "db", name="part-{{.Task.Slot}}", replicas=2)
    assert {volume["name"]: volume["slots"] for volume in cluster.json("volume", "ls") if volume["state"] == "in-use"} \
        == {"part-1": ["s_db.1"], "part-2": ["s_db.2"]}
    cluster.ctl("volume", "create", "--node", "a2", "placed")
    cluster.ctl("service", "create", "--name", "pair", "--mount", "src=placed,dst=/data,volume-nocopy", image)
    assert running(cluster, "pair")[0]["node"] == "a2" and files(cluster, "pair.1") == []
