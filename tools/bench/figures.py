"""`make bench`: the figures of docs/performance.md. Run it with nothing else running."""

import os
import statistics
import subprocess
import time
from contextlib import closing
from typing import Callable

from tools.rig.cluster import Cluster, proc_field, wait_for

RUNS = 7
PROCESSES = 100


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def kib(pid: int, field: str, file: str = "status") -> int:
    return int(proc_field(pid, field, file).split()[0])


def failover_s(cluster: Cluster, run: int) -> float:
    leader, survivor = cluster.leader(), cluster.followers()[0]

    def kill_and_write() -> None:
        leader.stop()
        cluster.ctl("node", "update", "a1", "--label-add", f"run={run}", via=survivor)

    taken = seconds(kill_and_write)
    leader.start()
    cluster.wait_until_answering(leader)
    wait_for(lambda: all(manager["reachable"] for manager in cluster.json("manager", "ls")))
    return taken


def bare_start_s() -> float:
    """The floor: a shell starts the same processes, with no cluster, shim or cgroup."""
    loop = f"i=0; while [ $i -lt {PROCESSES} ]; do sleep 0 & i=$((i + 1)); done; wait"
    return seconds(lambda: subprocess.run(["sh", "-c", loop], check=True))


def start_s(cluster: Cluster) -> tuple[float, float]:
    """Returns the time until ctl returns, and the shims' mean PSS in KiB."""
    taken = seconds(lambda: cluster.ctl("service", "create", "--name", "many", "--replicas", PROCESSES,
                                        "--process", "--", "sleep", "600"))
    pids = [task["pid"] for task in cluster.json("task", "ls")]
    if [proc_field(pid, "Name") for pid in pids] != ["sleep"] * PROCESSES:
        raise RuntimeError("ctl returned before every process was running")
    pss = statistics.mean(kib(int(proc_field(pid, "PPid")), "Pss", "smaps_rollup") for pid in pids)
    cluster.ctl("service", "rm", "many")
    return taken, pss


def row(what: str, values: list[float], unit: str, target: float) -> None:
    median = statistics.median(values)
    measured = f"{median:.3g} {unit} ({min(values):.3g}-{max(values):.3g})"
    print(f"{what:<40}{measured:<26}{f'{target:g} {unit}':<10}{median / target:.2f}")


def main() -> None:
    with closing(Cluster()) as cluster:
        cluster.grow(managers=3, agents=3)
        enforcement = cluster.json("node", "ls")[0]["enforcement"]
        print(f"3 managers and 3 agents on {os.cpu_count()} CPUs, enforcing by {enforcement}\n")
        print(f"{'':<40}{'median (range)':<26}{'target':<10}of target")
        row("Idle agent, RSS", [kib(agent.pid, "VmRSS") / 1024 for agent in cluster.agents], "MiB", 15)
        row("Idle manager, RSS", [kib(manager.pid, "VmRSS") / 1024 for manager in cluster.managers], "MiB", 20)
        starts = [start_s(cluster) for _ in range(RUNS)]
        floor = statistics.median(bare_start_s() for _ in range(RUNS))
        row("Shim, PSS a task", [pss for _, pss in starts], "KiB", 256)
        row(f"Command to {PROCESSES} running processes", [taken for taken, _ in starts], "s", 1)
        row("Leader kill to next accepted write", [failover_s(cluster, run) for run in range(RUNS)], "s", 2)
        ratio = statistics.median(taken for taken, _ in starts) / floor
        print(f"\nA shell starts {PROCESSES} bare processes in {floor:.3f} s; Paddock takes {ratio:.1f} times that.")


if __name__ == "__main__":
    main()
