"""Simulated nodes for a cluster of the rig."""

import json
import signal
from pathlib import Path
from typing import Any, Iterable

from tools.rig.cluster import PATIENCE_S, Cluster, Daemon, wait_for

SLOWEST_JOIN_S = 0.1


def write_lines(cluster: Cluster, name: str, objects: Iterable[Any]) -> Path:
    path = cluster.root / name
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))
    return path


def write_machine(cluster: Cluster, sockets: int, cores: int, gib_a_socket: int = 4) -> str:
    """Writes an hwloc file, with a NUMA node for each socket, caches of up to 4 cores, and 2 threads in each core."""
    def sets(threads: int, nodes: int) -> str:
        words = ",".join(f"0x{threads >> shift & 0xffffffff:08x}" for shift in range(480, -1, -32))
        return f'cpuset="{words}" complete_cpuset="{words}" nodeset="{nodes:#x}" complete_nodeset="{nodes:#x}"'

    def threads_of(first: int, count: int) -> int:
        return ((1 << count) - 1 << first) * (1 + (1 << sockets * cores))

    xml = f'<object type="Machine" {sets(threads_of(0, sockets * cores), (1 << sockets) - 1)}>'
    for number in range(sockets):
        node, whole = 1 << number, sets(threads_of(number * cores, cores), 1 << number)
        xml += f'<object type="Package" os_index="{number}" {whole}>'
        xml += f'<object type="NUMANode" os_index="{number}" {whole} local_memory="{gib_a_socket << 30}"/>'
        for first in range(number * cores, (number + 1) * cores, 4):
            xml += f'<object type="L3Cache" depth="3" cache_type="0" {sets(threads_of(first, 4), node)}>'
            for core in range(first, first + 4):
                xml += f'<object type="Core" {sets(threads_of(core, 1), node)}>'
                xml += "".join(f'<object type="PU" os_index="{cpu}" {sets(1 << cpu, node)}/>'
                               for cpu in (core, core + sockets * cores)) + "</object>"
            xml += "</object>"
        xml += "</object>"
    path = cluster.root / f"{sockets}x{cores}.xml"
    path.write_text(f'<topology version="2.0">{xml}</object></topology>')
    return str(path)


def start_fleet(cluster: Cluster, nodes: list[dict[str, Any]]) -> Daemon:
    fleet = Daemon(cluster, "fleet", "fleet", ["--join", cluster.managers[0].address, "--token",
                                               cluster.token("worker"), "--nodes",
                                               str(write_lines(cluster, "nodes.jsonl", nodes))])
    cluster.agents.append(fleet)
    return restart_fleet(fleet, PATIENCE_S + SLOWEST_JOIN_S * len(nodes))


def restart_fleet(fleet: Daemon, patience_s: float = PATIENCE_S) -> Daemon:
    starts = fleet.log().count("ready:")
    fleet.stop(signal.SIGTERM)
    fleet.process = fleet.spawn(*fleet.arguments)
    wait_for(lambda: fleet.log().count("ready:") > starts or not fleet.is_running, "the fleet", patience_s=patience_s)
    if not fleet.is_running:
        raise RuntimeError(f"the fleet has ended: {fleet.log()}")
    return fleet
