"""Gangs from end to end on simulated nodes, beside plain tasks. Run it with nothing else running."""

import argparse
import statistics
from collections import Counter, defaultdict

from tools.bench.figures import seconds
from tools.bench.regions import DEVICE, Json, ctl_patiently, deploy_s, rack_of, service, simulated_cluster
from tools.bench.scale import term
from tools.bench.throughput import PLAIN, running
from tools.rig.cluster import Cluster

IN_A_RACK: Json = {"devices": {DEVICE: 1}, "gang": {"within": "rack"}}


def start(cluster: Cluster, services: int, size: int, rules: Json) -> tuple[float, list[Json]]:
    """Returns how long the services took to run, and their tasks. It then removes them."""
    names = [f"g{number}" for number in range(services)]
    deploy_s(cluster, dict.fromkeys(names, service(0, rules)))
    taken_s = seconds(lambda: ctl_patiently(cluster, "service", "scale", *(f"s_{name}={size}" for name in names)))
    tasks = running(cluster, services * size)
    ctl_patiently(cluster, "stack", "rm", "s")
    if max(Counter((task["node"], device) for task in tasks for device in task["devices"]).values(), default=1) > 1:
        raise RuntimeError("two tasks hold one device")
    return taken_s, tasks


def check_racks(tasks: list[Json]) -> None:
    racks = defaultdict(set)
    for task in tasks:
        racks[task["service"]].add(rack_of(task["node"]))
    if any(len(used) > 1 for used in racks.values()) or not all(task["devices"] for task in tasks):
        raise RuntimeError("a gang is in several racks, or lacks its devices")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--gangs", type=int, default=200)
    parser.add_argument("--size", type=int, default=100, help="of each of those gangs; a rack has room for 200")
    parser.add_argument("--large", type=int, default=10000, help="the size of the one large gang")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    count = options.gangs * options.size
    rates: dict[str, list[float]] = defaultdict(list)
    with simulated_cluster(options.nodes) as cluster:
        for _ in range(options.runs):
            rates["one plain service"].append(count / start(cluster, 1, count, PLAIN.web)[0])
            rates[f"{options.gangs} plain services"].append(
                count / start(cluster, options.gangs, options.size, PLAIN.web)[0])
            taken_s, tasks = start(cluster, options.gangs, options.size, IN_A_RACK)
            check_racks(tasks)
            rates[f"{options.gangs} gangs, with devices, each within a rack"].append(count / taken_s)
        first_term = term(cluster)
        large_s, _ = start(cluster, 1, options.large, {"devices": {DEVICE: 1}, "gang": True})
        elections = term(cluster) - first_term
    plain = statistics.median(rates["one plain service"])
    print(f"| {count:,} tasks on {options.nodes:,} nodes, as | Tasks a second | Range | Of plain |")
    print("|---|---|---|---|")
    for name, found in rates.items():
        print(f"| {name} | {statistics.median(found):,.0f} | {min(found):,.0f}-{max(found):,.0f} | "
              f"{statistics.median(found) / plain:.2f} |")
    print(f"\nOne gang of {options.large:,} tasks with devices ran after {large_s:.1f} s. "
          f"Elections: {elections}.")


if __name__ == "__main__":
    main()
