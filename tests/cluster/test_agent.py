import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (NOBODY, add_unprivileged_agent, assert_sentence, cgroups_of, cpus_of, create, create_arguments,
                     ended, needs_root, needs_two_cpus, node_states, output, pids, require_cgroups, running, shim_of,
                     tasks)

from tools.rig.cluster import BIN, is_alive, proc_field, wait_for

LOOP = "while :; do sleep 0.05; done"
ESCAPING = f"(setsid sleep 600 & echo $!); sleep 600 & echo $!; {LOOP}"


@pytest.fixture(params=["as it is", "unprivileged"])
def either(request, cluster):
    """One agent: under root, first with cgroups and then with affinity alone."""
    cluster.add_manager()
    cluster.add_agent() if request.param == "as it is" else add_unprivileged_agent(cluster)
    return cluster


def test_a_task_gets_its_environment_directory_and_nothing_of_ours(cluster):
    cluster.add_manager()
    cluster.environment["AGENTS_OWN"] = "secret"
    cluster.add_agent("--advertise", "127.0.0.9")
    [task] = create(cluster, "env", "-e", "A=$(x) 'y'", "-w", "/usr")
    environment = dict(line.split("=", 1) for line in Path(f"/proc/{task['pid']}/environ").read_text().split("\0")[:-1])
    del environment["HOME"], environment["PATH"]
    assert environment == {"A": "$(x) 'y'", "PADDOCK_NODE": "a1", "PADDOCK_NODE_IP": "127.0.0.9", "PADDOCK_CPUS": "",
                           "PADDOCK_MEMS": "", "PADDOCK_SERVICE": "env", "PADDOCK_SLOT": "1",
                           "PADDOCK_TASK": task["id"]}
    assert os.readlink(f"/proc/{task['pid']}/cwd") == "/usr"
    assert sorted(os.listdir(f"/proc/{task['pid']}/fd")) == ["0", "1", "2"]
    assert int(proc_field(task["pid"], "SigBlk"), 16) == 0
    assert int(proc_field(task["pid"], "SigIgn"), 16) == 0


@needs_root
def test_a_task_is_never_root_by_default(small):
    report = "echo $(id -u) $(id -G) >/dev/stderr; exec sleep 600"
    for name, flags, expected in [("default", [], f"{NOBODY} {NOBODY}"), ("root", ["-u", "root"], "0 0"),
                                  ("numbers", ["-u", "4242:4343"], "4242 4343"), ("bare", ["-u", "4242"], "4242 4242")]:
        create(small, name, *flags, script=report)
        assert output(small, name) == [expected]


def test_a_killed_task_is_replaced(small):
    [first] = create(small, "web", "--restart-delay", "0s")
    os.kill(first["pid"], signal.SIGKILL)
    [second] = wait_for(lambda: [task for task in running(small, "web") if task["id"] != first["id"]])
    assert second["slot"] == first["slot"] and is_alive(second["pid"])
    was = ended(small, first)
    assert (was["state"], was["exit_code"], was["message"]) == ("failed", 137, "killed by SIGKILL")


@pytest.mark.parametrize("flags, command, reason", [
    ([], ["/no/such/program"], "cannot run /no/such/program: No such file or directory"),
    (["-w", "/no/where"], ["true"], "cannot enter the working directory /no/where"),
    (["-u", "no-such-user"], ["true"], "this node has no user no-such-user"),
])
def test_a_command_that_cannot_start_says_why_and_backs_off(small, flags, command, reason):
    result = small.try_ctl(*create_arguments("bad", "--restart-delay", "0s", *flags, command=command))
    assert_sentence(result, 1, reason)
    wait_for(lambda: any(re.match(r"restarts \d+\.\d+s after", task["message"]) for task in tasks(small, "bad")),
             "a back-off of more than a second")
    history = tasks(small, "bad", "--all")
    assert len(history) <= 5 and history[-1]["state"] == "rejected" and reason in history[-1]["message"]


def test_a_command_that_dies_at_once_is_no_success(small):
    result = small.try_ctl(*create_arguments("bad", "--restart-delay", "0s", script="exit 3"))
    assert_sentence(result, 1, "bad failed", "exit status 3")


def test_the_stop_signal_is_sent_and_the_grace_enforced(small):
    [polite] = create(small, "polite", "--stop-signal", "SIGUSR1", script=f"trap 'exit 7' USR1; echo up; {LOOP}")
    [deaf] = create(small, "deaf", "--stop-grace-period", "200ms", script=f"trap '' TERM; echo up; {LOOP}")
    output(small, "polite"), output(small, "deaf")
    small.ctl("node", "update", "a1", "--availability", "drain")
    assert not is_alive(polite["pid"]) and not is_alive(deaf["pid"])
    assert [(task["state"], task["exit_code"]) for task in (ended(small, polite), ended(small, deaf))] == [
        ("shutdown", 7), ("shutdown", 137)]


