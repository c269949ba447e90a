"""The small cluster's figures in docs/performance.md, beside Swarm's and Nomad's if their programs are on PATH.

Run it with nothing else running.
"""

import argparse
import ctypes
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Callable

from tools.bench import containers, paddock
from tools.bench.comparison import PADDOCK, Figures, print_tables
from tools.bench.launch import launch_s, launched
from tools.bench.peers.nomad import Nomad
from tools.bench.peers.peer import Peer
from tools.bench.peers.swarm import Swarm
from tools.bench.product import MANAGERS, WORKERS, Product, Writes
from tools.rig.cluster import Cluster, proc_field, wait_for

PEERS: dict[str, type[Peer]] = {"swarm": Swarm, "nomad": Nomad}
PARTS = ("memory", "start", "cpu", "writes", "failover", "containers")
PEER_PARTS = {"memory", "start", "writes"}
RUNS = 7
PEER_CROWD_RUNS = 2  # each takes half a minute
CONTAINER_RUNS = 5
CROWD = 100
CLIENTS = 64
WRITE_RUNS = 3
WRITE_S = 2
SYNC_RUNS = 2000
PAGES_A_COMMIT = 6
SETTLE_S = 10
PAUSE_S = 0.5
IDLE_CPU_S = 15


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def kib(pid: int, field: str, file: str = "status") -> int:
    return int(proc_field(pid, field, file).split()[0])


def cpu_s(pid: int) -> float:
    """A process's CPU time. It comes from its CPU clock, since /proc counts only whole ticks."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value)


def memory(product: Product) -> Figures:
    def rss_mib(node: str) -> float:
        daemons = product.daemons(node)
        if not daemons:
            raise RuntimeError(f"nothing runs on {node}")
        return sum(kib(pid, "VmRSS") for pid in daemons) / 1024

    time.sleep(SETTLE_S)
    return {"manager_rss": list(map(rss_mib, MANAGERS)), "agent_rss": list(map(rss_mib, WORKERS))}


def lone_starts(product: Product) -> Figures:
    figures: Figures = {"start_one": []}
    for _ in range(RUNS):
        time.sleep(PAUSE_S)
        figures["start_one"].append(1000 * launch_s(product, 1))
    return figures


def crowd_starts(product: Product, runs: int) -> Figures:
    figures: Figures = {"start_crowd": [], "task_pss": []}
    for _ in range(runs):
        with launched(product, CROWD) as launch:
            figures["start_crowd"].append(launch.seconds)
            time.sleep(max(PAUSE_S, launch.seconds / 5))  # for the helpers that started the last tasks to exit
            supervisors = product.supervisors(launch.tasks)
            if len(supervisors) < CROWD:
                raise RuntimeError(f"{CROWD} tasks have only {len(supervisors)} supervising processes")
            figures["task_pss"].append(sum(kib(pid, "Pss", "smaps_rollup") for pid in supervisors) / CROWD)
    return figures


def checked_writes(product: Product, prefix: str, clients: int) -> Writes:
    made = product.write(prefix, clients, WRITE_S)
    stored = product.read_back([f"{prefix}-{client}" for client in range(clients)])
    if stored != made.counts:
        raise RuntimeError(f"{made.counts} writes were acknowledged, and {stored} stored")
    return made


def writes(product: Product) -> Figures:
    lone = [checked_writes(product, f"lone{run}", 1) for run in range(WRITE_RUNS)]
    many = [checked_writes(product, f"many{run}", CLIENTS) for run in range(WRITE_RUNS)]
    return {"writes_one": [sum(run.counts) / run.seconds for run in lone],
            "writes_many": [sum(run.counts) / run.seconds for run in many],
            "write_latency": [1000 * run.median_s for run in lone]}


def two_syncs_ms(pages: int = 1) -> float:
    """Times pairs of syncs on the clusters' disk: one after overwriting so many pages, and one after a single page."""
    with tempfile.TemporaryFile() as file:
        def sync_twice() -> None:
            for content in contents:
                os.pwrite(file.fileno(), content, 0)
                os.fdatasync(file.fileno())

        contents = os.urandom(4096 * pages), os.urandom(4096)
        return 1000 * statistics.median(seconds(sync_twice) for _ in range(SYNC_RUNS))


def shared_syncs_ms() -> float:
    """The least time for managers that share a disk: processes that make an LMDB commit's writes and nothing else."""
    with ProcessPoolExecutor(len(MANAGERS)) as pool:
        return statistics.median(pool.map(two_syncs_ms, [PAGES_A_COMMIT] * len(MANAGERS)))


