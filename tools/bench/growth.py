"""Whether ten times the input costs about ten times the CPU time and memory, of the managers and ctl together."""

import json
import os
import subprocess
from typing import Callable

from tools.bench.figures import cpu_s, kib
from tools.bench.regions import Json, simulated_cluster

from tools.rig.cluster import BIN, Cluster, wait_for

NODES = 200


class Meter:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ctl_s = 0.0
        self.ctl_kib = self.idle_ctl_kib = self.ctl("service", "ls")
        self.before = self.managers_cost()
        self.ctl_s = 0.0

    def managers_cost(self) -> tuple[float, int]:
        pids = [manager.pid for manager in self.cluster.managers]
        return sum(map(cpu_s, pids)), max(kib(pid, "VmHWM") for pid in pids)

    def ctl(self, *arguments: str) -> int:
        """Returns its peak memory in KiB."""
        peak = self.cluster.root / "peak"
        command = ["time", "-f", "%M", "-o", str(peak), str(BIN / "ctl"), "--socket", str(self.cluster.socket())]
        before = os.times()
        subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
        self.ctl_s += after.children_user + after.children_system - before.children_user - before.children_system
        return int(peak.read_text())

    def run(self, *arguments: str) -> None:
        self.ctl_kib = max(self.ctl_kib, self.ctl(*arguments))

    def write(self, services: Json) -> str:
        path = self.cluster.root / "stack.json"
        path.write_text(json.dumps({"services": services}))
        return str(path)

    def cost(self) -> tuple[float, float]:
        """Seconds and MiB."""
        spent_s, peak_kib = self.managers_cost()
        return (spent_s - self.before[0] + self.ctl_s,
                (peak_kib - self.before[1] + self.ctl_kib - self.idle_ctl_kib) / 1024)


def process(replicas: int = 1, labels: int = 0, **rules: object) -> Json:
    return {"runtime": "process", "command": ["true"], "deploy": {"replicas": replicas}, "x-paddock": rules,
            "labels": {f"key{number}": "value" for number in range(labels)}}


def many_services(meter: Meter, count: int) -> None:
    meter.run("stack", "deploy", "-c",
              meter.write({f"a{number}": process(avoid=[f"a{number ^ 1}"]) for number in range(count)}), "s")
    meter.run("service", "ls")
    meter.run("stack", "rm", "s")


def waiting_services(meter: Meter, count: int) -> None:
    meter.run("stack", "deploy", "--detach", "-c",
              meter.write({f"a{number}": process(nodeSelector={"half": f"{number}"}) for number in range(count)}), "s")
    wait_for(lambda: sum(bool(task["message"]) for task in meter.cluster.json("task", "ls")) == count, every_s=0.3)
    meter.run("stack", "rm", "s")


def many_tasks(meter: Meter, count: int) -> None:
    meter.run("stack", "deploy", "-c", meter.write({"a": process(count, spread=["region"])}), "s")
    meter.run("task", "ls")
    meter.run("service", "scale", f"s_a={count // 2}")
    meter.run("stack", "rm", "s")


def many_labels(meter: Meter, count: int) -> None:
    selector = {"matchLabels": {f"key{number}": "value" for number in range(count)}}
    spread = [{"maxSkew": 1, "topologyKey": "region", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]
    meter.run("stack", "deploy", "-c", meter.write(
        {f"a{number}": process(10, count, topologySpreadConstraints=spread) for number in range(20)}), "s")


def long_file(meter: Meter, count: int) -> None:
    variables = {f"VARIABLE_{number}": "${UNSET:-value}" for number in range(20)}
    meter.run("stack", "config", "-c",
              meter.write({f"a{number}": {**process(), "environment": variables} for number in range(count)}))


def measure(work: Callable[[Meter, int], None], count: int) -> tuple[float, float]:
    with simulated_cluster(NODES) as cluster:
        meter = Meter(cluster)
        work(meter, count)
        return meter.cost()


def main() -> None:
    print(f"| On {NODES} nodes | From | CPU seconds | Growth | MiB | Growth |\n|---|---|---|---|---|---|")
    for name, work, count in (("Services with a rule: deployed, listed, removed", many_services, 500),
                              ("Services that fit nowhere", waiting_services, 500),
                              ("Tasks of one service: deployed, listed, halved, removed", many_tasks, 10000),
                              ("Labels on each of 20 services, and in their selectors", many_labels, 400),
                              ("Services in a file, for `stack config`", long_file, 500)):
        (small_s, small_mib), (large_s, large_mib) = measure(work, count), measure(work, 10 * count)
        print(f"| {name} | {count:,} | {small_s:.2f}, {large_s:.2f} | {large_s / small_s:.1f} | "
              f"{small_mib:.1f}, {large_mib:.1f} | {large_mib / small_mib:.1f} |", flush=True)


if __name__ == "__main__":
    main()
