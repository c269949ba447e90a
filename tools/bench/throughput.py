"""Placement from end to end on simulated nodes, beside kube-scheduler's. Run it with nothing else running."""

import argparse
import statistics
from collections import Counter
from typing import Callable, NamedTuple

from tools.bench.regions import DEVICE, REGIONS, Json, ctl_patiently, deploy_s, region_of, service, simulated_cluster
from tools.rig.cluster import Cluster

TASKS_A_NODE = 4
RUNS = 3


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
        rule = {"by": "region", "soft": soft}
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


def batch_rate(cluster: Cluster, nodes: int, workload: Workload) -> float:
    count = TASKS_A_NODE * nodes
    resident = service(nodes // 5, {"nodeSelector": {"half": "low"}, **workload.resident})
    deploy_s(cluster, {"resident": resident, "web": service(0, workload.web)})
    taken_s = deploy_s(cluster, {"resident": resident, "web": service(count, workload.web)})
    if not workload.is_right(running(cluster, count, "--service", "s_web")):
        raise RuntimeError(f"the tasks of \"{workload.name}\" are not where their rules want them")
    ctl_patiently(cluster, "stack", "rm", "s")
    return count / taken_s


def unbatched_rate(cluster: Cluster, count: int) -> float:
    taken_s = deploy_s(cluster, {f"a{number}": {**service(1, {"avoid": [f"a{number ^ 1}"]}),
                                                "labels": {"app": f"a{number}"}} for number in range(count)})
    homes = {task["service"]: task["node"] for task in running(cluster, count)}
    if any(homes[f"s_a{number}"] == homes[f"s_a{number ^ 1}"] for number in range(count)):
        raise RuntimeError("two services that avoid each other share a node")
    ctl_patiently(cluster, "stack", "rm", "s")
    return count / taken_s


def main() -> None:
    pass
