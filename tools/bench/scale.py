"""Three million tasks on 10,000 simulated nodes, the leader's death, and a manager's restart at its worst moment.

Run it with nothing else running.
"""

import argparse
import itertools
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tools.bench.figures import cpu_s, kib, seconds
from tools.bench.regions import ctl_patiently, deploy_s, service, simulated_cluster
from tools.rig.ballast import MIB, draft_size, snapshot_size
from tools.rig.cluster import Cluster, Daemon, wait_for

PARTS = ("idle", "restart", "failover")
MOST_TASKS_A_NODE = 320  # their reservations take all of its CPUs
IDLE_S = 10
# Long enough for a node that does not come back to be marked down.
ABSENCE_S = 25
PATIENCE_S = 600
TASKS_A_ROUND, LEAST_ROUNDS = 30000, 10


def row(what: str, measured: str) -> None:
    print(f"| {what} | {measured} |", flush=True)


def busiest_percent(cluster: Cluster) -> float:
    before = [cpu_s(manager.pid) for manager in cluster.managers]
    taken_s = seconds(lambda: time.sleep(IDLE_S))
    return max(cpu_s(manager.pid) - earlier for manager, earlier in zip(cluster.managers, before)) * 100 / taken_s


def term(cluster: Cluster) -> int:
    return int(cluster.json("cluster", "status")["term"])


def nodes_marked_down(cluster: Cluster) -> int:
    return sum(manager.log().count(" is down: ") for manager in cluster.managers)


def running_count(cluster: Cluster) -> int:
    """Adds up the first halves of the listing's "running/wanted" cells."""
    lines = cluster.ctl("service", "ls").splitlines()[1:]
    return sum(int(next(cell for cell in line.split() if "/" in cell).split("/")[0]) for line in lines)


def running_ids(cluster: Cluster) -> set[str]:
    command = [str(cluster.programs / "ctl"), "--socket", str(cluster.socket()), "--timeout", "10m", "task", "ls"]
    rows = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
    return {cells[0] for cells in rows if cells[4] == "running"}


def memory(cluster: Cluster) -> int:
    """The anonymous memory of the largest manager, in bytes."""
    return 1024 * max(kib(manager.pid, "RssAnon") for manager in cluster.managers)


def fill(cluster: Cluster, nodes: int, services: int) -> None:
    tasks, first_term, empty = services * nodes, term(cluster), memory(cluster)
    idle_s = [cpu_s(manager.pid) for manager in cluster.managers]
    taken_s = deploy_s(cluster, {f"a{number}": service(nodes, {}) for number in range(services)})
    used_s = sorted(cpu_s(manager.pid) - earlier for manager, earlier in zip(cluster.managers, idle_s))
    if (running := running_count(cluster)) != tasks:
        raise RuntimeError(f"ctl returned with {running} tasks running")
    full = memory(cluster)
    row(f"{tasks:,} tasks running", f"{taken_s:.1f} s")
    row("CPU time of each manager", ", ".join(f"{used:.1f} s" for used in used_s))
    row("Anonymous memory of the largest manager", f"{full / MIB:.0f} MiB")
    row("Bytes a task: of all that; of its growth", f"{full / tasks:.0f}; {(full - empty) / tasks:.0f}")
    row("Elections; nodes marked down", f"{term(cluster) - first_term}; {nodes_marked_down(cluster)}")


def idle(cluster: Cluster) -> None:
    listing_s = statistics.median(seconds(lambda: cluster.ctl("service", "ls")) for _ in range(9))
    row("`service ls`", f"{1000 * listing_s:.0f} ms")
    row("The busiest manager, idle", f"{busiest_percent(cluster):.1f}% of a core")


def fresh_read_s(cluster: Cluster, manager: Daemon) -> float:
    """Starts a manager. It answers a read only once it has applied all that was committed before."""
    manager.start()
    return seconds(lambda: wait_for(lambda: cluster.try_ctl("service", "ls", via=manager).returncode == 0,
                                    f"{manager.name} to answer", patience_s=PATIENCE_S))


def churn(cluster: Cluster, via: Daemon, nodes: int, services: int, stop: threading.Event) -> None:
    """Replaces the tasks of a few services at a time, so that the log grows and the state does not."""
    rounds = min(services, max(LEAST_ROUNDS, services * nodes // TASKS_A_ROUND))
    for first in itertools.cycle(range(rounds)):
        if stop.is_set():
            return
        for replicas in 0, nodes:
            sizes = (f"s_a{number}={replicas}" for number in range(first, services, rounds))
            ctl_patiently(cluster, "--socket", str(cluster.socket(via)), "service", "scale", *sizes)


def kill_before_its_snapshot(manager: Daemon) -> None:
    """Kills a manager when its log is longest: the last snapshot has every task, and the next is nearly written."""
    def snapshots() -> set[str]:
        return {path.name for path in (manager.directory / "raft").glob("snapshot-*")}

    wait_for(lambda: draft_size(manager) == 0, "the snapshot that is being written", patience_s=PATIENCE_S)
    earlier = snapshots()
    wait_for(lambda: snapshots() - earlier, "a snapshot of every task", patience_s=PATIENCE_S)
    wait_for(lambda: draft_size(manager) > snapshot_size(manager) * 3 / 4, "the next", 0.005, PATIENCE_S)
    manager.stop()


def restart(cluster: Cluster, nodes: int, services: int) -> None:
    first_term, leader, follower = term(cluster), cluster.leader(), cluster.followers()[0]
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn, cluster, leader, nodes, services, stop)
        try:
            kill_before_its_snapshot(follower)
        finally:
            stop.set()
            churning.result()
    row("A snapshot", f"{snapshot_size(follower) / MIB:.0f} MiB")
    back_s = fresh_read_s(cluster, follower)
    row("Restart with the longest log: a fresh read; CPU time", f"{back_s:.1f} s; {cpu_s(follower.pid):.1f} s")
    row("Restart: elections; nodes marked down", f"{term(cluster) - first_term}; {nodes_marked_down(cluster)}")


def failover(cluster: Cluster) -> None:
    tasks, first_term = running_ids(cluster), term(cluster)
    leader, survivor = cluster.leader(), cluster.followers()[0]
    assert leader.process
    leader.process.kill()
    write_s = seconds(lambda: cluster.ctl("node", "update", "n0", "--label-add", "after=kill", via=survivor))
    row("Leader killed: the next write", f"{write_s:.1f} s")
    leader.wait()
    time.sleep(ABSENCE_S)
    row("Leader killed: a fresh read after its restart", f"{fresh_read_s(cluster, leader):.1f} s")
    row("Leader killed: elections; tasks replaced; nodes marked down",
        f"{term(cluster) - first_term}; {len(tasks - running_ids(cluster))}; {nodes_marked_down(cluster)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10000)
    parser.add_argument("--tasks-per-node", type=int, default=300, help="each is of another service")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="what to measure after the fill")
    options = parser.parse_args()
    nodes, services = options.nodes, options.tasks_per_node
    if nodes < 1 or not 1 <= services <= MOST_TASKS_A_NODE:
        parser.error(f"expected at least one node, and 1 to {MOST_TASKS_A_NODE} tasks on each")
    with simulated_cluster(nodes) as cluster:
        print(f"| On {nodes:,} nodes | Measured |\n|---|---|")
        fill(cluster, nodes, services)
        if "idle" in options.parts:
            idle(cluster)
        if "restart" in options.parts:
            restart(cluster, nodes, services)
        if "failover" in options.parts:
            failover(cluster)


if __name__ == "__main__":
    main()
