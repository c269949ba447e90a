"""Docker Swarm with its default timers, running busybox containers."""

import json
import socket
import subprocess
from collections import Counter
from urllib.parse import quote

from tools.bench.peers.api import Json, wait_for_answer
from tools.bench.peers.lab import address
from tools.bench.peers.peer import Peer
from tools.bench.product import MANAGERS, WORKERS
from tools.rig.cluster import PATIENCE_S, proc_field
from tools.rig.registry import make_layer

IMAGE = "busybox:local"


class Swarm(Peer):
    name = "Swarm"
    programs = ("docker", "dockerd", "containerd", "containerd-shim-runc-v2", "runc", "iptables", "busybox")

    def command(self, node: str, *arguments: str) -> list[str]:
        home = self.lab.directory
        return ["docker", "--config", f"{home}/cli", "--host", f"unix://{home}/{node}.sock", *arguments]

    def docker(self, node: str, *arguments: str, stdin: bytes = b"") -> str:
        return subprocess.check_output(self.command(node, *arguments), input=stdin).decode().strip()

    def boot(self, node: str) -> None:
        home = self.lab.directory / node
        settings = home.with_suffix(".json")
        settings.write_text(json.dumps({"data-root": str(home), "hosts": [f"unix://{home}.sock"],
                                        "deprecated-key-path": f"{home}.key", "cgroup-parent": "/docker"}))
        self.lab.boot(node, "dockerd", "--config-file", str(settings))

    def join(self, node: str) -> None:
        wait_for_answer(lambda: self.call("GET", "/version", node), f"dockerd on {node}")
        first, role = MANAGERS[0], "manager" if node in MANAGERS else "worker"
        flags = ["--advertise-addr", address(node), "--availability", "drain" if node in MANAGERS else "active"]
        if node == first:
            self.docker(node, "swarm", "init", *flags)
        else:
            token = self.docker(first, "swarm", "join-token", "--quiet", role)
            self.docker(node, "swarm", "join", *flags, "--token", token, address(first))

    def is_whole(self) -> bool:
        nodes = self.call("GET", "/nodes")
        ready = sum(node["Status"]["State"] == "ready" for node in nodes)
        voting = sum(node.get("ManagerStatus", {}).get("Reachability") == "reachable" for node in nodes)
        return (ready, voting) == (len(MANAGERS + WORKERS), len(MANAGERS))

    def form(self) -> None:
        for node in MANAGERS + WORKERS:
            self.boot(node)
        for node in MANAGERS + WORKERS:
            self.join(node)
        layer = make_layer([], {})
        for node in WORKERS:
            self.docker(node, "import", "-", IMAGE, stdin=layer)
        wait_for_answer(self.is_whole, "Swarm's nodes")

    def connect(self, node: str) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE_S)
        connection.connect(f"{self.lab.directory}/{node}.sock")
        return connection

    def leader(self) -> str:
        return next(str(node["Description"]["Hostname"]) for node in self.call("GET", "/nodes")
                    if node.get("ManagerStatus", {}).get("Leader"))

    def is_daemon(self, pid: int) -> bool:
        return proc_field(pid, "Name") in ("dockerd", "containerd")

    def write_request(self, key: str, number: int) -> tuple[str, Json]:
        """A new config each time: an update would need a read first, for the version."""
        return "POST /configs/create", {"Name": f"{key}.{number}", "Data": "eA=="}

    def read_back(self, keys: list[str]) -> list[int]:
        filters = quote(json.dumps({"name": [f"{key}." for key in keys]}))
        configs = self.call("GET", f"/configs?filters={filters}", self.leader())
        stored = Counter(config["Spec"]["Name"].rpartition(".")[0] for config in configs)
        return [stored[key] for key in keys]

    def version(self) -> str:
        return str(self.call("GET", "/version")["Version"])

    def start_command(self, tag: int, count: int) -> list[str]:
        return self.command(self.leader(), "service", "create", "--detach", "--no-resolve-image", "--name", f"s{tag}",
                            "--stop-signal", "KILL", "--replicas", str(count), IMAGE, "sleep", str(tag))

    def ask_removal(self, tag: int) -> None:
        self.call("DELETE", f"/services/s{tag}")
