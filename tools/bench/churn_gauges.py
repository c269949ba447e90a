"""What the long run measures of its cluster, all read from the kernel, and the test of whether that stays flat."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from tools.rig.cluster import Cluster, Daemon, proc_field
from tools.rig.hosts import Hosts, entered


class Gauge(NamedTuple):
    owner: str
    name: str
    slack: int = 0  # how far it may rise by chance


Sample = dict[Gauge, int]
# Routes and rules for replicas that have gone are kept for a minute, so their number follows the last round's work.
LINGERING = 40
SPARED = ("m1", "a1")  # the daemons that are never killed


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [each for child in children for each in descendants(child)]


def own_processes(daemon: Daemon) -> list[int]:
    """A daemon, and an agent's name server, which is the same program."""
    def program(pid: int) -> str:
        with suppress(OSError):
            return os.readlink(f"/proc/{pid}/exe")
        return ""

    return [pid for pid in [daemon.pid, *descendants(daemon.pid)] if program(pid) == program(daemon.pid)]


def sample_daemon(daemon: Daemon) -> Sample:
    def total(field: str) -> int:
        return sum(int((proc_field(pid, field) or "0").split()[0]) for pid in pids)

    pids = own_processes(daemon)
    # du fails if a file goes while it counts, and still prints the sum.
    disk = subprocess.run(["du", "-skx", daemon.directory], capture_output=True, text=True).stdout
    # A restarted manager keeps what its replay took, which depends on how long its log happened to be.
    slack_kib = 512 if daemon.name in SPARED or daemon.kind == "agent" else 8192
    return {Gauge(daemon.name, "anonymous memory, KiB", slack_kib): total("RssAnon"),
            Gauge(daemon.name, "descriptors", 2): sum(len(list(Path(f"/proc/{pid}/fd").glob("*"))) for pid in pids),
            Gauge(daemon.name, "threads", 1): total("Threads"),
            Gauge(daemon.name, "disk, KiB", 1024): int(disk.split()[0])}


def listed(*command: str) -> Any:
    return json.loads(subprocess.check_output(command))


def count_rules_and_elements() -> int:
    entries = [entry for each in listed("nft", "--json", "list", "ruleset")["nftables"] for entry in each.values()]
    return sum(1 + len(entry.get("elem", [])) for entry in entries)


def sample_networks(hosts: Hosts, agent: Daemon) -> Sample:
    """Sums up the agent's host and its router."""
    links = routes = rules = 0
    with open(agent.directory / "net/router.ns") as router:
        for namespace in hosts.namespaces[agent].file, router:
            with entered(namespace):
                links += len(listed("ip", "-json", "link"))
                routes += len(listed("ip", "-json", "route"))
                rules += count_rules_and_elements()
    return {Gauge(agent.name, "links"): links, Gauge(agent.name, "routes", LINGERING): routes,
            Gauge(agent.name, "nft rules and elements", LINGERING): rules}


def count_cgroups(cluster: Cluster) -> int:
    roots = {f"paddock-{node['id']}" for node in cluster.json("node", "ls")}
    return sum(not roots.isdisjoint(path.split("/")) for path, _, _ in os.walk("/sys/fs/cgroup"))


def take_sample(hosts: Hosts) -> Sample:
    """The caller must be a subreaper, and have a mount namespace of its own."""
    cluster = hosts.cluster
    sample = {Gauge("all", "processes"): len(descendants(os.getpid())),
              Gauge("all", "mounts"): len(Path("/proc/self/mountinfo").read_text().splitlines()),
              Gauge("all", "cgroups"): count_cgroups(cluster)}
    for daemon in cluster.managers + cluster.agents:
        sample |= sample_daemon(daemon)
        if daemon.kind == "agent":
            sample |= sample_networks(hosts, daemon)
    return sample


class Trend(NamedTuple):
    """The first third of a run is for warming up, and the last is compared with the second."""

    first: int
    highest_in_middle: int
    median_at_end: float
    is_flat: bool

    @classmethod
    def of(cls, values: list[int], slack: int) -> "Trend":
        third = len(values) // 3
        middle, end = max(values[third:-third]), median(values[-third:])
        return cls(values[0], middle, end, end <= middle + slack)
