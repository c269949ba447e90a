"""Release 1.0.0 beside this build: upgrading, going back, and what each side refuses."""

import signal

import pytest
from helpers import assert_sentence, create, node_states, output
from mixed import (NEW, Shop, Writers, assert_managers_agree, compact_past, make_leader, releases, status,
                   wait_for_version)

from tools.rig.cluster import wait_for

NEW_DEFAULTS = ("cluster", "update", "--defaults", "1.1")


@pytest.fixture
def cluster(clusters, old):
    """Its daemons and its ctl are 1.0.0's, unless a test says otherwise."""
    return clusters(old)


@pytest.fixture
def this_release(cluster):
    """Its name, and the cluster version that it raises a cluster to."""
    words = cluster.run("paddock", "--version", programs=NEW).stdout.split()
    return words[1], int(words[words.index("cluster") + 1])


def kill_the_leader(cluster, writers):
    leader = cluster.leader()
    leader.stop()
    writers.wait_for_more()
    cluster.restart(leader)


def upgrade_managers(cluster, writers):
    for manager in cluster.managers:
        assert status(cluster)["version"] == 1
        cluster.restart(manager, NEW)
        make_leader(cluster, manager)
        writers.wait_for_more()
        kill_the_leader(cluster, writers)


def upgrade_agents(cluster, writers):
    for agent in cluster.agents:
        cluster.restart(agent, NEW)
        writers.wait_for_more()
    kill_the_leader(cluster, writers)


def assert_labels_are_apart(cluster):
    [web] = cluster.json("service", "inspect", "shop_web", programs=NEW)
    assert web["labels"] == {"owner": "shop", "both": "service"}
    assert web["container_labels"] == {"tier": "web", "both": "container"}
    assert web["spec"]["labels"] == {"owner": "shop", "tier": "web", "both": "service"}


@pytest.mark.parametrize("steps", [(upgrade_managers, upgrade_agents), (upgrade_agents, upgrade_managers)],
                         ids=["managers first", "agents first"])
def test_an_upgrade_under_load_loses_no_write_and_restarts_no_task(cluster, old, this_release, steps):
    name, version = this_release
    shop = Shop(cluster.grow(managers=3, agents=2))
    with Writers(cluster, [old, NEW]) as writers:
        for step in steps:
            step(cluster, writers)
            shop.assert_undisturbed()
        wait_for_version(cluster, version)
        writers.wait_for_more()
    writers.assert_none_is_lost()
    assert_managers_agree(cluster, NEW)
    wait_for(lambda: {*releases(cluster, "manager").values(), *releases(cluster, "node").values()} == {name},
             "every daemon to be listed as upgraded")

    # The old ctl sends one merged set of labels and the new one sends two, and neither may count as a change.
    for ctl in (NEW, old):
        shop.deploy(programs=ctl)
        shop.assert_undisturbed()
        assert_labels_are_apart(cluster)
    cluster.ctl("service", "update", "shop_each", "--label-add", "by=old")
    cluster.ctl("service", "update", "shop_web", "--restart-delay", "7s")
    assert_labels_are_apart(cluster)
    cluster.ctl(*NEW_DEFAULTS, programs=NEW)
    shop.deploy(programs=NEW)
    assert len(create(cluster, "last", "--mode", "global")) == 2
    shop.assert_undisturbed()
    assert output(cluster, "shop_web", lines=2) == ["up web"] * 2


def test_new_defaults_wait_for_the_managers_and_then_for_the_agents(cluster, this_release):
    def assert_refused(*names, but_not):
        for flags in ([], ["--dry-run"]):
            result = cluster.try_ctl(*NEW_DEFAULTS, *flags, via=m1, programs=NEW)
            assert_sentence(result, 1, *names)
            assert but_not not in result.stderr
        assert status(cluster, via=m1)["settings"]["defaults"] == "1.0"

    name, version = this_release
    m1, m2, m3, a1, a2 = *cluster.grow(managers=3, agents=2).managers, *cluster.agents
    assert_sentence(cluster.try_ctl(*NEW_DEFAULTS, programs=NEW), 1, "1.1.0")
    cluster.restart(m1, NEW)
    wait_for(lambda: releases(cluster, "manager", via=m1) == {"m1": name, "m2": "1.0.0", "m3": "1.0.0"}, "the hellos")
    for leader in (m2, m1):
        make_leader(cluster, leader)
        assert_refused("m2", "m3", but_not="m1")

    # A manager that is away may come back as it was, so it holds the version back too.
    cluster.restart(m2, NEW)
    m3.stop()
    wait_for(lambda: releases(cluster, "manager", via=m1)["m2"] == name, "m2's hello")
    assert_refused("m3", but_not="m2")
    assert status(cluster)["version"] == 1

    cluster.restart(m3, NEW)
    wait_for_version(cluster, version)
    assert_refused("a1", "a2", but_not="m3")
    cluster.restart(a1, NEW)
    wait_for(lambda: releases(cluster, "node") == {"a1": name, "a2": "1.0.0"}, "a1's report")
    assert_refused("a2", but_not="a1")

    cluster.restart(a2, NEW)
    wait_for(lambda: releases(cluster, "node")["a2"] == name, "a2's report")
    cluster.ctl(*NEW_DEFAULTS, "--dry-run", programs=NEW)
    assert status(cluster)["settings"]["defaults"] == "1.0"
    cluster.ctl(*NEW_DEFAULTS, programs=NEW)
    cluster.ctl("cluster", "update", "--task-history-limit", 3)
    assert status(cluster)["settings"].items() >= {"defaults": "1.1", "task_history_limit": 3}.items()


