"""What networks cost: a virtual IP, a replica's change, a machine that is cut off, and thousands of published ports.

It needs root. Every daemon runs on a host of its own, in network namespaces with no route out.
"""

import argparse
import http.client
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, Iterator, Optional

from tools.bench.comparison import cell, print_table
from tools.bench.figures import cpu_s, seconds
from tools.bench.peers.host import lacking
from tools.bench.regions import Json, ctl_patiently
from tools.rig.cluster import BIN, Cluster, proc_field, wait_for
from tools.rig.hosts import Hosts, entered
from tools.rig.registry import write_layout

TRAFFIC = BIN.parent / "bench/traffic"
PARTS = ("traffic", "cut", "ports")
NETWORK = "bench"
METRICS_PORT = 9100
FIRST_PUBLISHED_PORT = 10000
PORT_SERVICES = 4
TRAFFIC_RUNS = 45  # many short runs, so that both of a pair meet the same noise
TRAFFIC_MS = 30
ADDED_REPLICAS = 6
CUT_RUNS = 3
REQUEST_EVERY_S = 0.02
REQUEST_TIMEOUT_S = 0.5
QUIET_S = 2  # failures have ended when there has been none for this long
LONGEST_OUTAGE_S = 30
# What tools/bench/traffic.c counts, the title of its rate, and the divisor for that.
MEASURES = [("bytes", "Gbit a second", 1e9 / 8), ("connections", "New connections a second", 1)]
Row = list[str]


