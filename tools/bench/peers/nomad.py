"""Nomad with its default timers and without TLS, running plain processes."""

import json
import shutil
import socket

from tools.bench.launch import arguments_of
from tools.bench.peers.api import Json, wait_for_answer
from tools.bench.peers.lab import address
from tools.bench.peers.peer import Peer
from tools.bench.product import MANAGERS, WORKERS
from tools.rig.cluster import PATIENCE_S

PORT = 4646


def settings(node: str) -> Json:
    servers = list(map(address, MANAGERS))
    common = {"name": node, "bind_addr": address(node), "disable_update_check": True,
              "consul": {"auto_advertise": False, "server_auto_join": False, "client_auto_join": False}}
    if node in MANAGERS:
        return {**common, "server": {"enabled": True, "bootstrap_expect": len(servers),
                                     "server_join": {"retry_join": servers, "retry_interval": "1s"}}}
    options = {"fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault",
               "driver.allowlist": "raw_exec"}
    return {**common, "plugin": {"raw_exec": {"config": {"enabled": True}}},
            "client": {"enabled": True, "servers": servers, "network_interface": "eth0", "options": options}}


class Nomad(Peer):
    name = "Nomad"
    programs = ("nomad",)

    def is_whole(self) -> bool:
        ready = sum(node["Status"] == "ready" for node in self.call("GET", "/v1/nodes"))
        voting = sum(server["Voter"] for server in self.call("GET", "/v1/operator/raft/configuration")["Servers"])
        return (ready, voting) == (len(WORKERS), len(MANAGERS))

    def boot(self, node: str) -> None:
        path = self.lab.directory / f"{node}.json"
        path.write_text(json.dumps({**settings(node), "data_dir": str(self.lab.directory / node)}))
        self.lab.boot(node, "nomad", "agent", f"-config={path}")

    def form(self) -> None:
        for node in MANAGERS:
            self.boot(node)
        # A worker that finds no leader waits long before it tries again.
        wait_for_answer(self.leader, "Nomad's leader")
        for node in WORKERS:
            self.boot(node)
        wait_for_answer(self.is_whole, "Nomad's nodes")

    def connect(self, node: str) -> socket.socket:
        return socket.create_connection((address(node), PORT), PATIENCE_S)

    def leader(self) -> str:
        host = self.call("GET", "/v1/status/leader").partition(":")[0]
        return next((node for node in MANAGERS if address(node) == host), "")

    def is_daemon(self, pid: int) -> bool:
        return arguments_of(pid)[1:2] == [b"agent"]

    def write_request(self, key: str, number: int) -> tuple[str, Json]:
        return f"PUT /v1/var/{key}", {"Items": {"number": str(number)}}

    def read_back(self, keys: list[str]) -> list[int]:
        return [int(self.call("GET", f"/v1/var/{key}")["Items"]["number"]) for key in keys]

    def version(self) -> str:
        return str(self.call("GET", "/v1/nodes")[0]["Version"])

    def start_command(self, tag: int, count: int) -> list[str]:
        task = {"Name": "sleep", "Driver": "raw_exec", "Resources": {"CPU": 10, "MemoryMB": 32},
                "Config": {"command": shutil.which("sleep"), "args": [str(tag)]}}
        job = self.lab.directory / "job"
        job.write_text(json.dumps({"ID": f"s{tag}", "TaskGroups": [{"Name": "all", "Count": count, "Tasks": [task]}]}))
        return ["nomad", "job", "run", f"-address=http://{address(self.leader())}:{PORT}", "-detach", "-json", str(job)]

    def ask_removal(self, tag: int) -> None:
        self.call("DELETE", f"/v1/job/s{tag}?purge=true")
