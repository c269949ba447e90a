"""Daemons on hosts of their own: network namespaces on one bridge, which last only while we hold them open."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

CLONE_NEWNET = 0x40000000
OWN_NAMESPACE = "/proc/thread-self/ns/net"
libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def coming_back():
    with open(OWN_NAMESPACE) as home:
        try:
            yield
        finally:
            checked(libc.setns(home.fileno(), CLONE_NEWNET))


class Namespace:
    def __init__(self):
        with coming_back():
            checked(libc.unshare(CLONE_NEWNET))
            self.file = open(OWN_NAMESPACE)
        self.path = f"/proc/{os.getpid()}/fd/{self.file.fileno()}"

    @contextmanager
    def entered(self):
        """Moves this thread, and the processes that it starts meanwhile, into the namespace."""
        with coming_back():
            checked(libc.setns(self.file.fileno(), CLONE_NEWNET))
            yield

    def run(self, command, script):
        with self.entered():
            subprocess.run(command, input=script, text=True, check=True, capture_output=True)

    def ip(self, *lines):
        self.run(["ip", "-batch", "-"], "\n".join(lines))

    def drop_from(self, addresses):
        rules = "".join(f"ip saddr {address} drop;" for address in addresses)
        self.run(["nft", "-f", "-"],
                 f"flush ruleset\ntable ip cut {{ chain input {{ type filter hook input priority 0; {rules} }}; }}")


class Hosts:
    def __init__(self, cluster):
        if os.geteuid() != 0:
            pytest.skip("only root can make network namespaces")
        if not shutil.which("ip") or not shutil.which("nft"):
            pytest.skip("partitions need ip and nft")
        self.cluster, self.namespaces, self.addresses = cluster, {}, {}
        try:
            self.switch = Namespace()
            self.switch.ip("link add switch up type bridge", "link add probe type veth")
            self.switch.drop_from([])
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"this kernel or container gives us no namespaces with bridges and nftables: {error}")

    def add(self, start):
        """Calls `start` on a new host, and returns the daemon that it made."""
        number, host = len(self.namespaces) + 1, Namespace()
        address = self.cluster.host = f"192.0.2.{number}"
        self.switch.ip(f"link add port{number} up master switch type veth peer name eth0 netns {host.path}")
        host.ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        with host.entered():
            daemon = start()
        self.namespaces[daemon], self.addresses[daemon] = host, address
        return daemon

    def grow(self, managers, agents):
        for start in [self.cluster.add_manager] * managers + [self.cluster.add_agent] * agents:
            self.add(start)
        return self.cluster

    def cut_off(self, side, one_way=False):
        """Drops the traffic between the daemons of `side` and the rest. With `one_way`, `side` still hears the rest."""
        for daemon, host in self.namespaces.items():
            deaf_to = [other for other in self.namespaces if (other in side) != (daemon in side)]
            host.drop_from([] if one_way and daemon in side else [self.addresses[other] for other in deaf_to])

    def heal(self):
        self.cut_off([])

    def close(self):
        for namespace in [self.switch, *self.namespaces.values()]:
            namespace.file.close()
