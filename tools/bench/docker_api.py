"""How long Docker's clients wait for listings of many services, from Paddock and from Swarm."""

import argparse
import itertools
import json
import selectors
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Callable

from tools.bench.comparison import PADDOCK, Contest, Figures, contest_row, print_table
from tools.bench.figures import kib, seconds
from tools.bench.peers.swarm import IMAGE, Swarm
from tools.bench.product import MANAGERS, WORKERS
from tools.bench.replay import replaying
from tools.rig.cluster import Cluster, wait_for
from tools.rig.docker_api import Api, client_program

RUNS = 25
POLLERS = 64
SETTLE_S = 5
SERVICES = "/services?status=true"
CONTESTS = [
    Contest("service_ls", "`docker service ls`, ms", ("Swarm",)),
    Contest("service_ls_replayed", "The same from a server that only replays the answer, ms", ("Swarm",)),
    Contest("cli_floor", "`docker version`, which is the CLI's own start, ms", ("Swarm",)),
    Contest("services", f"`GET {SERVICES}`, the request behind `service ls`, ms", ("Swarm",)),
    Contest("services_changed", "The same just after a write, ms", ("Swarm",)),
    Contest("tasks", "`GET /tasks`, ms", ("Swarm",)),
    Contest("tasks_changed", "The same just after a write, ms", ("Swarm",)),
    Contest("tasks_replayed", "The same from a server that only replays the answer, ms", ("Swarm",)),
    Contest("tasks_size", "The size of that answer, KiB", ("Swarm",)),
    Contest("empty", "`GET /secrets`, an empty list, ms", ("Swarm",)),
    Contest("write", f"A write while {POLLERS} clients poll `/tasks`, ms", ("Swarm",)),
]
SINK = bytearray(1 << 20)


def create_services(api: Api, count: int) -> None:
    """Each has one task that no node matches, since a small machine cannot run a thousand of Swarm's containers."""
    def create(number: int) -> None:
        container = {"Image": IMAGE, "Args": ["sleep", "600"], "Env": [f"NUMBER={number}", "MODE=production"]}
        api.post("/services/create", {
            "Name": f"s{number}", "Labels": {"traefik.enable": "true", "team": f"t{number % 10}"},
            "TaskTemplate": {"ContainerSpec": container, "Placement": {"Constraints": ["node.labels.absent==1"]}},
            "Mode": {"Replicated": {"Replicas": 1}}})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(count)))
    wait_for(lambda: len(api.get("/tasks")) == count, "the tasks", every_s=1)
    time.sleep(SETTLE_S)


def times_ms(action: Callable[[], object], before_each: Callable[[], object] = lambda: None) -> list[float]:
    def time_one() -> float:
        before_each()
        return 1000 * seconds(action)

    action()
    return [time_one() for _ in range(RUNS)]


def drain(api: Api, path: str) -> int:
    """Reads an answer without parsing it, and returns its size. Python's HTTP client would hide a server's time."""
    with api.connect() as peer:
        peer.sendall(f"GET {path} HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n\r\n".encode())
        size = peer.recv_into(SINK)
        if not SINK.startswith(b"HTTP/1.1 200 "):
            raise RuntimeError(f"{path} gave {bytes(SINK[:min(size, 300)])!r}")
        while more := peer.recv_into(SINK):
            size += more
    return size


def fetch_times_ms(api: Api, path: str, count: int, before_each: Callable[[], object] = lambda: None) -> list[float]:
    body = api.ask("GET", path).body
    if len(json.loads(body)) != count:
        raise RuntimeError(f"{path} does not list {count} objects")

    def fetch() -> None:
        if drain(api, path) < len(body):
            raise RuntimeError(f"the answer to {path} was cut short")

    return times_ms(fetch, before_each)


def service_ls_times_ms(api: Api, count: int) -> list[float]:
    if len(api.cli("service", "ls").splitlines()) != count + 1:
        raise RuntimeError(f"the CLI does not list {count} services")
    return times_ms(lambda: api.cli("service", "ls"))


def poll(api: Api, has_begun: Event, is_over: Event) -> None:
    """Each connection is read to its end and then replaced, so that no client has to parse anything."""
    def ask() -> None:
        peer = api.connect()
        peer.sendall(b"GET /tasks HTTP/1.0\r\n\r\n")
        selector.register(peer, selectors.EVENT_READ, peer)

    with selectors.DefaultSelector() as selector:
        for _ in range(POLLERS):
            ask()
        has_begun.set()
        while selector.get_map():
            for key, _ in selector.select():
                peer: socket.socket = key.data
                if not peer.recv(1 << 20):
                    selector.unregister(peer)
                    peer.close()
                    if not is_over.is_set():
                        ask()


def times_in_a_flood_ms(api: Api, action: Callable[[], object]) -> list[float]:
    has_begun, is_over = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(poll, api, has_begun, is_over)
        try:
            wait_for(lambda: has_begun.is_set() or flood.done(), "the flood")
            return times_ms(action)
        finally:
            is_over.set()
            flood.result()


def measure(api: Api, count: int) -> Figures:
    numbers = itertools.count()

    def write() -> None:
        api.post("/configs/create", {"Name": f"c{next(numbers)}", "Data": "eA=="})

    create_services(api, count)
    figures = {"service_ls": service_ls_times_ms(api, count), "cli_floor": times_ms(lambda: api.cli("version")),
               "tasks_size": [len(api.ask("GET", "/tasks").body) / 1024], "empty": fetch_times_ms(api, "/secrets", 0)}
    for key, path in (("services", SERVICES), ("tasks", "/tasks")):
        figures[key] = fetch_times_ms(api, path, count)
        figures[f"{key}_changed"] = fetch_times_ms(api, path, count, before_each=write)
    with replaying(api) as replay:
        figures["service_ls_replayed"] = service_ls_times_ms(replay, count)
        figures["tasks_replayed"] = fetch_times_ms(replay, "/tasks", count)
    return figures | {"write": times_in_a_flood_ms(api, write)}


def measure_paddock(count: int) -> Figures:
    with closing(Cluster()) as cluster:
        leader = cluster.grow(len(MANAGERS), len(WORKERS)).leader()
        term, before_kib = cluster.json("cluster", "status")["term"], kib(leader.pid, "VmRSS")
        Api.of(leader).get("/info")
        print(f"Paddock's leader has {before_kib} KiB of RSS before the first request, "
              f"and {kib(leader.pid, 'VmRSS')} KiB after it.", flush=True)
        figures = measure(Api.of(leader), count)
        print(f"Elections during Paddock's run: {cluster.json('cluster', 'status')['term'] - term}.", flush=True)
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=1000)
    parser.add_argument("--alone", action="store_true", help="measure Paddock without Swarm")
    options = parser.parse_args()
    cli = client_program("docker")
    if not cli:
        print("Skipped Docker's API: docker is not in PATH or PADDOCK_CLIENTS.")
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the clusters are removed
    print(f"The client is {subprocess.check_output([cli, '--version'], text=True).strip()}.", flush=True)
    results = {PADDOCK: measure_paddock(options.services)}
    if reason := "--alone was given" if options.alone else Swarm.why_unavailable():
        print(f"Skipped Swarm: {reason}.")
    else:
        with Swarm.cluster() as swarm:
            print(f"Swarm is version {swarm.version()}.", flush=True)
            results[Swarm.name] = measure(Api(Path(swarm.lab.directory, f"{swarm.leader()}.sock")), options.services)
    print_table([f"With {options.services:,} services: median (range)", *results, "Times better"],
                [contest_row(contest, results) for contest in CONTESTS])


if __name__ == "__main__":
    main()