def get(address: str, port: int, path: str = "/", timeout_s: float = REQUEST_TIMEOUT_S) -> Optional[str]:
    """The page, or None if the request fails."""
    try:
        with closing(http.client.HTTPConnection(address, port, timeout=timeout_s)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode().strip() if response.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None


def namespace_of(task: Json) -> str:
    return f"/proc/{task['pid']}/ns/net"


class Lab:
    """A manager and three nodes, with a `client` container on a1 and on a2 that has no virtual IP itself."""

    def __init__(self, hosts: Hosts) -> None:
        self.hosts, self.cluster = hosts, hosts.grow(managers=1, agents=0)
        self.agent = hosts.add(lambda: self.cluster.add_agent("--metrics", f"127.0.0.1:{METRICS_PORT}"))
        hosts.grow(managers=0, agents=2)
        self.image = write_layout(self.cluster.root / "image", Cmd=["sleep", "3600"], StopSignal="SIGKILL")
        # No node is marked down, so the managers have no part in ending failures.
        self.cluster.ctl("cluster", "update", "--node-timeout", "10m")
        self.cluster.ctl("network", "create", "--subnet", "10.64.0.0/16", NETWORK)
        self.deploy("client", {"all": self.service("!=a3", mode="global", endpoint_mode="dnsrr")})
        self.clients = {task["node"]: task for task in self.tasks("client_all")}

    def service(self, node_rule: str, **deploy: Any) -> Json:
        return {"image": self.image, "networks": [NETWORK],
                "deploy": {"placement": {"constraints": [f"node.hostname{node_rule}"]}, **deploy}}

    def web_service(self, node_rule: str, **deploy: Any) -> Json:
        """Its page is the id of the task that serves it."""
        script = "echo $$PADDOCK_TASK >/tmp/index.html; exec httpd -f -h /tmp"
        return {**self.service(node_rule, **deploy), "command": ["sh", "-c", script]}

    def deploy(self, stack: str, services: Json, *flags: str) -> None:
        path = self.cluster.root / "stack.json"
        path.write_text(json.dumps({"services": services, "networks": {NETWORK: {"external": True}}}))
        ctl_patiently(self.cluster, "stack", "deploy", *flags, "-c", str(path), stack)

    def tasks(self, service: str) -> list[Json]:
        return list(self.cluster.json("task", "ls", "--service", service))

    def virtual_ip(self, service: str) -> str:
        [virtual] = self.cluster.json("service", "inspect", service)[0]["virtual_ips"]
        return str(virtual["address"]).split("/")[0]

    def task_address(self, service: str) -> str:
        [view] = self.cluster.json("network", "inspect", NETWORK)
        [address] = [task["address"] for task in view["tasks"] if task["task"].startswith(f"{service}.")]
        return str(address)

    @contextmanager
    def as_client(self) -> Iterator[None]:
        with open(namespace_of(self.clients[self.agent.name])) as namespace, entered(namespace):
            yield

    def wait_for_replicas(self, address: str, count: int) -> None:
        """Waits until the latest requests from a1 to a web service were all answered, by so many tasks."""
        def has_settled() -> bool:
            pages.append(get(address, 80))
            latest = pages[-10 * count:]
            return len(latest) == 10 * count and None not in latest and len(set(latest)) == count

        pages: list[Optional[str]] = []
        with self.as_client():
            wait_for(has_settled, f"{count} replicas to answer at {address}", every_s=0.001)


@contextmanager
def new_lab() -> Iterator[Lab]:
    cluster = Cluster()
    with closing(Hosts(cluster)) as hosts, closing(cluster):
        yield Lab(hosts)


def traffic_rows(lab: Lab, services: int) -> list[Row]:
    """Each run through the virtual IP is paired with one straight to the task, and the pairs alternate their order."""
    [server] = lab.tasks("server_one")
    # With one port for both, their connections would clash in the connection tracking table.
    targets = [(lab.task_address("server_one"), 9000), (lab.virtual_ip("server_one"), 9001)]
    rows = []
    for measure, title, unit in MEASURES:
        for node, where in [("a1", "one node"), ("a2", "two nodes")]:
            rates: list[list[float]] = [[], []]
            for run in range(TRAFFIC_RUNS):
                for side in (run % 2, 1 - run % 2):
                    address, port = targets[side]
                    command = [str(TRAFFIC), measure, namespace_of(lab.clients[node]), namespace_of(server), address,
                               str(port), str(TRAFFIC_MS)]
                    rates[side].append(float(subprocess.check_output(command)) / unit)
            ratio = median(virtual / straight for straight, virtual in zip(*rates))
            rows.append([f"{title}, {where}", f"{services:,}", *map(cell, rates), f"{ratio:.2f}"])
    return rows


def family_cpu_s(ancestor: int) -> float:
    """The CPU time of a process and of all its descendants, living or reaped. A reaped one's is in whole ticks."""
    children: dict[str, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        children.setdefault(proc_field(pid, "PPid"), []).append(pid)
    family, total_s = [ancestor], 0.0
    for pid in family:
        family += children.get(str(pid), [])
        try:
            reaped_ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[13:15]
            total_s += cpu_s(pid) + sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")
        except OSError:
            return family_cpu_s(ancestor)  # it has just been reaped, and its time has moved to its parent
    return total_s


def change_ms(lab: Lab) -> float:
    """Adds replicas on a2 one by one, and removes them again. All that a1 spends meanwhile counts, idle work too."""
    address = lab.virtual_ip("changing_web")
    counts = [*range(2, ADDED_REPLICAS + 2), *range(ADDED_REPLICAS, 0, -1)]
    lab.wait_for_replicas(address, 1)
    before_s = family_cpu_s(lab.agent.pid)
    for count in counts:
        lab.cluster.ctl("service", "scale", "--detach", f"changing_web={count}")
        lab.wait_for_replicas(address, count)
    wait_for(lambda: len(lab.tasks("changing_web")) == 1, "the removed replicas to end")
    time.sleep(0.5)  # for a1 to hear of the last end
    return 1000 * (family_cpu_s(lab.agent.pid) - before_s) / len(counts)


def add_crowd(lab: Lab, count: int) -> None:
    """Adds services with a container each on a3, and checks that a1 reaches every one through its virtual IP."""
    lab.deploy("crowd", {f"s{number}": lab.web_service("==a3") for number in range(count)})
    views = lab.cluster.json("service", "inspect", *(f"crowd_s{number}" for number in range(count)))
    with lab.as_client():
        pages = {wait_for(lambda: get(view["virtual_ips"][0]["address"].split("/")[0], 80), "a service of the crowd")
                 for view in views}
    if pages != {task["id"] for task in lab.cluster.json("task", "ls") if task["service"].startswith("crowd_")}:
        raise RuntimeError("the virtual IPs do not each lead to their service's task")


def outage_s(lab: Lab, address: str) -> float:
    """Unplugs a3, and returns how much later the last request that failed was begun. Requests do not wait in line."""
    requests: list[tuple[float, Future[Optional[str]]]] = []

    def last_failure_s() -> float:
        return max((begun_s for begun_s, page in requests if page.done() and page.result() is None), default=0)

    lab.wait_for_replicas(address, 2)
    lab.hosts.set_plugged(lab.cluster.agents[2], False)
    cut_s = time.monotonic()
    with lab.as_client(), ThreadPoolExecutor(2 * int(REQUEST_TIMEOUT_S / REQUEST_EVERY_S)) as pool:
        while (since_s := time.monotonic() - cut_s) < last_failure_s() + REQUEST_TIMEOUT_S + QUIET_S:
            if since_s > LONGEST_OUTAGE_S:
                raise RuntimeError(f"requests still fail {LONGEST_OUTAGE_S} s after the machine was cut off")
            requests.append((since_s, pool.submit(get, address, 80)))
            time.sleep(REQUEST_EVERY_S)
    if len({page.result() for _, page in requests} - {None}) != 1:
        raise RuntimeError("the answers did not all come from the one replica that was left")
    lab.hosts.set_plugged(lab.cluster.agents[2], True)
    return last_failure_s()


def cut_rows(lab: Lab) -> list[Row]:
    lab.deploy("cut", {"web": lab.web_service("!=a1", mode="global")})
    runs = [outage_s(lab, lab.virtual_ip("cut_web")) for _ in range(CUT_RUNS)]
    return [["A machine is cut off, until the last request that fails, s", cell(runs)]]


@contextmanager
def timing_the_loop(lab: Lab) -> Iterator[list[float]]:
    """Keeps asking for a1's /healthz, which its loop serves, and gathers how long each answer took."""
    def ask() -> list[float]:
        while not done.wait(0.002):
            start_s = time.perf_counter()
            if get("127.0.0.1", METRICS_PORT, "/healthz", LONGEST_OUTAGE_S) is None:
                raise RuntimeError("the agent did not say that it is healthy")
            waits_s.append(time.perf_counter() - start_s)
        return waits_s

    done = threading.Event()
    waits_s: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        with lab.hosts.namespaces[lab.agent].entered():
            asking = pool.submit(ask)
        try:
            yield waits_s
        finally:
            done.set()
        asking.result()


def port_rows(lab: Lab, count: int) -> list[Row]:
    def deploy_and_wait() -> None:
        lab.deploy("ports", services, "--detach")
        for own in ports.values():
            wait_for(lambda: get(address, own[0]) and get(address, own[-1]), "the ports to open", every_s=0.01)

    ports = {f"s{number}": range(FIRST_PUBLISHED_PORT + number * count, FIRST_PUBLISHED_PORT + (number + 1) * count)
             for number in range(PORT_SERVICES)}
    services = {name: {**lab.web_service("==a1"), "ports": [f"{port}:80" for port in own]}
                for name, own in ports.items()}
    address = lab.hosts.addresses[lab.agent]
    with lab.hosts.namespaces[lab.cluster.managers[0]].entered():
        with timing_the_loop(lab) as waits_s:
            open_s = seconds(deploy_and_wait)
        for name, own in ports.items():
            if {get(address, port, timeout_s=5) for port in own} != {task["id"] for task in lab.tasks(f"ports_{name}")}:
                raise RuntimeError(f"not every port of {name} leads to its task")
    title = f"{PORT_SERVICES} services with {count:,} ports each, from the command until they answer, s"
    return [[title, cell([open_s])],
            ["The longest stall of the agent's loop meanwhile, ms", cell([1000 * max(waits_s)])]]


def measure_services(services: int, traffic: list[Row], others: list[Row]) -> None:
    with new_lab() as lab:
        lab.deploy("server", {"one": lab.service("==a1")})
        traffic += traffic_rows(lab, 1)
    # A new cluster, so that the change is not measured beside the connections that the first traffic left behind.
    with new_lab() as lab:
        lab.deploy("server", {"one": lab.service("==a1")})
        lab.deploy("changing", {"web": lab.web_service("==a2")})
        add_crowd(lab, services - 2)
        title = f"One replica's change on a node that knows {services:,} services, ms of CPU"
        others.append([title, cell([change_ms(lab)])])
        traffic += traffic_rows(lab, services)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to measure")
    parser.add_argument("--services", type=int, default=1000, help="how many services the large cluster has")
    parser.add_argument("--ports", type=int, default=1000, help="how many ports each of four services publishes")
    options = parser.parse_args()
    if not (3 <= options.services <= 10000 and 1 <= options.ports <= 5000):
        parser.error("--services takes 3 to 10000, and --ports 1 to 5000")
    if "traffic" in options.only and not TRAFFIC.exists():
        parser.error(f"the traffic needs {TRAFFIC}; `make bench` builds it")
    if reason := lacking(["nft", "runc", "skopeo", "umoci", "busybox"]):
        print(f"Skipped the networks: {reason}.")
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the clusters are removed
    traffic: list[Row] = []
    others: list[Row] = []
    try:
        if "traffic" in options.only:
            measure_services(options.services, traffic, others)
        if "cut" in options.only:
            with new_lab() as lab:
                others += cut_rows(lab)
        if "ports" in options.only:
            with new_lab() as lab:
                others += port_rows(lab, options.ports)
    finally:
        print_table(["Median (range)", "Services", "To the task", "To its virtual IP", "Ratio"], traffic)
        print_table(["Median (range)", "Paddock"], others)


if __name__ == "__main__":
    main()
