"""Placement from end to end, on three managers and a fleet of simulated nodes. Run it with nothing else running."""

import argparse
import json
import subprocess
from collections import Counter
from contextlib import closing
from typing import Any, Callable, NamedTuple

from tools.bench.figures import kib, seconds
from tools.rig.cluster import BIN, Cluster, Daemon, wait_for

REGIONS = 10
Json = dict[str, Any]


class Workload(NamedTuple):
    name: str
    web: Json
    resident: Json
    is_right: Callable[[list[int]], bool]  # given the tasks in each region; the residents are in the first half


def workloads() -> list[Workload]:
    made = [Workload("plain", {}, {}, all)]
    for form, soft in ("hard", False), ("soft", True):
        rule = {"by": "region", "soft": soft}
        made += [
            Workload(f"spread, {form}", {"spread": [rule]}, {}, lambda counts: max(counts) - min(counts) <= 1),
            Workload(f"affinity, {form}", {"near": [{"service": "resident", **rule}]}, {},
                     lambda counts: not any(counts[REGIONS // 2:])),
            Workload(f"anti-affinity, {form}", {"avoid": [{"service": "resident", **rule}]}, {},
                     lambda counts: not any(counts[:REGIONS // 2])),
            Workload(f"residents' anti-affinity, {form}", {}, {"avoid": [{"service": "web", **rule}]},
                     lambda counts: not any(counts[:REGIONS // 2])),
        ]
    return made


def start_fleet(cluster: Cluster, nodes: int) -> None:
    path = cluster.root / "nodes.jsonl"
    with path.open("w") as file:
        for number in range(nodes):
            labels = {"region": str(number % REGIONS), "half": "low" if number % REGIONS < REGIONS // 2 else "high"}
            print(json.dumps({"name": f"n{number}", "labels": labels, "cpu_milli": 32000, "memory_mib": 131072}),
                  file=file)
    joining = ["--join", cluster.managers[0].address, "--token", cluster.token("worker"), "--nodes", str(path)]
    fleet = Daemon(cluster, "fleet", "fleet", joining)
    cluster.agents.append(fleet)
    fleet.process = fleet.spawn(*joining)
    for joined in range(0, nodes + 1, 250):  # in steps, each of which is waited for only so long
        wait_for(lambda: len(cluster.json("node", "ls")) >= joined, "the fleet", every_s=1)
    wait_for(lambda: "ready:" in fleet.log(), "the fleet")


def service(replicas: int, rules: Json) -> Json:
    return {"runtime": "process", "command": ["true"], "x-paddock": rules,
            "deploy": {"replicas": replicas, "resources": {"reservations": {"cpus": "0.1", "memory": "128M"}}}}


def ctl_patiently(cluster: Cluster, *arguments: str) -> None:
    subprocess.run([BIN / "ctl", "--socket", cluster.socket(), "--timeout", "10m", *arguments], check=True,
                   stdout=subprocess.DEVNULL)


def deploy_s(cluster: Cluster, services: Json) -> float:
    path = cluster.root / "stack.json"
    path.write_text(json.dumps({"services": services}))
    return seconds(lambda: ctl_patiently(cluster, "stack", "deploy", "-c", str(path), "s"))


def report(name: str, tasks: int, taken_s: float) -> None:
    print(f"| {name} | {tasks:,} | {taken_s:.2f} | {tasks / taken_s:,.0f} |", flush=True)


def run_workload(cluster: Cluster, workload: Workload, nodes: int) -> None:
    tasks = 4 * nodes
    resident = service(nodes // 5, {"nodeSelector": {"half": "low"}, **workload.resident})
    deploy_s(cluster, {"resident": resident, "web": service(0, workload.web)})
    taken_s = deploy_s(cluster, {"resident": resident, "web": service(tasks, workload.web)})
    placed = Counter(int(task["node"][1:]) % REGIONS for task in cluster.json("service", "ps", "s_web")
                     if task["state"] == "running")
    counts = [placed[region] for region in range(REGIONS)]
    if sum(counts) != tasks or not workload.is_right(counts):
        raise RuntimeError(f"{workload.name} placed {counts} in the regions")
    report(workload.name, tasks, taken_s)
    ctl_patiently(cluster, "stack", "rm", "s")


def run_unbatched(cluster: Cluster, count: int) -> None:
    services = {f"a{number}": service(1, {"avoid": [f"a{number ^ 1}"]}) for number in range(count)}
    taken_s = deploy_s(cluster, services)
    homes = {task["service"]: task["node"] for task in cluster.json("task", "ls") if task["state"] == "running"}
    if any(homes[f"s_a{number}"] == homes[f"s_a{number ^ 1}"] for number in range(count)):
        raise RuntimeError("two services that avoid each other share a node")
    report("a service each, with anti-affinity", count, taken_s)
    ctl_patiently(cluster, "stack", "rm", "s")


def run_crowd(cluster: Cluster, nodes: int) -> None:
    term = cluster.json("cluster", "status")["term"]
    report("plain, in 100 services", 100 * nodes,
           deploy_s(cluster, {f"a{number}": service(nodes, {}) for number in range(100)}))
    listing_ms = 1000 * seconds(lambda: cluster.ctl("service", "ls"))
    memory_mib = max(kib(manager.pid, "RssAnon") for manager in cluster.managers) / 1024
    elections = cluster.json("cluster", "status")["term"] - term
    print(f"\nAfter the last: {memory_mib:.0f} MiB of anonymous memory in the largest manager, {elections} elections, "
          f"and `service ls` in {listing_ms:.0f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000, help="a multiple of 250")
    nodes = parser.parse_args().nodes
    with closing(Cluster()) as cluster:
        cluster.grow(managers=3, agents=0)
        start_fleet(cluster, nodes)
        print(f"| On {nodes:,} nodes | Tasks | Seconds | Tasks a second |\n|---|---|---|---|")
        for workload in workloads():
            run_workload(cluster, workload, nodes)
        run_unbatched(cluster, nodes)
        run_crowd(cluster, nodes)


if __name__ == "__main__":
    main()
