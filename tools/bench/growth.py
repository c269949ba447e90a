"""Whether ten times the input costs about ten times the CPU time and memory, of the managers and ctl together."""

import argparse
import json
import os
import subprocess
from functools import partial
from typing import Callable

from tools.bench.figures import cpu_s, kib
from tools.bench.regions import Json, simulated_cluster
from tools.rig.cluster import BIN, Cluster, wait_for

NODES = 200


class Meter:
    """Runs ctl, and adds up what that has cost since the cluster was idle."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ctl_s = 0.0
        self.stopped_managers = (0.0, 0)
        self.ctl_kib = self.idle_ctl_kib = self.ctl("service", "ls")
        self.before = self.managers_cost()
        self.ctl_s = 0.0

    def managers_cost(self) -> tuple[float, int]:
        pids = [manager.pid for manager in self.cluster.managers]
        stopped_s, stopped_kib = self.stopped_managers
        return stopped_s + sum(map(cpu_s, pids)), max(stopped_kib, *(kib(pid, "VmHWM") for pid in pids))

    def restart_follower(self) -> None:
        """Restarts a follower, so that the cost of loading its snapshot and replaying its log counts too."""
        follower = self.cluster.followers()[-1]
        self.stopped_managers = self.stopped_managers[0] + cpu_s(follower.pid), self.managers_cost()[1]
        self.cluster.restart(follower)

    def ctl(self, *arguments: str) -> int:
        """Runs ctl, and returns its peak memory in KiB."""
        peak = self.cluster.root / "peak"
        command = ["time", "-f", "%M", "-o", str(peak), str(BIN / "ctl"), "--socket", str(self.cluster.socket())]
        before = os.times()
        subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL)
        after = os.times()
        self.ctl_s += after.children_user + after.children_system - before.children_user - before.children_system
        return int(peak.read_text())

    def run(self, *arguments: str) -> None:
        self.ctl_kib = max(self.ctl_kib, self.ctl(*arguments))

    def write(self, services: Json, **sections: Json) -> str:
        path = self.cluster.root / "stack.json"
        path.write_text(json.dumps({"services": services, **sections}))
        return str(path)

    def cost(self) -> tuple[float, float]:
        """The CPU seconds spent, and the growth of the peak memory in MiB."""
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


def container(replicas: int, **keys: object) -> Json:
    return {"image": "box", "deploy": {"replicas": replicas}, **keys}


def objects_in_a_stack(noun: str, meter: Meter, count: int) -> None:
    """Deploys so many secrets, configs or networks, and a service for every ten of them."""
    names, section = [f"o{number}" for number in range(count)], f"{noun}s"
    content = meter.cluster.root / "content"
    content.write_text("content")
    services = {f"a{first}": container(1, **{section: names[first:first + 10]}) for first in range(0, count, 10)}
    declared: Json = {name: {} if noun == "network" else {"file": str(content)} for name in names}
    meter.run("stack", "deploy", "-c", meter.write(services, **{section: declared}), "s")
    meter.run(noun, "ls")
    meter.restart_follower()
    meter.run("stack", "rm", "s")


def objects_one_by_one(noun: str, meter: Meter, count: int) -> None:
    content = meter.cluster.root / "content"
    content.write_text("content")
    for number in range(count):
        arguments: dict[str, list[str]] = {"network": [], "volume": ["--node", f"n{number % NODES}"]}
        meter.run(noun, "create", f"o{number}", *arguments.get(noun, [str(content)]))
    meter.run(noun, "ls")
    meter.restart_follower()


def tasks_with_volumes(meter: Meter, count: int) -> None:
    service = container(count, volumes=["data:/data"], network_mode="host")
    meter.run("stack", "deploy", "-c",
              meter.write({"a": service}, volumes={"data": {"name": "data-{{.Task.Slot}}"}}), "s")
    meter.run("volume", "ls")
    meter.restart_follower()
    meter.run("stack", "rm", "s")


def volumes_beside_services(meter: Meter, count: int) -> None:
    meter.run("stack", "deploy", "-c", meter.write({f"a{number}": process() for number in range(count)}), "s")
    for number in range(count // 20):
        meter.run("volume", "create", "--node", f"n{number % NODES}", f"v{number}")


WORKLOADS: list[tuple[str, Callable[[Meter, int], None], int]] = [
    ("Services with a rule: deployed, listed, removed", many_services, 500),
    ("Services that fit nowhere", waiting_services, 500),
    ("Tasks of one service: deployed, listed, halved, removed", many_tasks, 10000),
    ("Labels on each of 20 services, and in their selectors", many_labels, 400),
    ("Services in a file, for `stack config`", long_file, 500),
    # The pool of subnets has room for 2,048 networks.
    *((f"{noun.title()}s in a stack: deployed, listed, a manager restarted, removed", partial(objects_in_a_stack, noun),
       count) for noun, count in (("secret", 1000), ("config", 1000), ("network", 200))),
    *((f"{noun.title()}s: created one by one, listed, a manager restarted", partial(objects_one_by_one, noun), count)
      for noun, count in (("secret", 300), ("config", 300), ("network", 200), ("volume", 300))),
    ("Tasks with a volume each: deployed, listed, a manager restarted, removed", tasks_with_volumes, 1000),
    ("Services, and a `volume create` for every 20", volumes_beside_services, 600),
]


def ratio(large: float, small: float) -> str:
    """A small run may fit in memory that the idle cluster had touched already."""
    return f"{large / small:.1f}" if small > 0 else ""


def measure(work: Callable[[Meter, int], None], count: int) -> tuple[float, float]:
    with simulated_cluster(NODES) as cluster:
        meter = Meter(cluster)
        work(meter, count)
        return meter.cost()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the rows whose title has this text")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this")
    options = parser.parse_args()
    chosen = [(name, work, max(1, round(count * options.scale))) for name, work, count in WORKLOADS
              if options.only.lower() in name.lower()]
    if not chosen:
        parser.error(f"no row's title has \"{options.only}\"")
    print(f"| On {NODES} nodes | From | CPU seconds | Growth | MiB | Growth |\n|---|---|---|---|---|---|")
    for name, work, count in chosen:
        (small_s, small_mib), (large_s, large_mib) = measure(work, count), measure(work, 10 * count)
        print(f"| {name} | {count:,} | {small_s:.2f}, {large_s:.2f} | {ratio(large_s, small_s)} | "
              f"{small_mib:.1f}, {large_mib:.1f} | {ratio(large_mib, small_mib)} |", flush=True)


if __name__ == "__main__":
    main()
