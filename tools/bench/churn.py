"""The long run: real daemons and containers under churn, kills and partitions. Nothing may grow. It needs root.

Three managers and three agents each have a network namespace on one bridge. The run is a series of rounds. In each,
users work (churn_workload.py) while daemons are killed and hosts are cut off. Then the faults end, and the cluster must
converge. All but one service is removed, so that every round ends alike, and a sample is taken (churn_gauges.py).
m1 and a1 are never killed, since a daemon that starts afresh hides its leaks.

It fails if a daemon exits by itself, the cluster does not converge, a kind of work never succeeds, or a gauge's median
in the last third of the rounds exceeds its highest value in the second third by more than the gauge's slack.
"""

import argparse
import http.client
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Callable, Optional

from tools.bench.churn_gauges import SPARED, Sample, Trend, descendants, take_sample
from tools.bench.churn_workload import STEADY, STEADY_PORT, Workload
from tools.bench.comparison import print_table
from tools.rig.cluster import Cluster, Daemon, is_alive, proc_field, wait_for
from tools.rig.hosts import Hosts, checked, libc

CLONE_NEWNS, PR_SET_CHILD_SUBREAPER = 0x20000, 36
LONGEST_CHURN_S, LEAST_ROUNDS = 60, 6
PAUSE_S = 1
CONVERGE_S = 180
SETTLE_S = 5  # agents empty their trash, and the kernel takes namespaces apart, in the background
LOG_LINES = 30


class Faults:
    """One fault at a time: one or two daemons are killed, or their hosts are cut off."""

    def __init__(self, hosts: Hosts, choose: random.Random) -> None:
        self.hosts, self.choose = hosts, choose
        self.daemons = hosts.cluster.managers + hosts.cluster.agents
        self.killed: list[Daemon] = []
        self.cut_off: list[Daemon] = []
        self.due_s = 0.0
        self.kills = self.partitions = 0

    def step(self) -> None:
        if time.monotonic() < self.due_s:
            return
        if self.killed or self.cut_off:
            self.end()
        else:
            self.begin()
        self.due_s = time.monotonic() + self.choose.uniform(1, 15)  # at times longer than the node timeout

    def begin(self) -> None:
        count = self.choose.choice([1, 1, 2])
        if self.choose.random() < 0.5:
            self.killed = self.choose.sample([each for each in self.daemons if each.name not in SPARED], count)
        else:
            self.cut_off = self.choose.sample(self.daemons, count)
        for daemon in self.killed:
            daemon.stop()
        for daemon in self.cut_off:
            self.hosts.set_plugged(daemon, False)
        self.kills += len(self.killed)
        self.partitions += len(self.cut_off)

    def end(self) -> None:
        for daemon in self.killed:
            with self.hosts.namespaces[daemon].entered():
                daemon.start()
        for daemon in self.cut_off:
            self.hosts.set_plugged(daemon, True)
        self.killed, self.cut_off = [], []

    def check_daemons(self) -> None:
        for daemon in self.daemons:
            if not daemon.is_running and daemon not in self.killed:
                raise RuntimeError(f"{daemon.name} exited with {daemon.wait()}")


def reap_orphans(cluster: Cluster) -> None:
    """A killed agent's shims become our children."""
    for pid in set(descendants(os.getpid())) - {daemon.pid for daemon in cluster.managers + cluster.agents}:
        with suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)


def answers(hosts: Hosts, agent: Daemon) -> bool:
    """Whether the node's published port leads to the steady service, for a client on another host."""
    client = http.client.HTTPConnection(hosts.addresses[agent], STEADY_PORT, timeout=2)
    with hosts.namespaces[hosts.cluster.managers[0]].entered(), closing(client), suppress(OSError):
        client.request("GET", "/")
        return client.getresponse().status == 200
    return False