@pytest.mark.parametrize("ending", ["removal", "its own end", "a killed shim"])
def test_the_whole_process_tree_goes(either, ending):
    [task] = create(either, "tree", "--restart-condition", "none", script=ESCAPING)
    children = list(map(int, output(either, "tree", 2)))
    assert all(map(is_alive, children))
    if ending == "removal":
        either.ctl("service", "rm", "tree")
    else:
        os.kill(task["pid"] if ending == "its own end" else shim_of(task), signal.SIGKILL)
        assert ended(either, task)["state"] == "failed"
    assert not any(map(is_alive, [task["pid"], *children]))
    assert cgroups_of(either.json("node", "ls")[0]["id"]) == []


def test_a_killed_agent_adopts_its_tasks_and_reports_true_statuses(either):
    [agent] = either.agents
    create(either, "steady", "--replicas", 2)
    before = pids(either)
    [brief] = create(either, "brief", "--restart-condition", "none",
                     script=f"trap 'echo last words; exit 42' USR1; echo up; {LOOP}")
    output(either, "brief")
    agent.stop()
    shim = shim_of(brief)
    os.kill(brief["pid"], signal.SIGUSR1)
    wait_for(lambda: not is_alive(shim))
    either.start_agent(agent)

    was = ended(either, brief)
    assert (was["state"], was["exit_code"]) == ("failed", 42)
    assert output(either, "brief") == ["up", "last words"]
    assert pids(either) == before and all(map(is_alive, before.values()))
    either.ctl("service", "rm", "steady")
    assert not any(map(is_alive, before.values()))


def test_tasks_run_on_while_no_manager_answers(small):
    [manager], [agent] = small.managers, small.agents
    create(small, "steady")
    before = pids(small)
    manager.stop()
    agent.stop()
    agent.start()
    wait_for(lambda: "cannot use the manager" in agent.log())
    assert all(map(is_alive, before.values()))
    manager.start()
    small.wait_until_answering(manager)
    create(small, "later")
    assert before.items() < pids(small).items()


def test_lost_records_never_leave_two_copies(small):
    [agent] = small.agents
    [first] = create(small, "web")
    agent.stop()
    records = agent.directory / "records"
    records.write_bytes(records.read_bytes()[:-1])
    agent.start()
    assert agent.wait() == 1 and "records is damaged" in agent.log()
    records.unlink()
    small.start_agent(agent)
    wait_for(lambda: [task for task in running(small, "web") if task["id"] != first["id"]])
    assert not is_alive(first["pid"])


def test_a_silent_nodes_tasks_move_and_it_stops_them_on_return(cluster):
    lost, other = cluster.grow(managers=1, agents=2).agents
    cluster.ctl("cluster", "update", "--node-timeout", "4s")
    stranded = next(task for task in create(cluster, "web", "--replicas", 2) if task["node"] == lost.name)
    lost.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: [task["node"] for task in running(cluster, "web")] == [other.name] * 2, "the replacement")
    assert node_states(cluster)[lost.name] == "down" and is_alive(stranded["pid"])
    assert f"its node {lost.name} is down" in cluster.try_ctl("service", "logs", "web").stderr
    lost.process.send_signal(signal.SIGCONT)
    assert ended(cluster, stranded)["state"] == "shutdown" and not is_alive(stranded["pid"])
    assert node_states(cluster)[lost.name] == "ready"


def test_a_removed_node_stops_its_tasks_and_exits(small):
    [task] = create(small, "web")
    assert_sentence(small.try_ctl("node", "rm", "a1"), 1, "drain it first, or use --force")
    small.ctl("node", "rm", "--force", "a1")
    assert small.agents[0].wait() == 1 and "was removed from the cluster" in small.agents[0].log()
    assert not is_alive(task["pid"])
    wait_for(lambda: [task["message"] for task in tasks(small, "web")] == ["no node fits: the cluster has no nodes"])


