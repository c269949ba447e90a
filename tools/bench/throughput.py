"""Placement from end to end on simulated nodes, beside kube-scheduler's. Run it with nothing else running."""

import argparse
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from tools.bench import chart
from tools.bench.figures import seconds
from tools.bench.peers import kube
from tools.bench.regions import DEVICE, REGIONS, Json, ctl_patiently, deploy_s, region_of, service, simulated_cluster
from tools.rig.cluster import Cluster

TASKS_A_NODE = 4
RUNS = 3
UNBATCHED = "a service each, with anti-affinity"


class Workload(NamedTuple):
    name: str
    kube_case: str
    web: Json
    resident: Json
    is_right: Callable[[list[Json]], bool]


def by_region(tasks: list[Json]) -> list[int]:
    counts = Counter(region_of(task["node"]) for task in tasks)
    return [counts[region] for region in range(REGIONS)]


def is_even(tasks: list[Json]) -> bool:
    return max(by_region(tasks)) - min(by_region(tasks)) <= 1


def is_with_residents(tasks: list[Json]) -> bool:
    return not any(by_region(tasks)[REGIONS // 2:])


def is_apart_from_residents(tasks: list[Json]) -> bool:
    return not any(by_region(tasks)[:REGIONS // 2])


def is_aligned_and_exclusive(tasks: list[Json]) -> bool:
    holders: Counter[tuple[str, object]] = Counter()
    for task in tasks:
        spans = [[int(end) for end in span.split("-")] for span in task["cpus"].split(",")]
        cpus = [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]
        sockets = {str(cpu % 16 // 8) for cpu in cpus} | {device[5] for device in task["devices"]}
        if (len(cpus), len(task["devices"]), sockets) != (2, 1, {task["mems"]}):
            return False
        holders.update((task["node"], held) for held in cpus + task["devices"])
    return max(holders.values()) == 1


PLAIN = Workload("plain", "plain", {}, {}, lambda tasks: all(by_region(tasks)))
ALIGNED = Workload("exclusive CPUs and a device, on one NUMA node", "",
                   {"cpus": {"exclusive": 2}, "numa": "single", "devices": {DEVICE: 1}}, {}, is_aligned_and_exclusive)


def workloads() -> list[Workload]:
    made = [PLAIN]
    for form, soft in ("hard", False), ("soft", True):
        rule: Json = {"by": "region", "soft": soft}
        residents, web = [{"service": "resident", **rule}], [{"service": "web", **rule}]
        made += [
            Workload(f"spread, {form}", f"spread-{form}", {"spread": [rule]}, {}, is_even),
            Workload(f"affinity, {form}", f"affinity-{form}", {"near": residents}, {}, is_with_residents),
            Workload(f"anti-affinity, {form}", f"anti-{form}", {"avoid": residents}, {}, is_apart_from_residents),
            Workload(f"residents' anti-affinity, {form}", f"existing-anti-{form}", {}, {"avoid": web},
                     is_apart_from_residents),
        ]
    return made


def running(cluster: Cluster, count: int, *only: str) -> list[Json]:
    tasks = [task for task in cluster.json("task", "ls", *only) if task["state"] == "running"]
    if len(tasks) != count:
        raise RuntimeError(f"ctl returned with {len(tasks)} of {count} tasks running")
    return tasks


def await_s(cluster: Cluster, replicas: dict[str, int]) -> float:
    """This changes nothing, so it returns as soon as all run. A deploy would watch them for another 200 ms."""
    scales = [f"s_{name}={count}" for name, count in replicas.items()]
    return seconds(lambda: ctl_patiently(cluster, "service", "scale", *scales))


def batch_rate(cluster: Cluster, nodes: int, workload: Workload) -> float:
    count = TASKS_A_NODE * nodes
    resident = service(nodes // 5, {"nodeSelector": {"half": "low"}, **workload.resident})
    deploy_s(cluster, {"resident": resident, "web": service(0, workload.web)})
    taken_s = deploy_s(cluster, {"resident": resident, "web": service(count, workload.web)}, "--detach")
    taken_s += await_s(cluster, {"web": count})
    if not workload.is_right(running(cluster, count, "--service", "s_web")):
        raise RuntimeError(f"the tasks of \"{workload.name}\" are not where their rules want them")
    ctl_patiently(cluster, "stack", "rm", "s")
    return count / taken_s


def unbatched_rate(cluster: Cluster, count: int) -> float:
    services = {f"a{number}": {**service(1, {"avoid": [f"a{number ^ 1}"]}), "labels": {"app": f"a{number}"}}
                for number in range(count)}
    taken_s = deploy_s(cluster, services, "--detach") + await_s(cluster, {name: 1 for name in services})
    homes = {task["service"]: task["node"] for task in running(cluster, count)}
    if any(homes[f"s_a{number}"] == homes[f"s_a{number ^ 1}"] for number in range(count)):
        raise RuntimeError("two services that avoid each other share a node")
    ctl_patiently(cluster, "stack", "rm", "s")
    return count / taken_s


def measure_paddock(nodes: int) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = defaultdict(list)
    with simulated_cluster(nodes) as cluster:
        for _ in range(RUNS):
            for workload in *workloads(), ALIGNED:
                rates[workload.name].append(batch_rate(cluster, nodes, workload))
            rates[UNBATCHED].append(unbatched_rate(cluster, nodes))
    return rates


def measure_kube(nodes: int) -> dict[str, float]:
    if reason := kube.why_unavailable():
        print(f"Skipped kube-scheduler: {reason}.\n")
        return {}
    with kube.cluster(nodes) as peer:
        return {workload.kube_case: peer.rate(workload.kube_case) for workload in workloads()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--chart", type=Path, default=Path("build/placement.svg"))
    options = parser.parse_args()
    ours, theirs = measure_paddock(options.nodes), measure_kube(options.nodes)
    medians = {name: statistics.median(rates) for name, rates in ours.items()}

    def print_row(name: str, peer: Optional[float], ratio: str) -> None:
        print(f"| {name} | {medians[name]:,.0f} | {min(ours[name]):,.0f}-{max(ours[name]):,.0f} | "
              f"{f'{peer:.0f}' if peer else ''} | {ratio} |")

    print(f"| Tasks a second, on {options.nodes:,} nodes | Paddock | Range | kube-scheduler | Ratio |")
    print("|---|---|---|---|---|")
    rows = [(workload.name, theirs.get(workload.kube_case)) for workload in workloads()]
    rows.append((UNBATCHED, theirs.get("anti-hard")))
    for name, peer in rows:
        print_row(name, peer, f"{medians[name] / peer:.0f}" if peer else "")
    print_row(ALIGNED.name, None, f"{medians[ALIGNED.name] / medians[PLAIN.name]:.2f} of plain")
    chart.draw(options.chart, f"Placement on {options.nodes:,} simulated nodes",
               [(name, medians[name], peer) for name, peer in rows])
    print(f"\nThe chart is {options.chart}.")


if __name__ == "__main__":
    main()
