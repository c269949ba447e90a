"""What each format left on disk must open, on any machine and at any date."""

import os
import tarfile

import pytest
from helpers import running, tasks

from tools.rig.cluster import wait_for
from tools.rig.formats import archive_of


@pytest.fixture(params=[1, 2])
def snapshot_format(request):
    return request.param


def unpack(cluster, path):
    with tarfile.open(path) as archive:
        # These are our own archives, and their modes matter. Debian 12's Python has no `filter` argument.
        archive.extraction_filter = lambda entry, path: entry
        for entry in archive:
            entry.uid, entry.gid = os.geteuid(), os.getegid()
            archive.extract(entry, cluster.root)
    return cluster


@pytest.fixture
def unpacked(cluster, snapshot_format):
    return unpack(cluster, archive_of(snapshot_format))


def restore(cluster):
    manager = cluster.new_lone_manager("--restore", cluster.root / "backup")
    manager.directory = cluster.root / "empty"
    cluster.start_manager(manager)
    return manager


def assert_objects_of_format_2(cluster):
    for noun, names in [("stack", ["shop"]), ("secret", ["loose", "shop_word"]), ("config", ["shop_page"]),
                        ("network", ["shop_default"]), ("volume", ["data", "shop_shared"])]:
        assert [row["name"] for row in cluster.json(noun, "ls")] == names
    [web] = cluster.json("service", "inspect", "shop_web")
    assert web["spec"]["labels"] == {"owner": "service", "tier": "container"}
    assert (web["labels"], web["container_labels"]) == ({"owner": "service"}, {"tier": "container"})
    assert web["virtual_ips"] == [{"network": "shop_default", "address": "10.192.0.2"}]
    assert web["spec"]["logging"] == {"driver": "syslog", "options": {"syslog-address": "udp://127.0.0.1:514"}}
    container = web["spec"]["container"]
    [mount] = container["volumes"]
    assert (container["tty"], container["privileged"], mount["subpath"]) == (True, True, "web")
    assert mount["driver_opts"] == {"type": "none", "device": "/srv", "o": "bind"}
    [report] = cluster.json("service", "inspect", "shop_report")
    assert report["spec"]["schedule"] == {"cron": "0 3 29 2 *", "timezone": "Europe/Berlin", "overlap": "skip"}
    assert (report["endpoint_mode"], report["virtual_ips"]) == ("dnsrr", [])
    assert cluster.json("network", "inspect", "shop_default")[0]["labels"] == {"kind": "inner"}
    assert cluster.json("config", "inspect", "shop_page")[0]["content"] == "hello"


def assert_state_is_whole(cluster, snapshot_format):
    services = [(row["name"], row["replicas"]) for row in cluster.json("service", "ls")]
    assert services == [("greeter", 1), ("idle", 0)] + [("shop_report", 0), ("shop_web", 0)] * (snapshot_format >= 2)
    if snapshot_format >= 2:
        assert_objects_of_format_2(cluster)
    assert cluster.json("cluster", "status")["settings"]["defaults"] == ("1.1" if snapshot_format >= 2 else "1.0")
    assert [(node["name"], node["labels"]["zone"]) for node in cluster.json("node", "ls")] == [("a1", "a")]
    assert [(row["name"], row["role"]) for row in cluster.json("context", "ls")] == [("viewer", "read-only")]
    assert cluster.json("cluster", "status")["settings"]["task_history_limit"] == 7


def test_a_managers_and_an_agents_directory(unpacked, snapshot_format):
    unpacked.start_manager(unpacked.new_lone_manager())
    assert_state_is_whole(unpacked, snapshot_format)
    [node], [old] = unpacked.json("node", "ls"), unpacked.json("task", "ls", "--all")
    unpacked.add_agent()
    assert [now["id"] for now in unpacked.json("node", "ls")] == [node["id"]]
    wait_for(lambda: [task for task in running(unpacked, "greeter") if task["id"] != old["id"]], "a replacement")
    assert unpacked.ctl("task", "logs", "--raw", old["id"]) == "hello\n"


def test_a_backup(unpacked, snapshot_format):
    manager = restore(unpacked)
    assert_state_is_whole(unpacked, snapshot_format)
    used = unpacked.run("ctl", "--context", unpacked.root / "context", "--managers", manager.address, "service", "ls")
    # A context lasts ten years at most, and says so only once its file has been read.
    assert "greeter" in used.stdout or "the context viewer expired" in used.stderr


def assert_rotated_state_is_whole(cluster):
    teams = [(row["name"], row["stacks"], row["quota"], row["grants"]) for row in cluster.json("team", "ls")]
    assert teams == [("speech", [], {}, []), ("vision", ["train"], {"tasks": 9}, ["binds"])]
    [ranks] = cluster.json("service", "inspect", "train_ranks")
    assert ranks["spec"]["gang"] == {"name": "train", "min": 0, "within": "rack"}
    assert cluster.json("cluster", "status")["settings"]["protected_labels"] == ["pci"]
    assert [row["encrypted"] for row in cluster.json("network", "ls")] == [True]
    assert [(row["role"], row["team"]) for row in cluster.json("context", "ls")] == [("deployer", "vision")]
    rotation = cluster.json("cluster", "rotation")
    assert (rotation["subject"], rotation["step"]) == ("ca", "done")
    assert [row["object"] for row in cluster.json("cluster", "audit") if row["action"] == "team-put"] == [
        "vision", "speech"]


def assert_agent_returns_and_gets_the_secret(cluster):
    [node], [old] = cluster.json("node", "ls"), tasks(cluster, "train_reader", "--all")
    cluster.add_agent()
    assert [now["id"] for now in cluster.json("node", "ls")] == [node["id"]]
    [new] = wait_for(lambda: [task for task in running(cluster, "train_reader") if task["id"] != old["id"]])
    wait_for(lambda: cluster.ctl("task", "logs", "--raw", new["id"]) == "sesame\n", "the secret")


def test_directories_after_a_rotation(cluster):
    unpack(cluster, archive_of(2, "rotated")).start_manager(cluster.new_lone_manager())
    assert_rotated_state_is_whole(cluster)
    assert_agent_returns_and_gets_the_secret(cluster)


def test_a_backup_after_a_rotation(cluster):
    restore(unpack(cluster, archive_of(2, "rotated")))
    assert_rotated_state_is_whole(cluster)
