"""Steps and checks that many cluster tests share."""

import os
import shutil
from pathlib import Path

import pytest

from tools.rig.cluster import BIN, proc_field, wait_for

NOBODY = 65534
REPOSITORY = Path(__file__).parents[2]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run tasks as other users")
needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU leaves none to be exclusive")


def create_arguments(name, *flags, script=None, command=("sleep", "600")):
    return ["service", "create", "--name", name, *flags, "--process", "--",
            *(("sh", "-c", script) if script else command)]


def create(cluster, name, *flags, via=None, **how):
    cluster.ctl(*create_arguments(name, *flags, **how), via=via)
    return tasks(cluster, name)


def tasks(cluster, service, *flags):
    return cluster.json("task", "ls", "--service", service, *flags)


def running(cluster, service):
    return [task for task in tasks(cluster, service) if task["state"] == task["desired"] == "running"]


def ended(cluster, task):
    def look():
        [now] = cluster.json("task", "inspect", task["id"])
        return now if now["ended"] else None

    return wait_for(look, "the task to end")


def output(cluster, service, lines=1):
    def look():
        found = cluster.ctl("service", "logs", "--raw", service).splitlines()
        return found if len(found) >= lines else None

    return wait_for(look, f"{lines} lines of output")


def node_states(cluster, via=None):
    return {node["name"]: node["state"] for node in cluster.json("node", "ls", via=via)}


def pids(cluster):
    return {task["id"]: task["pid"] for task in cluster.json("task", "ls")}


def cpus_of(pid):
    return os.sched_getaffinity(pid)


def shim_of(task):
    return int(proc_field(task["pid"], "PPid"))


def assert_sentence(result, status, *parts):
    """Checks the exit status, and that standard error is one line with all of `parts` in it."""
    assert result.returncode == status, result.stderr
    [line] = [line for line in result.stderr.splitlines() if " warning: using CPU affinity alone" not in line]
    for part in parts:
        assert part in line


def require_cgroups(cluster):
    if cluster.json("node", "ls")[0]["enforcement"] == "affinity":
        pytest.skip("agents get no cgroups of their own here")


def cgroups_of(node_id):
    return [Path(path) for path, _, _ in os.walk("/sys/fs/cgroup") if path.endswith(f"/paddock-{node_id}")]


def add_unprivileged_agent(cluster):
    agent = cluster.new_agent()
    if os.geteuid() == 0:
        agent.user = NOBODY
        agent.programs = Path(shutil.copytree(BIN, cluster.root / "bin"))
        agent.directory.mkdir()
        os.chown(agent.directory, NOBODY, NOBODY)
    return cluster.start_agent(agent)


def write_stack(cluster, text):
    path = cluster.root / "stack.yml"
    path.write_text(text)
    return path
