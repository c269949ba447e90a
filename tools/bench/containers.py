"""The time from a command until its containers run, from an image that the nodes have already."""

from tools.bench import paddock
from tools.bench.launch import launch_s, launched
from tools.bench.peers.host import inside, new_network
from tools.bench.product import WORKERS
from tools.rig.cluster import proc_field
from tools.rig.registry import Registry


def start_s(services: paddock.Services, count: int) -> float:
    with launched(services, count) as launch:
        if any(proc_field(pid, "NSpid").split()[1:] != ["1"] for pid in launch.tasks):
            raise RuntimeError("a task runs outside a container")
        return launch.seconds


def starts_s(count: int, runs: int) -> list[float]:
    """It needs root. The agents make links and firewall rules, so the cluster runs in a new network namespace."""
    with new_network() as network, inside(network), Registry() as registry, paddock.cluster() as product:
        services = paddock.Services(product.cluster, ["--stop-signal", "KILL", registry.push_busybox()])
        launch_s(services, len(WORKERS))
        return [start_s(services, count) for _ in range(runs)]
