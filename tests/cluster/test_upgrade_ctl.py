"""Every command of 1.0.0's ctl works with either ctl against managers of either release."""

import json
import re
import select
import subprocess

import pytest
from helpers import assert_sentence, create_arguments, output, running
from mixed import NEW, Shop, assert_managers_agree, make_leader

from tools.rig.cluster import PATIENCE_S, wait_for


class Tour:
    """Runs the commands of each noun through the first manager, checks what they did, and notes which have run."""

    def __init__(self, cluster):
        self.cluster, self.used = cluster, set()
        self.shop = Shop(cluster)

    def ctl(self, *arguments):
        self.used.add(arguments[:2])
        return self.cluster.ctl(*arguments)

    def json(self, *arguments):
        """Asks for the table as well, which other code prints."""
        self.ctl(*arguments)
        return self.cluster.json(*arguments)

    def names(self, *arguments):
        return [row["name"] for row in self.json(*arguments)]

    def followed(self, *arguments):
        """The first line of a command that never ends."""
        command = [self.cluster.programs / "ctl", "--socket", self.cluster.socket(), *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            has_output = select.select([process.stdout], [], [], PATIENCE_S)[0]
            line = process.stdout.readline() if has_output else ""
            process.kill()
        return line

    def stack(self):
        assert "migrate" in self.ctl("stack", "config", "-c", self.shop.file)
        self.ctl("stack", "deploy", "--dry-run", "-c", self.shop.file, "shop")
        self.ctl("stack", "deploy", "--prune", "-c", self.shop.file, "shop")
        assert [(row["name"], row["services"]) for row in self.json("stack", "ls")] == [("shop", 3)]
        assert {task["service"] for task in self.json("stack", "ps", "shop")} >= {"shop_web", "shop_each"}

    def service(self):
        self.ctl(*create_arguments("solo", "--label", "a=b", "--update-monitor", "1ms", script="echo $V; sleep 600"))
        self.ctl("service", "update", "solo", "--env-add", "V=two", "--label-add", "c=d")
        [solo] = self.json("service", "inspect", "solo")
        assert (solo["spec"]["environment"], solo["spec"]["labels"]) == ({"V": "two"}, {"a": "b", "c": "d"})
        wait_for(lambda: "two" in self.ctl("service", "logs", "solo"), "the new task's output")
        self.ctl("service", "rollback", "solo")
        assert len(self.json("service", "history", "solo")) == 3
        self.ctl("service", "scale", "solo=2")
        self.ctl("service", "rebalance", "solo")
        assert len(self.json("service", "ps", "solo")) == 2
        assert "a1" in self.ctl("service", "explain", "solo", "--save", self.cluster.root / "scenario")
        assert "solo" in self.names("service", "ls")
        self.ctl("service", "rm", "solo")
        assert output(self.cluster, "shop_web", lines=2) == ["up web"] * 2
        assert len(self.ctl("service", "logs", "--tail", 1, "--timestamps", "shop_web").splitlines()) == 2
        assert self.followed("service", "logs", "--raw", "--follow", "shop_web") == "up web\n"

    def task(self):
        task = running(self.cluster, "shop_web")[0]
        assert task["id"] in [row["id"] for row in self.json("task", "ls")]
        assert self.json("task", "inspect", task["id"])[0]["pid"] == task["pid"]
        assert len(self.json("task", "stats", task["id"])) == 1
        self.json("task", "verify", task["id"])
        assert self.ctl("task", "logs", "--raw", task["id"]) == "up web\n"
        assert self.ctl("task", "exec", task["id"], "sh", "-c", "echo $TIER") == "web\n"

    def volume(self):
        self.ctl("volume", "create", "--node", "a1", "data")
        assert self.names("volume", "ls") == ["data"]
        self.ctl("volume", "release", "data")
        assert self.json("volume", "inspect", "data")[0]["state"] == "released"
        folder = self.cluster.agents[0].directory / "volumes/data"
        (folder / "data").mkdir(parents=True)
        self.ctl("volume", "rm", "data")
        assert self.names("volume", "ls") == [] and not folder.exists()
        assert_sentence(self.cluster.try_ctl("volume", "rm", "data"), 1, "there is no volume")

    def network(self):
        self.ctl("network", "create", "--subnet", "10.9.0.0/24", "--label", "a=b", "net")
        assert self.json("network", "inspect", "net")[0]["labels"] == {"a": "b"}
        self.ctl("network", "rm", "net")
        assert self.names("network", "ls") == []

    def documents(self):
        for noun in ("secret", "config"):
            self.ctl(noun, "create", "note", self.cluster.root / "word")
            self.ctl(noun, "update", "note", self.shop.file)
            assert self.json(noun, "inspect", "note")[0]["version"] == 2
            self.ctl(noun, "rm", "note")
            [owned] = self.names(noun, "ls")
            assert_sentence(self.cluster.try_ctl(noun, "rm", owned), 1, "is used by")

    def context(self):
        path = self.cluster.root / "viewer"
        self.ctl("context", "create", "viewer", "--role", "read-only", "--output", path)
        assert self.json("context", "inspect", "viewer")[0]["role"] == "read-only"
        for reading, expected in [(["stack", "ls"], "shop"), (["service", "logs", "shop_web"], "up web")]:
            assert expected in self.cluster.run("ctl", "--context", path, *reading).stdout
        self.ctl("context", "rm", "viewer")
        assert self.names("context", "ls") == []

    def cluster_and_managers(self):
        self.ctl("cluster", "update", "--task-history-limit", 9)
        assert self.json("cluster", "status")["settings"]["task_history_limit"] == 9
        assert "shop_web" in self.ctl("cluster", "events")
        assert self.ctl("cluster", "token", "worker") != self.ctl("cluster", "token", "--rotate", "worker")
        self.ctl("cluster", "backup", self.cluster.root / "backup")
        assert self.names("manager", "ls") == ["m1", "m2"]

    def node(self):
        self.ctl("node", "update", "a1", "--label-add", "zone=a")
        assert self.json("node", "inspect", "a1")[0]["labels"]["zone"] == "a"
        assert "a1" in self.ctl("node", "topology")

    def dismantle(self):
        self.ctl("stack", "rm", "shop")
        assert self.names("stack", "ls") == self.names("secret", "ls") == []
        self.ctl("node", "drain", "a1")
        self.ctl("node", "rm", "--force", "a1")
        assert self.names("node", "ls") == []
        self.ctl("manager", "transfer")
        self.ctl("manager", "rm", "m2")


def commands_of(cluster, programs):
    def listed(*words):
        text = cluster.run("ctl", *words, "--help", programs=programs).stdout
        return re.findall(r"^  (\w+) ", re.split("Nouns:|Verbs:", text)[1].split("\n\n")[0], re.MULTILINE)

    return {(noun, verb) for noun in listed() for verb in listed(noun)}


@pytest.mark.parametrize("ctl, m1, m2", [("old", "new", "new"), ("new", "old", "old"), ("old", "new", "old"),
                                         ("new", "new", "old"), ("new", "old", "new")])
def test_every_released_command(clusters, old, ctl, m1, m2):
    """The first manager answers and the second leads, so in a mixed cluster each command passes through both."""
    builds = {"old": old, "new": NEW}
    cluster = clusters(old).grow(managers=2, agents=0)
    for manager, build in zip(cluster.managers, (m1, m2)):
        if build == "new":
            cluster.restart(manager, NEW)
    cluster.add_agent(programs=builds[m2])
    cluster.programs = builds[ctl]
    make_leader(cluster, cluster.managers[1])

    tour = Tour(cluster)
    for part in (tour.stack, tour.service, tour.task, tour.volume, tour.network, tour.documents, tour.context,
                 tour.cluster_and_managers, tour.node):
        part()
    tour.shop.assert_undisturbed()
    assert_managers_agree(cluster, old)
    tour.dismantle()
    assert tour.used == commands_of(cluster, old)


def lacking(released, now, path=""):
    """The paths in the first JSON value at which the second has something else."""
    if isinstance(released, dict) and isinstance(now, dict):
        return [found for key in released for found in lacking(released[key], now.get(key, ...), f"{path}.{key}")]
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return [found for pair in zip(released, now) for found in lacking(*pair, f"{path}[]")]
    return [] if released == now else [f"{path}: {json.dumps(released)} is now {now}"]


def test_json_from_before_an_upgrade_keeps_its_fields_and_values(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=1)
    Shop(cluster)
    cluster.ctl("network", "create", "--label", "a=b", "net")
    cluster.ctl("volume", "create", "--node", "a1", "data")
    cluster.ctl("context", "create", "viewer", "--output", cluster.root / "viewer")
    readings = [*[(noun, "ls") for noun in ("stack", "service", "secret", "config", "network", "volume", "context")],
                ("service", "inspect", "shop_web", "shop_migrate"), ("service", "history", "shop_web"),
                ("task", "ls", "--all"), ("config", "inspect", "shop_page"), ("stack", "ps", "shop")]
    before = {reading: cluster.json(*reading) for reading in readings}
    cluster.restart(cluster.managers[0], NEW)
    wait_for(lambda: cluster.json("cluster", "status", programs=NEW)["version"] > 1, "the raise")
    for reading, released in before.items():
        for ctl in (old, NEW):
            assert lacking(released, cluster.json(*reading, programs=ctl)) == [], reading
