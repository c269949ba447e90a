"""Large states, full disks and damaged files."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from helpers import assert_sentence, create, create_arguments, pids, tasks
from history import Clients

from tools.rig.ballast import MIB, deploy_ballast, draft_size, snapshot_size, stored_size, write_ballast
from tools.rig.cluster import Daemon, is_alive, wait_for


@pytest.fixture
def small_disks(cluster):
    """Gives the first managers a tmpfs each."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount a small disk")
    with ExitStack() as last_first:
        def mount(count):
            for number in range(count):
                directory = cluster.root / f"m{number + 1}"
                directory.mkdir()
                result = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m,mode=700", "tmpfs", directory],
                                        capture_output=True, text=True)
                if result.returncode != 0:
                    pytest.skip(f"cannot mount a tmpfs here: {result.stderr}")
                last_first.callback(subprocess.run, ["umount", "--lazy", directory], check=True)

        yield mount


def fill_disk(manager, leaving):
    with (manager.directory / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(manager.directory).free - leaving)


def free_disk(manager):
    (manager.directory / "filler").unlink()


def test_a_manager_killed_while_it_fetches_a_large_state_catches_up(cluster):
    cluster.grow(managers=1, agents=1)
    [leader], stack = cluster.managers, write_ballast(cluster, services=10, variables=4, value_size=100_000)
    for number in range(18):
        deploy_ballast(cluster, stack, f"b{number}")
    with Clients(cluster) as clients:
        wait_for(lambda: snapshot_size(leader) > 64 * MIB or deploy_ballast(cluster, stack, "b0"), "a full snapshot")
        term = cluster.json("cluster", "status")["term"]

        joiner = Daemon(cluster, "manager", "m2", ["--listen", f"{cluster.host}:7002", "--join", leader.address,
                                                   "--token", cluster.token("manager")])
        cluster.managers.append(joiner)
        joiner.start()
        wait_for(lambda: draft_size(joiner) > 4 * MIB, "the transfer to be under way", every_s=0.002)
        joiner.stop()
        assert snapshot_size(joiner) == 0
        clients.wait_for_answers([leader])
        joiner.start()
        wait_for(lambda: cluster.roles()[joiner.name] == "voter", "the joiner to vote", every_s=0.3)
        clients.wait_for_answers([leader])
    assert snapshot_size(joiner) > 64 * MIB and cluster.json("cluster", "status")["term"] == term
    names = [service["name"] for service in cluster.json("service", "ls")]
    ours, theirs = (cluster.ctl("--stale", "service", "inspect", *names, via=manager) for manager in cluster.managers)
    is_identical = ours == theirs
    assert is_identical and len(ours) > 64 * MIB


def test_disk_use_is_bounded_under_endless_writes(cluster):
    manager, stack = cluster.add_manager(), write_ballast(cluster, services=1, variables=4, value_size=100_000)
    for _ in range(80):
        deploy_ballast(cluster, stack, "same")
        assert sum(stored_size(manager)) < 16 * MIB


def test_below_the_reserve_new_work_is_refused_and_removals_work(cluster, small_disks):
    small_disks(3)
    cluster.grow(managers=3, agents=1)
    [kept, dropped], [gone] = create(cluster, "web", "--replicas", 2), create(cluster, "old")
    leader, followers = cluster.leader(), cluster.followers()

    def wait_until_refusing(expected):
        def refuses(via):
            return "nearly full" in cluster.try_ctl("service", "scale", "--detach", "nowhere=1", via=via).stderr

        wait_for(lambda: all(refuses(via) == expected for via in cluster.managers), f"refusals to be {expected}")

    fill_disk(followers[0], leaving=30 * MIB)
    wait_for(lambda: "below the reserve" in followers[0].log())
    create(cluster, "spared", "--replicas", 0, via=followers[0])
    fill_disk(followers[1], leaving=30 * MIB)
    wait_until_refusing(True)
    for manager in followers:
        free_disk(manager)
    wait_until_refusing(False)

    fill_disk(leader, leaving=30 * MIB)
    wait_until_refusing(True)
    joiner = cluster.new_agent()
    joiner.start()
    assert joiner.wait() == 1 and "nearly full" in joiner.log()
    for command in (create_arguments("new"), ["service", "scale", "web=3"]):
        assert_sentence(cluster.try_ctl(*command), 1, f"{leader.name} is nearly full, so new work is refused")
    cluster.ctl("service", "scale", "web=1")
    cluster.ctl("service", "rm", "old")
    assert [is_alive(task["pid"]) for task in (kept, dropped, gone)].count(True) == 1

    free_disk(leader)
    wait_until_refusing(False)
    create(cluster, "new")


