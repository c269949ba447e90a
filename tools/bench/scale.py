"""A hundred tasks on each of 10,000 simulated nodes, and then the leader's death. Run it with nothing else running."""

import argparse
import statistics
import time


from tools.bench.figures import cpu_s, kib, seconds
from tools.bench.regions import deploy_s, service, simulated_cluster
from tools.rig.cluster import Cluster, wait_for

SERVICES = 100
IDLE_S = 10
# Long enough for a node that does not come back to be marked down.
ABSENCE_S = 25


def row(what: str, measured: str, target: str) -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


def busiest_percent(cluster: Cluster) -> float:
    before = [cpu_s(manager.pid) for manager in cluster.managers]
    taken_s = seconds(lambda: time.sleep(IDLE_S))
    return max(cpu_s(manager.pid) - earlier for manager, earlier in zip(cluster.managers, before)) * 100 / taken_s


def term(cluster: Cluster) -> int:
    return int(cluster.json("cluster", "status")["term"])


def nodes_marked_down(cluster: Cluster) -> int:
    return sum(manager.log().count(" is down: ") for manager in cluster.managers)


def running_ids(cluster: Cluster) -> set[str]:
    rows = (line.split() for line in cluster.ctl("task", "ls").splitlines())
    return {cells[0] for cells in rows if cells[4] == "running"}


def fill(cluster: Cluster, nodes: int) -> set[str]:
    first_term = term(cluster)
    taken_s = deploy_s(cluster, {f"a{number}": service(nodes, {}) for number in range(SERVICES)})
    row(f"{SERVICES * nodes:,} tasks running", f"{taken_s:.1f} s", "120 s")
    listing_s = statistics.median(seconds(lambda: cluster.ctl("service", "ls")) for _ in range(9))
    row("`service ls`", f"{1000 * listing_s:.0f} ms", "100 ms")
    tasks = running_ids(cluster)
    if len(tasks) != SERVICES * nodes:
        raise RuntimeError(f"ctl returned with {len(tasks)} tasks running")
    memory_mib = max(kib(manager.pid, "RssAnon") for manager in cluster.managers) / 1024
    row("Anonymous memory of the largest manager", f"{memory_mib:.0f} MiB", "1,536 MiB")
    row("The busiest manager, idle", f"{busiest_percent(cluster):.1f}% of a core", "15%")
    row("Elections; nodes marked down", f"{term(cluster) - first_term}; {nodes_marked_down(cluster)}", "0; 0")
    return tasks


def kill_leader(cluster: Cluster, tasks: set[str]) -> None:
    leader, survivor = cluster.leader(), cluster.followers()[0]
    assert leader.process
    leader.process.kill()
    write_s = seconds(lambda: cluster.ctl("node", "update", "n0", "--label-add", "after=kill", via=survivor))
    row("Leader killed: the next write", f"{write_s:.1f} s", "5 s")
    leader.wait()
    time.sleep(ABSENCE_S)
    leader.start()
    # A read is answered only by a manager that has applied all that was committed before it.
    back_s = seconds(lambda: wait_for(lambda: cluster.try_ctl("service", "ls", via=leader).returncode == 0))
    row("Leader killed: caught up after its restart", f"{back_s:.1f} s", "30 s")
    row("Leader killed: tasks replaced; nodes marked down",
        f"{len(tasks - running_ids(cluster))}; {nodes_marked_down(cluster)}", "0; 0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10000)
    nodes = parser.parse_args().nodes
    with simulated_cluster(nodes) as cluster:
        print(f"| On {nodes:,} nodes | Measured | Target |\n|---|---|---|")
        kill_leader(cluster, fill(cluster, nodes))


if __name__ == "__main__":
    main()