def find_discord(hosts: Hosts) -> Optional[str]:
    """Says what keeps the cluster from having converged."""
    cluster = hosts.cluster
    if silent := [each.name for each in cluster.managers if cluster.try_ctl("cluster", "status", via=each).returncode]:
        return f"the managers {silent} do not answer"
    if unwell := [node["name"] for node in cluster.json("node", "ls") if node["state"] != "ready"]:
        return f"the nodes {unwell} are not ready"
    tasks = cluster.json("task", "ls")
    if restless := [task for task in tasks if not task["state"] == task["desired"] == "running"]:
        return f"these tasks neither run nor have ended: {restless}"
    for service in cluster.json("service", "ls"):
        is_job = service["mode"].endswith("job")
        wanted = 0 if is_job else len(cluster.agents) if service["name"] == STEADY else service["replicas"]
        if sum(task["service"] == service["name"] for task in tasks) != wanted:
            return f"this service does not have {wanted} tasks: {service}"
    # A container's first process has the id 1 in its own namespace.
    containers = {pid for pid in descendants(os.getpid())
                  if is_alive(pid) and proc_field(pid, "NSpid").split()[1:][-1:] == ["1"]}
    if strays := containers ^ {task["pid"] for task in tasks}:
        return f"the processes {strays} are either containers or listed as tasks, but not both"
    if closed := [agent.name for agent in cluster.agents if not answers(hosts, agent)]:
        return f"the published port of {closed} does not answer"
    return None


def converge(hosts: Hosts, check: Callable[[], None]) -> None:
    deadline_s = time.monotonic() + CONVERGE_S
    while discord := find_discord(hosts):
        check()
        if time.monotonic() > deadline_s:
            raise RuntimeError(f"after {CONVERGE_S} s of calm, {discord}")
        time.sleep(PAUSE_S)


def run_round(hosts: Hosts, workload: Workload, faults: Faults, churn_s: float) -> Sample:
    until_s = time.monotonic() + churn_s
    while time.monotonic() < until_s:
        faults.check_daemons()
        faults.step()
        workload.act()
        time.sleep(PAUSE_S)
    faults.end()
    converge(hosts, faults.check_daemons)
    wait_for(workload.clear, "the round's objects to be removed", PAUSE_S, CONVERGE_S)
    converge(hosts, faults.check_daemons)
    time.sleep(SETTLE_S)
    reap_orphans(hosts.cluster)
    return take_sample(hosts)


def report(samples: list[Sample], workload: Workload) -> list[str]:
    """Prints the tables, and returns what is wrong."""
    trends = {gauge: Trend.of([sample[gauge] for sample in samples], gauge.slack) for gauge in samples[0]}
    names = [action.__name__ for action in workload.actions]
    print_table(["Work", "Tried", "Succeeded"],
                [[name, str(workload.tried[name]), str(workload.done[name])] for name in names])
    print_table(["Of", "Gauge", "First round", "Second third, highest", "Last third, median", "Flat"],
                [[gauge.owner, gauge.name, *(f"{value:,.0f}" for value in trend[:3]), "yes" if trend.is_flat else "no"]
                 for gauge, trend in trends.items()])
    return ([f"{name} never succeeded" for name in names if not workload.done[name]] +
            [f"{gauge.owner}, {gauge.name}: it grows, {[sample[gauge] for sample in samples]}"
             for gauge, trend in trends.items() if not trend.is_flat])


def run(hosts: Hosts, minutes: float, seed: int) -> list[str]:
    workload = Workload(hosts.grow(managers=3, agents=3), random.Random(f"work {seed}"))
    faults = Faults(hosts, random.Random(f"faults {seed}"))
    workload.begin()
    began_s = time.monotonic()
    samples: list[Sample] = []
    while time.monotonic() < began_s + 60 * minutes or len(samples) < LEAST_ROUNDS:
        samples.append(run_round(hosts, workload, faults, min(LONGEST_CHURN_S, 30 * minutes / LEAST_ROUNDS)))
        memory = ", ".join(f"{gauge.owner} {kib:,}" for gauge, kib in samples[-1].items() if "memory" in gauge.name)
        print(f"Round {len(samples)} ends at {time.monotonic() - began_s:.0f} s, after {faults.kills} kills and "
              f"{faults.partitions} partitions. Memory in KiB: {memory}", flush=True)
    return report(samples, workload)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60, help="how long to run (default 60)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="seeds the choice of work and faults, but not their timing")
    options = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("containers and namespaces need root")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the cluster is removed
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    checked(libc.unshare(CLONE_NEWNS))
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    print(f"The seed is {options.seed}.", flush=True)
    began_s, cluster = time.monotonic(), Cluster()
    with closing(Hosts(cluster)) as hosts, hosts.switch.entered(), closing(cluster):
        try:
            faults = run(hosts, options.minutes, options.seed)
        except Exception:
            for daemon in cluster.managers + cluster.agents:
                print(*daemon.log().splitlines()[-LOG_LINES:], sep="\n", file=sys.stderr)
            raise
    reap_orphans(cluster)
    cpu_s = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"\nThe run used {100 * cpu_s / (time.monotonic() - began_s):.0f}% of a core.")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
