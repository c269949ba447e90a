"""Health checks, as a node runs them."""

import json
import os
from pathlib import Path

import pytest
from helpers import add_unprivileged_agent, ended, tasks, write_stack

from tools.rig.cluster import is_alive, wait_for


@pytest.fixture
def folder(cluster):
    path = cluster.root / "shared"
    path.mkdir()
    path.chmod(0o777)
    return path


def deploy(cluster, folder, test, more=None, **timing):
    service = {"runtime": "process", "command": ["sleep", "600"], "working_dir": str(folder), **(more or {}),
               "healthcheck": {"test": test, "interval": "50ms", **timing},
               "deploy": {"restart_policy": {"condition": "none"}}}
    text = json.dumps({"services": {"web": service}}).replace("$", "$$")
    cluster.ctl("stack", "deploy", "-d", "-c", write_stack(cluster, text), "s")
    return wait_for(lambda: [task for task in tasks(cluster, "s_web", "--all") if task["pid"]], "its start")[0]


def state(cluster):
    return tasks(cluster, "s_web", "--all")[0]["state"]


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def await_checks(folder, count):
    count += len(lines(folder / "runs"))
    wait_for(lambda: len(lines(folder / "runs")) >= count, f"{count} checks")


def test_a_task_is_starting_until_it_passes_and_fails_once_unhealthy(small, folder):
    task = deploy(small, folder, "echo >>runs; cat ok", retries=2, start_period="1h", start_interval="50ms")
    await_checks(folder, 4)
    assert state(small) == "starting" and is_alive(task["pid"])
    (folder / "ok").write_text("fine")
    wait_for(lambda: state(small) == "running")
    (folder / "ok").unlink()
    was = ended(small, task)
    assert (was["state"], was["message"]) == ("failed", "unhealthy: cat: ok: No such file or directory")
    assert not is_alive(task["pid"])


def test_only_failures_in_a_row_count(small, folder):
    deploy(small, folder, "echo >>runs; [ $(($(wc -l <runs) % 3)) = 0 ]", retries=3)
    await_checks(folder, 10)
    assert state(small) == "running"


def test_a_check_has_the_tasks_cgroup_user_and_environment(small, folder):
    task = deploy(small, folder, "(id -u; echo $A $PADDOCK_TASK; cat /proc/self/cgroup) >new; mv new seen",
                  {"environment": {"A": "b c"}})
    user, variables, *cgroups = wait_for(lambda: lines(folder / "seen"))
    assert (int(user), variables) == (os.stat(f"/proc/{task['pid']}").st_uid, f"b c {task['id']}")
    assert cgroups == lines(Path(f"/proc/{task['pid']}/cgroup"))


@pytest.mark.parametrize("privileged", [True, False])
def test_a_timeout_kills_all_that_the_check_started_and_its_output_is_bounded(cluster, folder, privileged):
    cluster.add_manager()
    cluster.add_agent() if privileged else add_unprivileged_agent(cluster)
    task = deploy(cluster, folder, "(setsid sleep 600 & echo $! >>pids); echo $$ >>pids; yes", timeout="1s", retries=1)
    message = ended(cluster, task)["message"]
    assert message.startswith("unhealthy: the check timed out after 1s: y") and len(message) <= 600
    assert [is_alive(int(pid)) for pid in lines(folder / "pids")] == [False, False]


def test_a_check_that_cannot_run_says_why(small, folder):
    task = deploy(small, folder, ["CMD", "/no/such/check"], retries=1)
    assert ended(small, task)["message"] == "unhealthy: cannot run /no/such/check: No such file or directory"


def test_checks_go_on_after_an_agent_restart(small, folder):
    task = deploy(small, folder, "echo >>runs; test ! -e sick", start_period="1h", start_interval="50ms")
    wait_for(lambda: state(small) == "running")
    small.agents[0].stop()
    small.start_agent(small.agents[0])
    await_checks(folder, 3)
    assert state(small) == "running" and is_alive(task["pid"])
    (folder / "sick").touch()
    assert ended(small, task)["message"] == "unhealthy: the check gave exit status 1"
