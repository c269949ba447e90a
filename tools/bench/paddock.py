"""Paddock, as the benchmarks ask for it."""

import json
import subprocess
from contextlib import closing, contextmanager
from typing import Iterator, Sequence

from tools.bench.launch import parent_of
from tools.bench.product import MANAGERS, WORKERS, Writes
from tools.rig.cluster import BIN, Cluster

WRITER = BIN.parent / "bench/writes"


class Services:
    """Starts services with these arguments before their command."""

    def __init__(self, cluster: Cluster, arguments: Sequence[str]) -> None:
        self.cluster, self.arguments = cluster, arguments

    def start_command(self, tag: int, count: int) -> list[str]:
        return [str(BIN / "ctl"), "--socket", str(self.cluster.socket(self.cluster.leader())), "service", "create",
                "--detach", "--name", f"s{tag}", "--replicas", str(count), *self.arguments, "sleep", str(tag)]

    def remove(self, tag: int) -> None:
        self.cluster.ctl("service", "rm", f"s{tag}")


class Paddock(Services):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, ["--process", "--"])

    def daemons(self, node: str) -> list[int]:
        return [daemon.pid for daemon in self.cluster.managers + self.cluster.agents if daemon.name == node]

    def supervisors(self, tasks: set[int]) -> set[int]:
        return set(map(parent_of, tasks))

    def write(self, prefix: str, clients: int, duration_s: int) -> Writes:
        socket = self.cluster.socket(self.cluster.leader())
        return Writes(**json.loads(subprocess.check_output(
            [WRITER, socket, str(clients), f"{duration_s}s", prefix, *WORKERS])))

    def read_back(self, keys: list[str]) -> list[int]:
        labels: dict[str, str] = {}
        for node in self.cluster.json("node", "ls"):
            labels |= node["labels"]
            if removals := [f"--label-rm={key}" for key in keys if key in node["labels"]]:
                self.cluster.ctl("node", "update", node["name"], *removals)
        return [int(labels[key]) for key in keys]


@contextmanager
def cluster() -> Iterator[Paddock]:
    with closing(Cluster()) as made:
        yield Paddock(made.grow(len(MANAGERS), len(WORKERS)))
