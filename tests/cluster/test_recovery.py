"""Backups, restores, forced clusters and moved managers."""

import signal
import stat

import wire
from helpers import assert_sentence, create, create_arguments, output, pids, running, tasks
from wire import METHODS, Connection

from tools.rig.cluster import is_alive, manager_port, wait_for


def restore(cluster, backup, *flags):
    return cluster.start_manager(cluster.new_lone_manager("--restore", backup, *flags))


def redirect(agent, manager):
    agent.stop()
    agent.arguments = ["--join", manager.address]
    agent.cluster.start_agent(agent)


def move(manager, number, *flags):
    manager.stop()
    manager.address = f"{manager.cluster.host}:{manager_port(number)}"
    manager.arguments = ["--listen", manager.address, *flags]
    manager.start()


def test_a_restore_keeps_known_tasks_and_stops_the_others_first(small):
    [old], [agent] = small.managers, small.agents
    backup, token = small.root / "backup", small.token("worker")
    [known] = create(small, "known")
    small.ctl("cluster", "backup", backup)
    assert [stat.S_IMODE(path.stat().st_mode) for path in small.root.glob("backup*")] == [0o600, 0o600]
    [stray] = create(small, "stray", "--stop-grace-period", "3s", script="trap '' TERM; echo deaf; exec sleep 600")
    output(small, "stray")
    old.stop()

    first = restore(small, backup)
    assert small.roles() == {first.name: "voter"} and small.token("worker") == token
    small.ctl(*create_arguments("new", "--detach"))
    [waiting] = wait_for(lambda: [task for task in tasks(small, "new") if task["message"]], "a reason")
    assert "yet to report since the recovery" in waiting["message"]
    redirect(agent, first)
    small.ctl("node", "update", "a1", "--label-add", "plan=again")
    assert tasks(small, "new")[0]["node"] is None or not is_alive(stray["pid"])
    [new] = wait_for(lambda: running(small, "new"), "the new task")
    assert not is_alive(stray["pid"])

    # The agent has seen later indexes than the backup's by now, so only a higher epoch wins it back.
    first.stop()
    second = restore(small, backup)
    redirect(agent, second)
    wait_for(lambda: not is_alive(new["pid"]), "the first restore's task to stop")
    create(small, "last")
    second.stop()
    agent.stop()
    agent.arguments = ["--join", first.address]
    for daemon in (first, agent):
        daemon.start()
    wait_for(lambda: "older epoch than this node has seen" in agent.log(), "the agent to shun the first restore")
    first.stop()
    second.start()
    small.wait_until_answering(second)
    assert [row["name"] for row in small.json("service", "ls")] == ["known", "last"]
    assert pids(small)[known["id"]] == known["pid"] and is_alive(known["pid"])


def test_a_large_backup_waits_for_its_reader(cluster):
    manager = cluster.add_manager()
    owner = Connection.over_socket(manager).greeted()
    for stack in "abcd":
        services = [{1: f"{stack}{number}", 5: {2: ["x" * 500000]}} for number in range(10)]
        assert wire.STATUS not in owner.call(METHODS["services-put"], {1: stack, 3: services})[0]
    stalled = [Connection.over_socket(manager).greeted() for _ in range(2)]
    for connection in stalled:
        assert connection.call(METHODS["backup"], None)[0][wire.KIND] == wire.ITEM
    backup, key = cluster.root / "backup", cluster.root / "elsewhere"
    assert_sentence(cluster.try_ctl("cluster", "backup", backup), 1, "writing 2 backups")
    assert list(cluster.root.glob("backup*")) == []
    create(cluster, "meanwhile", "--replicas", 0)
    assert wire.STATUS not in stalled[0].until(wire.REPLY)[0]
    assert cluster.json("cluster", "backup", backup, "--key-file", key)["bytes"] == backup.stat().st_size > 20e6
    manager.stop()
    restore(cluster, backup, "--key-file", key)
    assert len(cluster.json("service", "ls")) == 41


