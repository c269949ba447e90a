"""Commit latency while a large snapshot is written and sent: python3 -m tools.bench.large_state [MIB]"""

import itertools
import statistics
import sys
import threading
import time
from collections import defaultdict
from contextlib import closing

from tools.bench.figures import kib, seconds
from tools.rig.ballast import MIB, deploy_ballast, draft_size, snapshot_size, stored_size, write_ballast
from tools.rig.cluster import Cluster, wait_for

# The state is made of many small strings, like one of many tasks. A few large ones would only measure memcpy.
SERVICES, VARIABLES, VALUE_SIZE = 25, 400, 40
STACK_SIZE = SERVICES * VARIABLES * (VALUE_SIZE + 10)


class Prober(threading.Thread):
    """Makes one small write after another, and groups their times by what the store was doing."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(daemon=True)
        self.cluster, self.leader, self.going = cluster, cluster.leader(), True
        self.is_joining = False
        self.latencies_ms: dict[str, list[float]] = defaultdict(list)
        self.most_disk = 0

    def doing(self) -> str:
        if self.is_joining:
            return "a manager fetches it"
        return "snapshots are written" if any(map(draft_size, self.cluster.managers)) else ""

    def run(self) -> None:
        while self.going:
            before = self.doing()
            taken = seconds(lambda: self.cluster.ctl("service", "scale", "--detach", "probe=0", via=self.leader))
            self.latencies_ms[before or self.doing() or "neither"].append(1000 * taken)
            self.most_disk = max(self.most_disk, sum(stored_size(self.leader)))
            time.sleep(0.01)


def write_until_compacted(cluster: Cluster, size: int) -> None:
    """Writes until every manager has written a new snapshot of the whole state."""
    leader, stack = cluster.leader(), write_ballast(cluster, SERVICES, VARIABLES, VALUE_SIZE)
    since = cluster.json("cluster", "status")["index"]
    for number in itertools.count():
        deploy_ballast(cluster, stack, "b0", via=leader)
        if number % 10 == 0 and all(cluster.json("--stale", "cluster", "status", via=manager)["snapshot_index"] > since
                                    and snapshot_size(manager) >= size for manager in cluster.managers):
            return


def main() -> None:
    size = int(sys.argv[1] if len(sys.argv) > 1 else 200) * MIB
    with closing(Cluster()) as cluster:
        cluster.grow(managers=3, agents=0)
        cluster.ctl("service", "create", "--name", "probe", "--replicas", 0, "--process", "--", "true")
        term = cluster.json("cluster", "status")["term"]
        stack = write_ballast(cluster, SERVICES, VARIABLES, VALUE_SIZE)
        for number in range(size // STACK_SIZE + 1):
            deploy_ballast(cluster, stack, f"b{number}")

        prober = Prober(cluster)
        prober.start()
        for _ in range(2):
            write_until_compacted(cluster, size)
        prober.is_joining = True
        joining_s = seconds(cluster.add_manager)
        prober.going = False
        prober.join()
        elections = cluster.json("cluster", "status")["term"] - term

        joiner = cluster.managers[-1]
        joiner.stop()
        joiner.start()
        restart_s = seconds(lambda: wait_for(lambda: cluster.try_ctl("node", "ls", via=joiner).returncode == 0))
        print(f"A snapshot of {snapshot_size(joiner) / MIB:.0f} MiB; {elections} elections")
        print(f"{'One write by ctl, in ms, while':<32}{'writes':>8}{'median':>8}{'p99':>8}{'longest':>8}")
        for doing, values in sorted(prober.latencies_ms.items()):
            p99 = statistics.quantiles(values, n=100, method="inclusive")[-1]
            print(f"{doing:<32}{len(values):>8}{statistics.median(values):>8.0f}{p99:>8.0f}{max(values):>8.0f}")
        print(f"A new manager votes after {joining_s:.1f} s, and answers {restart_s:.1f} s after a restart")
        print(f"The leader's peak: {kib(prober.leader.pid, 'VmHWM') / 1024:.0f} MiB resident, "
              f"{prober.most_disk / MIB:.0f} MiB on disk")


if __name__ == "__main__":
    main()
