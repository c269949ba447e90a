"""The API beside release 1.0.0: ctl's fallbacks and refusals, and what listings show before the version rises."""

import signal
from concurrent.futures import ThreadPoolExecutor

from helpers import assert_sentence, create, write_stack
from mixed import NEW

from tools.rig.cluster import wait_for


def mixed_cluster(clusters, old):
    """m1 runs this release and m2 the old one, so the cluster stays at its first version."""
    cluster = clusters(old).grow(managers=2, agents=0)
    cluster.restart(cluster.managers[0], NEW)
    cluster.programs = NEW
    return cluster


def test_logs_and_stacks_read_the_same_with_either_ctl_and_either_manager(clusters, old):
    cluster = mixed_cluster(clusters, old)
    cluster.add_agent(via=cluster.managers[1], programs=old)
    cluster.add_agent(via=cluster.managers[0])
    create(cluster, "talk", "--replicas", 2, script=r"seq 40000; echo; printf 'a\377\n' >&2; echo end; sleep 600")
    create(cluster, "brief", "--replicas", 2, script="echo out; echo err >&2; sleep 600")
    service = "{runtime: process, command: [sleep, '600']}"
    for stack in ("b", "a10", "a9"):
        cluster.ctl("stack", "deploy", "-c", write_stack(cluster, f"services: {{x: {service}, y: {service}}}"), stack)
    wait_for(lambda: len(cluster.json("service", "logs", "talk", "brief")) == 2 * 40003 + 4, "all the lines", 0.5)
    for reading in (["stack", "ls"], ["--format", "json", "stack", "ls"], ["service", "logs", "-t", "brief"],
                    ["--format", "json", "service", "logs", "talk", "brief"],
                    ["--format", "json", "task", "logs", "--tail", 20000, "--since", "1h", "talk.2", "talk.1"]):
        outputs = {cluster.ctl(*reading, via=manager, programs=ctl)
                   for manager in cluster.managers for ctl in (old, NEW)}
        assert len(outputs) == 1, reading


def test_ctl_sends_an_old_manager_nothing_that_it_would_drop(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=0)
    change = ["cluster", "update", "--defaults", "1.1", "--task-history-limit", 9]
    refusal = "defaults 1.1 needs Paddock 1.1.0, and the manager that answered runs 1.0.0; upgrade "
    assert_sentence(cluster.try_ctl(*change, programs=NEW), 1, refusal + "m1")
    cluster.add_manager()
    assert_sentence(cluster.try_ctl(*change, programs=NEW), 1, refusal + "whichever", "m1, m2")
    assert cluster.json("cluster", "status")["settings"]["task_history_limit"] != 9


def test_releases_and_headers_are_shown_before_and_after_the_version_rises(clusters, old):
    cluster = mixed_cluster(clusters, old)
    new_manager, old_manager = cluster.managers
    third = cluster.add_manager()
    cluster.add_agent(via=new_manager, programs=old)
    cluster.add_agent(via=third)
    cluster.add_agent(via=old_manager)

    def releases():
        listed = [node["release"] for node in cluster.json("node", "ls")]
        return listed == [node["release"] for node in cluster.json("node", "inspect", "a1", "a2", "a3")] and listed

    wait_for(lambda: releases() == ["1.0.0", "1.1.0", None], "the releases that managers can tell")
    heading, first, *_ = cluster.ctl("node", "ls").splitlines()
    assert first[heading.index("RELEASE"):].split()[0] == "1.0.0"
    create(cluster, "web", "--label", "a=b")
    cluster.ctl("service", "update", "web", "--label-add", "c=d")
    [web] = cluster.json("service", "inspect", "web")
    assert (web["labels"], web["container_labels"]) == ({"a": "b", "c": "d"}, {})
    assert web["created"] == cluster.json("service", "history", "web")[0]["created"]

    cluster.restart(old_manager, NEW)
    wait_for(lambda: releases() == ["1.0.0", "1.1.0", "1.1.0"], "every node's release")
    wait_for(lambda: cluster.json("cluster", "status")["version"] == 2, "the version to rise")
    wait_for(lambda: releases() == ["1.0.0", "1.1.0", "1.1.0"], "the releases in the log")
    assert cluster.json("service", "inspect", "web")[0]["created"] == web["created"]


def test_the_old_ctl_marks_a_volume_while_it_is_erased(small, old):
    small.ctl("cluster", "update", "--node-timeout", "5m")
    small.ctl("volume", "create", "--node", "a1", "data")
    small.agents[0].process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(small.ctl, "volume", "rm", "data", programs=old)
        try:
            wait_for(lambda: small.json("volume", "ls", programs=old)[0]["state"] == "removing", "the mark")
        finally:
            small.agents[0].process.send_signal(signal.SIGCONT)
        assert removal.result() == "data: removed\n"
    assert small.json("volume", "ls") == []