@pytest.mark.parametrize("managers", [1, 3])
def test_a_write_that_finds_the_disk_full_needs_no_repair(cluster, small_disks, managers):
    small_disks(managers)
    cluster.grow(managers=managers, agents=1)
    for manager in cluster.managers:
        fill_disk(manager, leaving=150_000)
    acknowledged = []
    for number in range(100):
        label = f"k{number}={'x' * 40_000}"
        if cluster.try_ctl("--timeout", "3s", "node", "update", "-d", "a1", "--label-add", label).returncode != 0:
            break
        acknowledged.append(f"k{number}")
        if sum(manager.is_running for manager in cluster.managers) <= managers // 2:
            break
    wait_for(lambda: sum(manager.is_running for manager in cluster.managers) <= managers // 2, "a majority to stop")
    for manager in cluster.managers:
        free_disk(manager)
    for manager in cluster.managers:
        if not manager.is_running:
            assert manager.wait() == 1 and "its disk is full; free some space and start again" in manager.log()
            manager.start()
    for manager in cluster.managers:
        cluster.wait_until_answering(manager)
        [node] = cluster.json("node", "ls", via=manager)
        assert acknowledged and set(acknowledged) <= node["labels"].keys()


def flip(content, marker):
    assert marker in content
    return content.replace(marker, bytes([marker[0] ^ 1]) + marker[1:])


def assert_damage_is_named(daemon, path, marker, remedy):
    sound = path.read_bytes()
    for damaged in (flip(sound, marker), sound[:len(sound) // 2], b""):
        path.write_bytes(damaged)
        seen = len(daemon.log())
        daemon.start()
        assert daemon.wait() == 1
        last_word = daemon.log()[seen:].splitlines()[-1]
        assert f"{path} is damaged" in last_word and remedy in last_word
        assert path.read_bytes() == damaged
    path.write_bytes(sound)


def test_a_damaged_manager_says_which_file_and_its_remedy_works(cluster):
    cluster.grow(managers=3, agents=0)
    victim = cluster.followers()[0]
    deploy_ballast(cluster, write_ballast(cluster, services=4, variables=4, value_size=100_000), "ballast")
    wait_for(lambda: cluster.json("cluster", "status", via=victim)["snapshot_index"], "a snapshot")
    create(cluster, "in-the-log", "--replicas", 0, "-e", "PAD=" + "x" * 100_000, via=victim)
    term = cluster.json("cluster", "status", via=victim)["term"]
    victim.stop()
    store = victim.directory / "raft"
    [snapshot] = store.glob("snapshot-*")
    for path, marker in [(store / "log.mdb", b"in-the-log"), (snapshot, b"ballast_s3"),
                         (store / "vote.mdb", term.to_bytes(8, "big"))]:
        assert_damage_is_named(victim, path, marker, "ctl manager rm")

    cluster.ctl("manager", "rm", victim.name)
    shutil.rmtree(victim.directory)
    victim.arguments = ["--listen", victim.address, "--join", cluster.leader().address,
                        "--token", cluster.token("manager")]
    victim.start()
    wait_for(lambda: cluster.roles().get(victim.name) == "voter", "it to vote again")
    assert cluster.json("service", "ls", via=victim) == cluster.json("service", "ls", via=cluster.leader())


def test_a_leader_replaces_a_snapshot_that_it_finds_damaged(cluster):
    leader = cluster.add_manager()
    # Each is larger than the snapshot before it, and than what is kept behind one, so a joiner needs the last.
    for name, services in (("first", 11), ("second", 12)):
        before = cluster.json("cluster", "status")["snapshot_index"]
        deploy_ballast(cluster, write_ballast(cluster, services, variables=4, value_size=100_000), name)
        wait_for(lambda: cluster.json("cluster", "status")["snapshot_index"] > before, "a snapshot")
    snapshot = leader.directory / f"raft/snapshot-{cluster.json('cluster', 'status')['snapshot_index']}.mdb"
    with snapshot.open("r+b") as file:
        file.seek(file.read().index(b"second_s5"))
        file.write(b"S")
    joiner = cluster.add_manager()
    assert "writing a new snapshot" in leader.log() and leader.is_running
    assert cluster.json("service", "ls", via=joiner) == cluster.json("service", "ls", via=leader)


def test_an_agents_damaged_records_are_named_and_its_tasks_left_running(small):
    [task], [agent] = create(small, "on-record"), small.agents
    agent.stop()
    assert_damage_is_named(agent, agent.directory / "records", b"on-record", "remove it")
    small.start_agent(agent)
    assert pids(small) == {task["id"]: task["pid"]} and len(tasks(small, "on-record", "--all")) == 1
    assert is_alive(task["pid"])