@needs_two_cpus
def test_an_exclusive_cpu_is_the_tasks_alone_from_its_first_instruction(either):
    [agent] = either.agents
    [shared] = create(either, "shared", script="sleep 600 & echo $!; wait")
    child = int(output(either, "shared")[0])
    pool = cpus_of(shared["pid"])
    [pinned] = create(either, "pinned", "--exclusive-cpus", 1,
                      script="grep Cpus_allowed_list /proc/self/status; exec sleep 600")
    assert output(either, "pinned") == [f"Cpus_allowed_list:\t{pinned['cpus']}"]
    agent.stop()
    either.start_agent(agent)
    [later] = create(either, "later")

    own = {int(pinned["cpus"])}
    others = [shared["pid"], child, later["pid"], shim_of(shared), shim_of(pinned), agent.pid]
    assert cpus_of(pinned["pid"]) == own
    assert [cpus_of(pid) for pid in others] == [pool - own] * len(others)
    either.ctl("service", "rm", "pinned")
    wait_for(lambda: cpus_of(child) == cpus_of(later["pid"]) == pool, "the pool to grow")


@needs_two_cpus
def test_reserved_cpus_are_the_agents_and_no_tasks(cluster):
    cluster.add_manager()
    reserved = min(cpus_of(0))
    agent = cluster.add_agent("--reserved-cpus", str(reserved))
    [task] = create(cluster, "web")
    assert cpus_of(agent.pid) == cpus_of(shim_of(task)) == {reserved}
    assert reserved not in cpus_of(task["pid"])


def test_limits_are_the_kernels(small):
    require_cgroups(small)
    [task] = create(small, "limited", "--limit-cpu", "0.25", "--limit-memory", "32M")
    files = {file.name: file.read_text().split()[0] for root in cgroups_of(small.json("node", "ls")[0]["id"])
             for pattern in ("cpu.max", "cpu.cfs_quota_us", "memory.max", "memory.limit_in_bytes")
             for file in (root / task["id"]).glob(pattern)}
    assert sorted(files.values()) == ["25000", str(32 << 20)]
    assert Path(f"/proc/{task['pid']}/cgroup").read_text().count(task["id"]) in (1, 3, 4)
    if len(Path("/proc/swaps").read_text().splitlines()) > 1:
        pytest.skip("with swap, a task above its memory limit is not killed")
    hog = ["dd", "if=/dev/zero", "of=/dev/null", "bs=128M"]
    small.ctl(*create_arguments("hog", "-d", "--limit-memory", "16M", "--restart-condition", "none", command=hog))
    assert ended(small, wait_for(lambda: tasks(small, "hog", "--all"))[0])["message"].endswith("out of memory")


def test_limits_and_other_users_are_refused_without_privileges(cluster):
    cluster.add_manager()
    add_unprivileged_agent(cluster)
    assert_sentence(cluster.try_ctl(*create_arguments("root", "-u", "root")), 1, "agent is not root")
    if cluster.json("node", "ls")[0]["enforcement"] != "affinity":
        pytest.skip("this user has cgroups delegated")
    cluster.ctl(*create_arguments("limited", "-d", "--limit-memory", "32M"))
    wait_for(lambda: "limits need an agent with cgroups" in "".join(t["message"] for t in tasks(cluster, "limited")))


def test_logs_are_bounded_and_keep_the_newest(small):
    [task] = create(small, "flood", script="seq 700000; printf 'no newline'; exec sleep 600 >&- 2>&-")
    wait_for(lambda: small.ctl("service", "logs", "--raw", "--tail", 2, "flood") == "700000\nno newline\n")
    files = list((small.agents[0].directory / "tasks" / task["id"]).glob("log.*"))
    assert len(files) == 5 and sum(file.stat().st_size for file in files) <= 10 << 20
    numbers = list(map(int, output(small, "flood")[:-1]))
    assert numbers[0] > 1 and numbers == list(range(numbers[0], 700001))
    small.ctl("service", "rm", "flood")
    wait_for(lambda: not files[0].parent.exists(), "the logs to be removed")


def test_logs_come_through_any_manager_and_follow_new_tasks(cluster):
    cluster.grow(managers=3, agents=2)
    create(cluster, "talk", "--replicas", 2, script="echo out $PADDOCK_SLOT; echo err >&2; exec sleep 600")
    output(cluster, "talk", 4)
    lines = cluster.json("service", "logs", "talk", via=cluster.managers[2])
    assert sorted((line["node"], line["stream"], line["text"]) for line in lines) == [
        ("a1", "stderr", "err"), ("a1", "stdout", "out 1"), ("a2", "stderr", "err"), ("a2", "stdout", "out 2")]
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)
    command = [BIN / "ctl", "--socket", cluster.socket(), "--timeout", "60s", "service", "logs", "-f", "talk"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            follower.stdout.readline()
            cluster.ctl("service", "scale", "talk=3")
            assert any(line.startswith("talk.3.") and line.endswith("| out 3\n") for line in follower.stdout)
        finally:
            follower.kill()