def test_damage_and_wrong_keys_are_named(clusters):
    ours, theirs = clusters().grow(managers=1, agents=0), clusters().grow(managers=1, agents=0)
    backup, copy = ours.root / "backup", ours.root / "copy"
    ours.ctl("cluster", "backup", backup)
    theirs.ctl("cluster", "backup", theirs.root / "backup")
    whole = backup.read_bytes()
    assert b"PRIVATE KEY" not in whole
    assert_sentence(ours.try_ctl("cluster", "backup", backup, "--key-file", backup), 2, "a file of its own")
    assert_sentence(ours.try_ctl("cluster", "backup", ours.root), 2, "regular file")
    assert_sentence(ours.try_ctl("cluster", "backup", ours.root / "no/backup"), 2, "No such file")

    def attempt(content, key=f"{backup}.key"):
        copy.write_bytes(content)
        return ours.run("paddock", "manager", "--data-dir", ours.root / "m2", "--listen", f"{ours.host}:7009",
                        "--restore", copy, "--key-file", key)

    for at in (24, 100, len(whole) - 20, len(whole) - 1):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]
        assert_sentence(attempt(flipped), 1, f"{copy} is damaged: a checksum does not match")
    for size in (0, 30, len(whole) - 12):
        assert_sentence(attempt(whole[:size]), 1, f"cut short at byte {size}")
    assert_sentence(attempt(whole + b"x"), 1, "something follows its end")
    assert_sentence(attempt(b"x" + whole[1:]), 1, "is not a Paddock backup")
    assert_sentence(attempt(whole[:18] + b"\2" + whole[19:]), 1, "has format 2")
    assert_sentence(attempt(whole, ours.root / "none"), 1, "is missing")
    assert_sentence(attempt(whole, theirs.root / "backup.key"), 1, "is not the key of")
    ours.managers[0].stop()
    assert restore(ours, backup).directory == ours.root / "m2"


def test_one_survivor_becomes_the_cluster_and_the_old_managers_are_turned_away(cluster):
    survivor, *lost = cluster.grow(managers=3, agents=1).managers
    create(cluster, "web")
    before = pids(cluster)

    def force(directory):
        return cluster.run("paddock", "manager", "--data-dir", directory, *survivor.arguments, "--force-new-cluster")

    assert_sentence(force(survivor.directory), 1, "is in use by process")
    assert_sentence(force(cluster.root / "none"), 2, "has no log")
    for manager in cluster.managers:
        manager.stop()
    assert_sentence(force(survivor.directory), 0, "m1 is now the cluster's only manager")
    survivor.start()
    cluster.wait_until_answering(survivor)
    for manager in lost:
        manager.start()
    for manager in lost:
        assert manager.wait() == 1 and "restored or forced anew without this manager" in manager.log()
    cluster.add_manager()
    cluster.ctl("service", "scale", "web=2")
    assert cluster.roles() == {"m1": "voter", "m4": "voter"} and before.items() < pids(cluster).items()


def test_managers_move_one_at_a_time_or_all_at_once(cluster):
    m1, m2, m3 = cluster.grow(managers=3, agents=1).managers
    [agent] = cluster.agents
    create(cluster, "web")
    before = pids(cluster)

    def wait_until_recorded():
        for manager in cluster.managers:
            cluster.wait_until_answering(manager)
        wait_for(lambda: [(row["address"], row["reachable"]) for row in cluster.json("manager", "ls")] == [
            (manager.address, True) for manager in cluster.managers], "the new addresses")

    move(m1, 11)
    wait_until_recorded()
    wait_for(lambda: m1.address.encode() in (agent.directory / "records").read_bytes(), "the agent to learn of it")
    for manager in cluster.managers:
        manager.stop(signal.SIGTERM)
    agent.stop()
    move(m1, 21)
    move(m2, 22, "--join", m1.address)
    move(m3, 23, "--join", m1.address)
    wait_until_recorded()
    redirect(agent, m3)
    cluster.ctl("service", "scale", "web=2")
    assert before.items() < pids(cluster).items()
