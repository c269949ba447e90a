"""How late a task that wakes each millisecond is, beside busy tasks and busy host processes."""

import argparse
import json
import os
import signal
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Union

from tools.bench import chart
from tools.bench.comparison import Figures, cell, print_table
from tools.bench.launch import arguments_of
from tools.bench.peers.lone import RESERVED_CPUS, WAKER, LoneNomad, LoneSwarm
from tools.rig.cgroups import HostCgroup
from tools.rig.cluster import Cluster, proc_field, wait_for

LonePeer = Union[type[LoneSwarm], type[LoneNomad]]
PEERS: dict[str, LonePeer] = {"swarm": LoneSwarm, "nomad": LoneNomad}
BUSY = 2 * len(os.sched_getaffinity(0))  # tasks, and as many host processes
IDLE, QUIET = "The idle machine", "Quiet"
RESERVATION = ("--reserve-cpu", str(RESERVED_CPUS))
UNTUNED = {"Plain": (), f"{RESERVED_CPUS} CPUs reserved": RESERVATION, "Exclusive": ("--exclusive-cpus", "1")}
COLUMNS = {"delay": "Run delay, % of the time", "p50": "Median wake-up, µs", "p99": "99%", "p999": "99.9%",
           "most": "Worst"}
REPORT_FD = 9


def tag(name: str) -> str:
    return f"{name}-{os.getpid()}"


def await_wakers(name: str, count: int) -> list[int]:
    def look() -> list[int]:
        pids = [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]
        found = [pid for pid in pids if tag(name).encode() in arguments_of(pid)[2:3]]
        return found if len(found) == count else []

    return wait_for(look, f"{count} of {name}", every_s=0.25)


def cpu_time_ns(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


class Bench:
    def __init__(self, host: HostCgroup, runs: int, seconds: float) -> None:
        self.host, self.runs, self.seconds = host, runs, seconds
        self.wake = ["wake", tag("wake"), str(round(1000 * seconds))]
        self.busy: list[int] = []
        self.results: dict[str, Figures] = {}
        self.cpus: dict[str, str] = {}
        self.of_reservation: list[float] = []

    def start_load(self) -> None:
        """Call it once the busy tasks have been asked for. The host's processes come last, as they slow all down."""
        self.busy = await_wakers("busy", BUSY)
        self.busy += [self.host.start(str(WAKER), "spin", tag("host")) for _ in range(BUSY)]

    def measure(self, case: str) -> None:
        [pid] = await_wakers("wake", 1)
        report = Path(f"/proc/{pid}/fd/{REPORT_FD}")
        wait_for(report.exists, "the task to be ready")
        time.sleep(self.seconds / 4)  # for the orchestrator to finish its work on the task
        before = list(map(cpu_time_ns, self.busy))
        for run in range(1, self.runs + 1):
            os.kill(pid, signal.SIGUSR1)
            time.sleep(self.seconds)
            wait_for(lambda: report.read_text().count("\n") == run, "the task's report", every_s=0.1)
        if not all(cpu_time_ns(busy) > earlier for busy, earlier in zip(self.busy, before)):
            raise RuntimeError(f"{case}: a busy process did not run")
        runs = list(map(json.loads, report.read_text().splitlines()))
        self.results[case] = {key: [run[key] for run in runs] for key in COLUMNS}
        self.cpus[case] = proc_field(pid, "Cpus_allowed_list")

    def measure_share(self) -> None:
        [pid] = await_wakers("share", 1)
        time.sleep(self.seconds / 4)
        for _ in range(self.runs):
            used_ns, began_ns = cpu_time_ns(pid), time.monotonic_ns()
            time.sleep(self.seconds)
            used = (cpu_time_ns(pid) - used_ns) / (time.monotonic_ns() - began_ns)
            self.of_reservation.append(100 * used / RESERVED_CPUS)

    def measure_paddock(self, cluster: Cluster) -> None:
        def create(name: str, flags: tuple[str, ...], arguments: list[str]) -> None:
            cluster.ctl("service", "create", "--name", name, *flags, "--process", "--", WAKER, *arguments)

        def measure(case: str, flags: tuple[str, ...]) -> None:
            create("wake", flags, self.wake)
            self.measure(case)
            cluster.ctl("service", "rm", "wake")

        (self.host.directory / "cgroup.procs").write_text(str(cluster.add_manager().pid))
        agent = cluster.add_agent()
        print(f"{BUSY} busy tasks and {BUSY} busy host processes on {BUSY // 2} CPUs; Paddock enforces by "
              f"{cluster.json('node', 'ls')[0]['enforcement']}.", flush=True)
        measure(IDLE, ())
        create("busy", ("--replicas", str(BUSY)), ["spin", tag("busy")])
        self.start_load()
        create("share", RESERVATION, ["spin", tag("share")])
        self.measure_share()
        cluster.ctl("service", "rm", "share")
        for case, flags in UNTUNED.items():
            measure(case, flags)
        agent.arguments.append(self.host.flag)
        cluster.restart(agent)
        measure(QUIET, ("--exclusive-cpus", "1", "--quiet-cpus"))
        self.host.empty()

    def measure_peer(self, kind: LonePeer) -> None:
        with kind.cluster() as peer:
            print(f"{peer.name} is version {peer.version()}.", flush=True)
            peer.run("wake", 1, self.wake, is_promised=True)
            await_wakers("wake", 1)
            peer.run("busy", BUSY, ["spin", tag("busy")], is_promised=False)
            self.start_load()
            self.measure(f"{peer.name}, {peer.promise}")
            self.host.empty()


def is_peers(case: str) -> bool:
    return case not in (IDLE, QUIET, *UNTUNED)


def print_results(bench: Bench) -> None:
    print_table(["Median (range)", "CPUs", *COLUMNS.values()],
                [[case, bench.cpus[case], *(cell(figures[key]) for key in COLUMNS)]
                 for case, figures in bench.results.items()])
    print(f"\nA busy task that reserves {RESERVED_CPUS} CPUs gets {cell(bench.of_reservation)}% of that.")


def draw_chart(bench: Bench, path: Path) -> None:
    p99 = {case: median(figures["p99"]) for case, figures in bench.results.items()}
    chart.draw(path, "How late a task wakes on a busy machine (99th percentile; less is better)",
               [(case, None, late) if is_peers(case) else (case, late, None) for case, late in p99.items()],
               peer="Peers", unit="microseconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each case")
    parser.add_argument("--seconds", type=float, default=4, help="the length of a run")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS),
                        help="the peers to measure; with no names, Paddock alone")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the 99th percentiles, as SVG")
    options = parser.parse_args()
    if options.runs < 1 or not 0.1 <= options.seconds <= 60 / options.runs:
        parser.error("expected at least one run of at least 0.1 s, and at most 60 s for a case")
    if not WAKER.exists():
        parser.error(f"there is no {WAKER}; `make bench` builds it")
    if os.geteuid() != 0 or BUSY < 4:
        print("Skipped the wake-up latency, which needs root and two CPUs.")
        return
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))  # so that all is removed
    with closing(HostCgroup()) as host:
        bench = Bench(host, options.runs, options.seconds)
        with closing(Cluster()) as cluster:
            bench.measure_paddock(cluster)
        try:
            for peer in (PEERS[name] for name in options.peers):
                if reason := peer.why_unavailable():
                    print(f"Skipped {peer.name}: {reason}.")
                else:
                    bench.measure_peer(peer)
        finally:
            print_results(bench)
    if options.chart:
        draw_chart(bench, options.chart)


if __name__ == "__main__":
    main()
