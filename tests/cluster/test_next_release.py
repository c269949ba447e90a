"""This build beside a made-up next release, whose services have one more setting, `trial`."""

import json

import pytest
from helpers import assert_sentence, create, create_arguments, output, running, tasks, write_stack
from mixed import NEW, compact_past, make_leader, releases, status, wait_for_version

from tools.rig.cluster import is_alive, wait_for
from tools.rig.releases import NEXT_RELEASE


def deploying(cluster, trial=None, word="one"):
    service = {"runtime": "process", "command": ["sh", "-c", f"echo {word}; exec sleep 600"],
               "deploy": {"update_config": {"monitor": "1ms"}, "rollback_config": {"monitor": "1ms"}},
               "x-paddock": {"trial": trial} if trial else {}}
    return "stack", "deploy", "-c", write_stack(cluster, json.dumps({"services": {"web": service}})), "s"


def trial_of(cluster, future, service):
    return cluster.json("service", "inspect", service, programs=future)[0]["spec"]["trial"]


def test_a_member_and_a_row_make_a_setting(clusters, future):
    cluster = clusters(future).grow(managers=1, agents=1)
    assert "--trial" in cluster.run("ctl", "service", "update", "--help").stdout
    [first] = create(cluster, "solo", "--trial", 3, "--update-monitor", "1ms")
    cluster.ctl("service", "update", "solo", "--trial", 4)
    assert trial_of(cluster, future, "solo") == 4 and running(cluster, "solo")[0]["id"] != first["id"]
    cluster.ctl(*deploying(cluster, trial=5))
    assert trial_of(cluster, future, "s_web") == 5
    assert_sentence(cluster.try_ctl(*deploying(cluster, trial=101)), 2, "x-paddock.trial", "100")


def test_the_setting_waits_for_the_managers_and_goes_only_to_agents_that_know_it(cluster, future):
    m1, m2, m3, a1, a2 = *cluster.grow(managers=3, agents=2).managers, *cluster.agents
    version, creating = status(cluster)["version"], create_arguments("web", "--detach", "--trial", 7, "--replicas", 2)
    [steady] = create(cluster, "steady")
    assert_sentence(cluster.try_ctl(*creating, programs=future), 1, "trial", NEXT_RELEASE)
    cluster.restart(m1, future)
    for leader in (m1, m2):
        make_leader(cluster, leader)
        for request in (creating, deploying(cluster, trial=7), ("service", "update", "steady", "--trial", 7)):
            assert_sentence(cluster.try_ctl(*request, via=m1, programs=future), 1, "trial", NEXT_RELEASE, "m2", "m3")
    cluster.ctl("service", "update", "steady", "--label-add", "by=next", via=m1, programs=future)
    assert [row["name"] for row in cluster.json("service", "ls")] == ["steady"]

    for manager in (m2, m3):
        cluster.restart(manager, future)
    wait_for_version(cluster, version + 1)
    cluster.ctl(*creating, programs=future)
    cluster.ctl(*create_arguments("each", "--detach", "--trial", 7, "--mode", "global"), programs=future)
    waiting = wait_for(lambda: [task for task in tasks(cluster, "web") if task["message"]], "a reason")
    assert NEXT_RELEASE in waiting[0]["message"] and waiting[0]["node"] is None
    assert NEXT_RELEASE in cluster.try_ctl("service", "explain", "web", programs=future).stdout

    cluster.restart(a2, future)
    wait_for(lambda: len(running(cluster, "web")) == 2 and running(cluster, "each"), "the tasks to run")
    assert {task["node"] for name in ("web", "each") for task in tasks(cluster, name, "--all")} - {None} == {"a2"}
    cluster.restart(a1, future)
    wait_for(lambda: len(running(cluster, "each")) == 2, "the global service to reach the upgraded node")
    assert [task["pid"] for task in tasks(cluster, "steady", "--all")] == [steady["pid"]]


def test_an_agent_that_goes_back_loses_only_the_tasks_that_it_cannot_read(clusters, future):
    cluster = clusters(future).grow(managers=1, agents=1)
    [plain], [first] = create(cluster, "plain"), create(cluster, "web", "--trial", 7)
    cluster.add_agent()
    cluster.restart(cluster.agents[0], NEW)
    wait_for(lambda: [task["node"] for task in running(cluster, "web")] == ["a2"], "the task to move")
    wait_for(lambda: not is_alive(first["pid"]), "the first task to stop")
    assert releases(cluster, "node")["a1"] != NEXT_RELEASE == releases(cluster, "node")["a2"]
    assert [task["id"] for task in tasks(cluster, "plain", "--all")] == [plain["id"]] and is_alive(plain["pid"])


@pytest.mark.parametrize("release", ["this build", "1.0.0"])
def test_an_older_ctl_cannot_erase_the_setting(request, clusters, future, release):
    ctl = NEW if release == "this build" else request.getfixturevalue("old")
    cluster = clusters(future).grow(managers=1, agents=1)
    cluster.ctl(*deploying(cluster, trial=6))
    cluster.ctl(*deploying(cluster, trial=7, word="two"))
    create(cluster, "plain")
    cluster.programs = ctl

    for erasing in [("service", "update", "s_web", "--env-add", "A=b"), ("service", "update", "s_web", "--force"),
                    deploying(cluster, word="two"), (*deploying(cluster, word="two"), "--dry-run")]:
        assert_sentence(cluster.try_ctl(*erasing), 1, "s_web", "trial", NEXT_RELEASE)
    assert trial_of(cluster, future, "s_web") == 7 and len(cluster.json("service", "history", "s_web")) == 2

    cluster.ctl("service", "update", "plain", "--label-add", "a=b")
    cluster.ctl("service", "scale", "s_web=2")
    wait_for(lambda: output(cluster, "s_web").count("two") == 2, "both tasks' output")
    assert trial_of(cluster, future, "s_web") == 7
    cluster.ctl("service", "rollback", "s_web")
    assert trial_of(cluster, future, "s_web") == 6
    cluster.ctl("service", "rm", "s_web")
    assert [row["name"] for row in cluster.json("service", "ls")] == ["plain"]


@pytest.mark.parametrize("where", ["log", "snapshot"])
def test_this_manager_stops_on_the_next_releases_state_and_leaves_it_whole(cluster, future, where):
    [manager] = cluster.grow(managers=1, agents=0).managers
    version = status(cluster)["version"]
    cluster.restart(manager, future)
    wait_for_version(cluster, version + 1)
    cluster.ctl(*create_arguments("web", "--trial", 7, "--replicas", 0), programs=future)
    if where == "snapshot":
        compact_past(cluster, 0)

    manager.stop()
    manager.programs, said = NEW, len(manager.log())
    manager.start()
    assert manager.wait() == 1
    assert "newer Paddock" in manager.log()[said:] and f"version {version + 1}" in manager.log()[said:]
    cluster.restart(manager, future)
    assert trial_of(cluster, future, "web") == 7