def bare_start_s() -> float:
    """The least time for a launch: a shell starts the same processes, with no cluster, shim or cgroup."""
    loop = f"i=0; while [ $i -lt {CROWD} ]; do sleep 0 & i=$((i + 1)); done; wait"
    return seconds(lambda: subprocess.run(["sh", "-c", loop], check=True))


def ctl_return_s(cluster: Cluster) -> float:
    taken = seconds(lambda: cluster.ctl("service", "create", "--name", "many", "--replicas", CROWD,
                                        "--process", "--", "sleep", "600"))
    if [proc_field(task["pid"], "Name") for task in cluster.json("task", "ls")] != ["sleep"] * CROWD:
        raise RuntimeError("ctl returned before every process was running")
    cluster.ctl("service", "rm", "many")
    return taken


def idle_cpu_percent(product: paddock.Paddock) -> float:
    node = WORKERS[0]
    on_one_node = paddock.Services(product.cluster, ["--constraint", f"node.hostname=={node}", *product.arguments])
    with launched(on_one_node, CROWD) as launch:
        pids = [*product.daemons(node), *product.supervisors(launch.tasks)]
        time.sleep(4 * PAUSE_S)
        before = sum(map(cpu_s, pids))
        idle_s = seconds(lambda: time.sleep(IDLE_CPU_S))
        return 100 * (sum(map(cpu_s, pids)) - before) / idle_s


def failover_s(cluster: Cluster, run: int) -> float:
    leader, survivor = cluster.leader(), cluster.followers()[0]

    def kill_and_write() -> None:
        leader.stop()
        cluster.ctl("node", "update", "a1", "--label-add", f"run={run}", via=survivor)

    taken = seconds(kill_and_write)
    if cluster.json("node", "inspect", "a1")[0]["labels"]["run"] != str(run):
        raise RuntimeError("the write after the failover was not applied")
    leader.start()
    cluster.wait_until_answering(leader)
    wait_for(lambda: all(manager["reachable"] for manager in cluster.json("manager", "ls")))
    return taken


def measure_any(product: Product, parts: set[str], crowd_runs: int) -> Figures:
    figures: Figures = {}
    if "memory" in parts:
        figures |= memory(product)
    if "start" in parts:
        figures |= lone_starts(product)
    if parts & {"start", "memory"}:
        figures |= crowd_starts(product, crowd_runs)
    if "writes" in parts:
        figures |= writes(product)
    return figures


def measure_paddock(parts: set[str]) -> Figures:
    with paddock.cluster() as product:
        enforcement = product.cluster.json("node", "ls")[0]["enforcement"]
        print(f"{len(MANAGERS)} managers and {len(WORKERS)} workers on {os.cpu_count()} CPUs; "
              f"Paddock enforces by {enforcement}.", flush=True)
        figures = measure_any(product, parts, RUNS)
        if "writes" in parts:
            figures["two_syncs"] = [two_syncs_ms() for _ in range(WRITE_RUNS)]
            figures["shared_syncs"] = [shared_syncs_ms() for _ in range(WRITE_RUNS)]
        if "start" in parts:
            figures["ctl_returns"] = [ctl_return_s(product.cluster) for _ in range(RUNS)]
            figures["bare_start"] = [bare_start_s() for _ in range(RUNS)]
        if "cpu" in parts:
            figures["idle_cpu"] = [idle_cpu_percent(product)]
        if "failover" in parts:
            figures["failover"] = [failover_s(product.cluster, run) for run in range(RUNS)]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to measure")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS),
                        help="the peers to measure; with no names, Paddock alone")
    options = parser.parse_args()
    parts = set(options.only)
    if "writes" in parts and not paddock.WRITER.exists():
        parser.error(f"the writes need {paddock.WRITER}; `make bench` builds it")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the clusters are removed
    results = {PADDOCK: measure_paddock(parts)}
    try:
        if "containers" in parts and os.geteuid() != 0:
            print("Skipped the containers, which need root.")
        elif "containers" in parts:
            results[PADDOCK] |= containers.measure(CROWD, CONTAINER_RUNS)
        for peer in [PEERS[name] for name in options.peers if parts & PEER_PARTS]:
            if reason := peer.why_unavailable():
                print(f"Skipped {peer.name}: {reason}.")
                continue
            with peer.cluster() as product:
                print(f"{peer.name} is version {product.version()}.", flush=True)
                results[peer.name] = measure_any(product, parts, PEER_CROWD_RUNS)
    finally:
        print_tables(results)


if __name__ == "__main__":
    main()