def test_removing_the_last_old_manager_raises_the_version(cluster, this_release):
    m1, m2, m3 = cluster.grow(managers=3, agents=0).managers
    for manager in (m1, m2):
        cluster.restart(manager, NEW)
    m3.stop()
    cluster.ctl("manager", "rm", "m3")
    wait_for_version(cluster, this_release[1])


def test_a_new_cluster_takes_an_old_agent_and_no_old_manager(cluster, this_release):
    name, version = this_release
    cluster.add_manager(programs=NEW)
    assert (status(cluster)["version"], status(cluster)["settings"]["defaults"]) == (version, "1.1")
    cluster.add_agent()
    Shop(cluster)
    assert releases(cluster, "node") == {"a1": "1.0.0"}

    joiner = cluster.new_manager()
    cluster.managers.append(joiner)
    joiner.start()
    assert joiner.wait() == 1 and name in joiner.log()
    assert cluster.roles() == {"m1": "voter"}
    joiner.programs = NEW
    cluster.start_manager(cluster.managers.pop())


def test_a_manager_can_go_back_until_the_version_rises_and_not_after(cluster, old, this_release):
    shop = Shop(cluster.grow(managers=3, agents=1))
    m1, m2, m3, agent = *cluster.managers, *cluster.agents
    for daemon in (m1, m2, agent):
        cluster.restart(daemon, NEW)
    make_leader(cluster, m1)
    compact_past(cluster, 0)
    shop.deploy(programs=NEW)
    cluster.ctl("service", "create", "--name", "later", "--process", "--", "sleep", "600", programs=NEW)
    for daemon in (m1, m2, agent):
        cluster.restart(daemon, old)
    assert_managers_agree(cluster, old)
    cluster.ctl("service", "scale", "later=2")
    shop.assert_undisturbed()

    for manager in cluster.managers:
        cluster.restart(manager, NEW)
    wait_for_version(cluster, this_release[1])
    m3.stop(signal.SIGTERM)
    m3.programs = old
    m3.start()
    # 1.0.0 stops at once if it has a snapshot in the new format. Otherwise it waits, and the others must say why.
    wait_for(lambda: not m3.is_running or f"must run Paddock {this_release[0]}" in m1.log() + m2.log(), "a reason")
    assert m3.is_running or "newer Paddock" in m3.log()
    assert cluster.try_ctl("--timeout", "1s", "service", "ls", via=m3).returncode == 3
    cluster.restart(m3, NEW)
    assert_managers_agree(cluster, NEW)
    assert node_states(cluster) == {"a1": "ready"}
    shop.assert_undisturbed()


def test_snapshots_pass_between_old_and_new_managers(cluster, old, this_release):
    def catch_up(sleeper, leader, programs):
        make_leader(cluster, leader)
        missed_from = cluster.json("cluster", "status", via=sleeper)["index"]
        sleeper.stop()
        cluster.ctl("network", "create", f"without-{sleeper.name}-{missed_from}", via=leader)
        snapshot, said = compact_past(cluster, missed_from), len(sleeper.log())
        cluster.restart(sleeper, programs)
        assert "fetching the leader's snapshot" in sleeper.log()[said:]
        assert cluster.json("cluster", "status", via=sleeper)["snapshot_index"] >= snapshot

    shop = Shop(cluster.grow(managers=3, agents=1))
    cluster.ctl("volume", "create", "--node", "a1", "data")
    cluster.ctl("context", "create", "viewer", "--output", cluster.root / "viewer")
    m1, m2, m3 = cluster.managers
    catch_up(m1, leader=m2, programs=NEW)
    assert_managers_agree(cluster, old)
    catch_up(m2, leader=m1, programs=old)
    assert_managers_agree(cluster, old)

    # Each now migrates a state that it came by in another way: fetched from 1.0.0, fetched from us, and replayed.
    for manager in (m2, m3):
        cluster.restart(manager, NEW)
    wait_for_version(cluster, this_release[1])
    assert_managers_agree(cluster, NEW)
    catch_up(m3, leader=m1, programs=NEW)
    assert_managers_agree(cluster, NEW)
    shop.assert_undisturbed()


def test_the_old_release_restores_a_backup_from_before_the_raise_only(clusters, cluster, old, this_release):
    def restorer(backup, programs):
        other = clusters(programs)
        return other, other.new_lone_manager("--restore", cluster.root / backup)

    def contents(of):
        return [[row["name"] for row in of.json(noun, "ls")] for noun in ("stack", "service", "secret", "config")]

    Shop(cluster.grow(managers=2, agents=1))
    m1, m2 = cluster.managers
    cluster.restart(m1, NEW)
    cluster.ctl("cluster", "backup", cluster.root / "mixed", via=m1, programs=NEW)
    cluster.restart(m2, NEW)
    wait_for_version(cluster, this_release[1])
    cluster.ctl("cluster", "backup", cluster.root / "raised", via=m1)

    for backup, programs in [("mixed", old), ("mixed", NEW), ("raised", NEW)]:
        other, manager = restorer(backup, programs)
        other.start_manager(manager)
        assert contents(other) == contents(cluster)
    other, manager = restorer("raised", old)
    manager.start()
    assert manager.wait() == 1 and "format 2" in manager.log() and "newer Paddock" in manager.log()
