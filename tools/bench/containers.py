"""Command to 100 running containers, from an image that the nodes have. As root, with nothing else running."""

import ctypes
import os
import subprocess
import sys
from contextlib import closing

from tools.bench.figures import row, seconds
from tools.rig.cluster import Cluster, proc_field
from tools.rig.registry import Registry

CLONE_NEWNET = 0x40000000
RUNS = 5
CONTAINERS = 100
AGENTS = 3
TARGET_S = 5


def start_s(cluster: Cluster, image: str, count: int) -> float:
    taken = seconds(lambda: cluster.ctl("service", "create", "--name", "many", "--replicas", count, image))
    pids = [task["pid"] for task in cluster.json("task", "ls")]
    if len(pids) != count or any(proc_field(pid, "NSpid").split()[1:] != ["1"] for pid in pids):
        raise RuntimeError("ctl returned before every container was running")
    cluster.ctl("service", "rm", "many")
    return taken


def leave_the_machines_network() -> None:
    """The agents make links and rules."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main() -> None:
    if os.geteuid() != 0:
        print("Skipped the containers, which need root.", file=sys.stderr)
        return
    leave_the_machines_network()
    with Registry() as registry, closing(Cluster()) as cluster:
        cluster.grow(managers=3, agents=AGENTS)
        image = registry.push_busybox()
        start_s(cluster, image, AGENTS)
        row(f"Command to {CONTAINERS} running containers", [start_s(cluster, image, CONTAINERS) for _ in range(RUNS)],
            "s", TARGET_S)


if __name__ == "__main__":
    main()
