"""Daemons on hosts of their own: network namespaces on one bridge, which last only while we hold them open."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from typing import Callable, Collection, ContextManager, Iterable, Iterator, TextIO

from tools.rig.cluster import Cluster, Daemon

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def coming_back() -> Iterator[None]:
    with open(OWN_NAMESPACE) as home:
        try:
            yield
        finally:
            checked(libc.setns(home.fileno(), CLONE_NEWNET))


@contextmanager
def entered(namespace: TextIO) -> Iterator[None]:
    """Moves this thread, and the threads and processes that it starts meanwhile, into an open namespace."""
    with coming_back():
        checked(libc.setns(namespace.fileno(), CLONE_NEWNET))
        yield


class Namespace:
    def __init__(self) -> None:
        with coming_back():
            checked(libc.unshare(CLONE_NEWNET))
            self.file = open(OWN_NAMESPACE)
        self.path = f"/proc/{os.getpid()}/fd/{self.file.fileno()}"

    def entered(self) -> ContextManager[None]:
        return entered(self.file)

    def run(self, command: list[str], script: str) -> None:
        with self.entered():
            subprocess.run(command, input=script, text=True, check=True, capture_output=True)

    def ip(self, *lines: str) -> None:
        self.run(["ip", "-batch", "-"], "\n".join(lines))

    def drop_from(self, addresses: Iterable[str]) -> None:
        rules = "".join(f"ip saddr {address} drop;" for address in addresses)
        self.run(["nft", "-f", "-"],
                 f"flush ruleset\ntable ip cut {{ chain input {{ type filter hook input priority 0; {rules} }}; }}")


class Hosts:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.namespaces: dict[Daemon, Namespace] = {}
        self.addresses: dict[Daemon, str] = {}
        self.switch = Namespace()
        self.switch.ip("link add switch up type bridge", "link add probe type veth")
        self.switch.drop_from([])

    def add(self, start: Callable[[], Daemon]) -> Daemon:
        """Calls `start` on a new host, and returns the daemon that it made."""
        number, host = len(self.namespaces) + 1, Namespace()
        address = self.cluster.host = f"192.0.2.{number}"
        self.switch.ip(f"link add port{number} up master switch type veth peer name eth0 netns {host.path}")
        host.ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        with host.entered():
            daemon = start()
        self.namespaces[daemon], self.addresses[daemon] = host, address
        return daemon

    def grow(self, managers: int, agents: int) -> Cluster:
        for _ in range(managers):
            self.add(self.cluster.add_manager)
        for _ in range(agents):
            self.add(self.cluster.add_agent)
        return self.cluster

    def cut_off(self, side: Collection[Daemon], one_way: bool = False) -> None:
        """Drops the traffic between the daemons of `side` and the rest. With `one_way`, `side` still hears the rest."""
        for daemon, host in self.namespaces.items():
            deaf_to = [other for other in self.namespaces if (other in side) != (daemon in side)]
            host.drop_from([] if one_way and daemon in side else [self.addresses[other] for other in deaf_to])

    def heal(self) -> None:
        self.cut_off([])

    def set_plugged(self, daemon: Daemon, is_plugged: bool) -> None:
        """Takes a host off the bridge, or puts it back. Unlike `cut_off`, it leaves every host's rules alone."""
        number = list(self.namespaces).index(daemon) + 1
        self.switch.ip(f"link set port{number} {'master switch' if is_plugged else 'nomaster'}")

    def close(self) -> None:
        for namespace in [self.switch, *self.namespaces.values()]:
            namespace.file.close()
