"""CPUs and cookies, as far as they need no VM."""

import random
import shutil
import socket
import subprocess
import urllib.request

import pytest
from helpers import assert_sentence, cpus_of, create, create_arguments, needs_two_cpus, tasks, write_stack

from tools.rig.cluster import is_alive, wait_for
from tools.rig.fleet import start_fleet, write_machine


def test_a_fleet_node_hands_out_what_its_file_says_and_is_drawn(cluster):
    cluster.add_manager()
    start_fleet(cluster, [{
        "name": "m", "topology": write_machine(cluster, 2, 4), "reserved_cpus": "0", "isolated_cpus": "6-7,14-15",
        "devices": [{"resource": "acme.io/nic", "address": "0000:81:00.1", "numa": 1},
                    {"resource": "gpu", "address": "0000:00:02.0", "numa": -1}],
        "hugepages": [{"size": "2Mi", "numa": 1, "count": 10}], "core_sched": "no"}])
    cluster.ctl("stack", "deploy", "-c", write_stack(cluster, """services:
  router:
    runtime: process
    command: x
    deploy: {resources: {reservations: {memory: 1G}}}
    x-paddock:
      cpus: {exclusive: 2, pool: isolated, whole_cores: true}
      numa: single
      hugepages: {2Mi: 4}
      devices: {acme.io/nic: 1}
      core_sched: {group: tenant-a, required: false}"""), "s")
    [task] = tasks(cluster, "s_router")
    assert (task["cpus"], task["mems"], task["devices"]) == ("6,14", "1", ["0000:81:00.1"])
    assert task["message"] == "unprotected: its node's kernel has no core scheduling"
    assert cluster.ctl("node", "topology", "m") == """\
m: 16 CPUs in 8 cores, each core in brackets
socket 0
  NUMA 0: 4 GiB of memory, 0 B held
    cache 0     [ 0r  8.] [ 1.  9.] [ 2. 10.] [ 3. 11.]
socket 1
  NUMA 1: 4 GiB of memory, 1 GiB held; 10 hugepages of 2 MiB, 4 held
    cache 1     [ 4. 12.] [ 5. 13.] [ 6A 14A] [ 7i 15i]
    device      0000:81:00.1 A     acme.io/nic
NUMA node unknown
    device      0000:00:02.0 free  gpu

.  shared: 1-5,8-13
i  isolated, free: 7,15
r  reserved: 0
A  s_router.1: 6,14, on NUMA 1
"""
    assert_sentence(cluster.try_ctl("task", "verify", "s_router.1"), 1, "its node is simulated")
    wide = ["--exclusive-cpus", 9, "--numa", "single"]
    assert_sentence(cluster.try_ctl(*create_arguments("wide", *wide)), 1, "no node could ever fit it", "has 7 free")
    assert_sentence(cluster.try_ctl(*create_arguments("unwatched", "-d", *wide)), 0, "no node could ever fit it")


def test_the_picture_of_384_cpus_fits_a_terminal(cluster):
    cluster.add_manager()
    start_fleet(cluster, [{"name": "large", "topology": write_machine(cluster, 2, 96)}])
    create(cluster, "many", "--replicas", 30, "--exclusive-cpus", 3)
    lines = cluster.ctl("node", "topology").splitlines()
    assert max(map(len, lines)) <= 100 and len(lines) < 90
    assert "".join(lines).count("[") == 192 and "".join(line for line in lines if "[" in line).count("AD") == 3


@pytest.mark.parametrize("ours, reason", [
    ("{cpus: {pool: isolated}}", "x-paddock.cpus: the isolated pool has only exclusive CPUs"),
    ("{numa: singel}", "x-paddock.numa: expected none"),
    ("{hugepages: {3Mi: 1}}", "expected a hugepage size such as 2Mi"),
    ("{hugepages: {2Mi: 1, 2048k: 1}}", "hugepages of 2 MiB are asked for twice"),
    ("{devices: {a.b: 1, a/b: 1}}", "would share the variable PCIDEVICE_A_B"),
    ("{core_sched: {group: 'a b'}}", 'x-paddock.core_sched.group: "a b" is not a valid group name'),
    ("{core_sched: {group: ''}}", "is not a valid group name"),
    ("{core_sched: {group: a, policy: exclusive}}", "so it takes no group"),
])
def test_wrong_requests_are_refused_with_their_place(cluster, ours, reason):
    stack = write_stack(cluster, f"services:\n  a:\n    runtime: process\n    command: x\n    x-paddock: {ours}\n")
    assert_sentence(cluster.run("ctl", "stack", "config", "-c", stack), 2, "stack.yml:5: ", reason)


@needs_two_cpus
@pytest.mark.slow
def test_exclusive_sets_never_overlap_while_the_agent_is_killed_at_random(small):
    [agent], everything, choose = small.agents, cpus_of(0), random.Random(1)
    create(small, "pinned", "--exclusive-cpus", 1, "--stop-signal", "KILL")
    create(small, "other", "--replicas", 0, "--exclusive-cpus", 1, "--stop-signal", "KILL")
    known, checked = {}, 0
    for _ in range(200):
        small.ctl("service", "scale", "-d", f"{choose.choice(['pinned', 'other'])}={choose.randrange(3)}")
        agent.stop()
        # With the agent gone nothing is started, and the tasks of every moment so far are known by their pids.
        known.update({task["pid"]: {int(task["cpus"])} for task in small.json("task", "ls") if task["pid"]})
        known = {pid: cpus for pid, cpus in known.items() if is_alive(pid)}
        assert len(set().union(*known.values())) == len(known)
        for pid, cpus in known.items():
            try:
                assert cpus_of(pid) == cpus
                checked += 1
            except ProcessLookupError:
                pass
        small.start_agent(agent) if choose.random() < 0.5 else agent.start()
    small.ctl("service", "rm", "pinned", "other")
    assert checked > 50 and small.json("node", "inspect", "a1")[0]["exclusive_cpus"] == ""
    assert cpus_of(create(small, "shared")[0]["pid"]) == everything


def test_metrics_are_served_and_pass_promtool(cluster):
    cluster.add_manager()
    address = f"{cluster.host}:9100"
    cluster.add_agent("--metrics", address)
    [task] = create(cluster, "a", "--core-sched", "tenant-a,required=false")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with socket.create_connection((cluster.host, 9100)):
        assert direct.open(f"http://{address}/healthz").read() == b"ok\n"
        text = direct.open(f"http://{address}/metrics").read().decode()
    assert f'paddock_core_sched_cookie{{task="{task["id"]}",service="a",group="tenant-a",expeller="true"}}' in text
    assert wait_for(lambda: cluster.json("task", "verify", "a.1"))[0]["core_sched"]["group"] == "tenant-a"
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
