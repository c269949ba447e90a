"""The placement benchmarks for the last release and for this build, alternately. Run it with nothing else running."""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import median

from tools.bench.comparison import cell, print_table
from tools.bench.figures import cpu_s, kib
from tools.bench.regions import deploy_s, service, simulated_cluster
from tools.bench.throughput import ALIGNED, UNBATCHED, batch_rate, unbatched_rate, workloads
from tools.rig import releases
from tools.rig.cluster import BIN

SERVICES = 100  # of one task on every node
LEAST_NODES = 50  # so that the residents reach each of their regions
CPU = "CPU seconds of the managers, for all of the above"
MEMORY = "Anonymous memory of the largest manager at the end, MiB"


def measure(programs: Path, nodes: int) -> dict[str, float]:
    """One run of each workload of throughput.py on a new cluster, and then a fill as in scale.py. Most are rates."""
    with simulated_cluster(nodes, programs) as cluster:
        pids = [manager.pid for manager in cluster.managers]
        idle_s = sum(map(cpu_s, pids))
        figures = {workload.name: batch_rate(cluster, nodes, workload) for workload in (*workloads(), ALIGNED)}
        figures[UNBATCHED] = unbatched_rate(cluster, nodes)
        fill_s = deploy_s(cluster, {f"a{number}": service(nodes, {}) for number in range(SERVICES)})
        figures[f"{SERVICES} tasks on every node"] = SERVICES * nodes / fill_s
        figures[CPU] = sum(map(cpu_s, pids)) - idle_s
        figures[MEMORY] = max(kib(pid, "RssAnon") for pid in pids) / 1024
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if options.nodes < LEAST_NODES or options.runs < 1:
        parser.error(f"expected at least {LEAST_NODES} nodes and one run")
    try:
        released = releases.build_released()
    except releases.Unavailable as reason:
        print(f"Skipped the comparison with the last release: {reason}.")
        return
    runs: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(options.runs):
        # The order alternates, so that a machine that slows down over time favours neither build.
        for programs in (released, BIN) if number % 2 == 0 else (BIN, released):
            for name, figure in measure(programs, options.nodes).items():
                runs[name][programs].append(figure)

    def row(name: str) -> list[str]:
        before, now = runs[name][released], runs[name][BIN]
        better = median(before) / median(now) if name in (CPU, MEMORY) else median(now) / median(before)
        return [name, cell(before), cell(now), f"{better:.2f}"]

    print_table([f"Tasks a second on {options.nodes:,} nodes: median (range)", releases.RELEASE, "This build",
                 "Times better"], [row(name) for name in runs])


if __name__ == "__main__":
    main()
