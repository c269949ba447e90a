"""The time from a command until 100 containers run: Paddock's on a network, and the bare OCI runtime's. It needs root.

Paddock has three managers and three agents, which have the image already. `ctl service create` names the image by its
tag, so the registry is asked for its digest, and puts the containers on a network that was made before.

The bare runtime is the program that the agents use. `xargs` runs one `run --detach` for each container, from bundles
that are written before the clock starts. Their config.json is a copy of one of Paddock's, so they have the same kinds
of namespaces and cgroups, and the same mounts, capabilities and seccomp profile. They share one unpacked copy of the
image, with no overlay, and each network namespace has only loopback. Nothing supervises them or keeps their output.
Several numbers of runtimes at once are tried first, and the quickest is used.

The two take turns. Each is timed until /proc shows every container's `sleep`.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from tools.bench import paddock
from tools.bench.comparison import Figures, cell, print_table
from tools.bench.launch import launched
from tools.bench.peers.host import inside, new_network
from tools.bench.product import WORKERS, Launcher
from tools.rig.cluster import Cluster, proc_field
from tools.rig.registry import Registry

SETTLE_S = 1  # the kernel takes the last run's namespaces apart in the background


class BareRuntime:
    """Starts containers like the running one whose bundle is `model`."""

    def __init__(self, model: Path, folder: Path) -> None:
        self.folder, self.at_once = folder, 1
        self.config = json.loads((model / "config.json").read_text())
        self.program = "runc" if any(model.glob("state/*/state.json")) else "crun"
        self.config["root"]["path"] = str(shutil.copytree(model / "image/0", folder / "rootfs", symlinks=True))
        for namespace in self.config["linux"]["namespaces"]:
            namespace.pop("path", None)
        self.cgroup = Path(self.config["linux"]["cgroupsPath"]).parent.parent

    def for_each(self, tag: int, at_once: int, *arguments: str) -> list[str]:
        """The runtime's output goes to a file, since the containers inherit it."""
        return ["sh", "-c", 'cd "$0" && ls | "$@" >../log 2>&1 || { cat ../log >&2; exit 1; }',
                str(self.folder / str(tag)), "xargs", f"-P{at_once}", "-I{}", self.program,
                f"--root={self.folder}/state", *arguments, "{}"]

    def start_command(self, tag: int, count: int) -> list[str]:
        self.config["process"]["args"] = ["sleep", str(tag)]
        for name in (f"bare-{tag}-{number}" for number in range(count)):
            self.config["linux"]["cgroupsPath"] = str(self.cgroup / name)
            bundle = self.folder / str(tag) / name
            bundle.mkdir(parents=True)
            (bundle / "config.json").write_text(json.dumps(self.config))
        return self.for_each(tag, self.at_once, "run", "--detach", "--bundle={}")

    def remove(self, tag: int) -> None:
        subprocess.run(self.for_each(tag, 0, "delete", "--force"), check=True)
        shutil.rmtree(self.folder / str(tag))

    def close(self) -> None:
        for left in self.folder.glob("[0-9]*"):
            self.remove(int(left.name))


def start_s(launcher: Launcher, count: int) -> float:
    time.sleep(SETTLE_S)
    with launched(launcher, count) as launch:
        if any(proc_field(pid, "NSpid").split()[1:] != ["1"] for pid in launch.tasks):
            raise RuntimeError("a task runs outside a container")
        if len({os.readlink(f"/proc/{pid}/ns/net") for pid in launch.tasks}) != count:
            raise RuntimeError("some containers share a network namespace")
        return launch.seconds


def choose_at_once(bare: BareRuntime, count: int) -> None:
    def trial_s(at_once: int) -> float:
        bare.at_once = at_once
        return start_s(bare, count)

    cpus = os.cpu_count() or 1
    bare.at_once = min(sorted({min(count, at_once) for at_once in (2 * cpus, 8 * cpus, count)}), key=trial_s)
    print(f"The bare runtime is {bare.program}, {bare.at_once} at once.", flush=True)


def bare_like(cluster: Cluster, arguments: list[str]) -> BareRuntime:
    """Gives each node the image, and keeps a container, whose files in /etc the bare ones mount."""
    cluster.ctl("service", "create", "--name", "model", "--replicas", len(WORKERS), *arguments)
    cluster.ctl("service", "scale", "model=1")
    [task] = [task for task in cluster.json("task", "ls") if task["state"] == "running"]
    return BareRuntime(cluster.root / task["node"] / "tasks" / task["id"] / "bundle", cluster.root / "bare")


def measure(count: int, runs: int) -> Figures:
    """The agents make links and firewall rules, so the cluster runs in a new network namespace."""
    figures: Figures = {"containers": [], "bare_containers": []}
    with new_network() as network, inside(network), Registry() as registry, paddock.cluster() as product:
        product.cluster.ctl("network", "create", "bench")
        arguments = ["--network", "bench", "--stop-signal", "KILL", registry.push_busybox()]
        with closing(bare_like(product.cluster, arguments)) as bare:
            choose_at_once(bare, count)
            for _ in range(runs):
                figures["containers"].append(start_s(paddock.Services(product.cluster, arguments), count))
                figures["bare_containers"].append(start_s(bare, count))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100, help="how many containers to start")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("containers need root")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the cluster is removed
    figures = measure(options.count, options.runs)
    ours, bare = figures["containers"], figures["bare_containers"]
    print_table(["Median (range)", "Paddock", "Bare runtime", "Ratio"],
                [[f"Command to {options.count} running containers, s", cell(ours), cell(bare),
                  f"{median(ours) / median(bare):.2f}"]])


if __name__ == "__main__":
    main()
