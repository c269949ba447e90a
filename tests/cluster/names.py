"""A DNS client that asks from inside a task's network namespace, and a name server for the tests to forward to."""

import heapq
import os
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from hosts import CLONE_NEWNET, checked, coming_back, libc

from tools.rig.cluster import is_alive

GATEWAY, LOOPBACK = "169.254.0.53", "127.0.0.11"
UDP, TCP = socket.SOCK_DGRAM, socket.SOCK_STREAM
A, PTR, MX, AAAA = 1, 12, 15, 28
SERVFAIL, NXDOMAIN = "SERVFAIL", "NXDOMAIN"
SO_RCVBUFFORCE = 33
LARGE_COUNT = 200


@contextmanager
def inside(task):
    with coming_back(), open(f"/proc/{task['pid']}/ns/net") as namespace:
        checked(libc.setns(namespace.fileno(), CLONE_NEWNET))
        yield


def roomy_socket(kind):
    made = socket.socket(type=kind)
    made.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22)
    return made


def connect(task, server=GATEWAY, kind=UDP):
    with inside(task):
        client = roomy_socket(kind)
    client.settimeout(20)
    client.connect((server, 53))
    return client


def send(client, message):
    client.sendall(message if client.type == UDP else struct.pack("!H", len(message)) + message)


def receive_exactly(client, size):
    data = b""
    while len(data) < size and (more := client.recv(size - len(data))):
        data += more
    return data


def receive(client):
    if client.type == UDP:
        return client.recv(65535)
    return receive_exactly(client, int.from_bytes(receive_exactly(client, 2), "big"))


def query(name, kind=A, number=1):
    if kind == PTR:
        name = ".".join([*reversed(name.split(".")), "in-addr.arpa"])
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", number, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def read_name(message, at):
    """Returns the name at that offset, and the offset after it."""
    if message[at] >= 0xc0:
        return read_name(message, int.from_bytes(message[at:at + 2], "big") & 0x3fff)[0], at + 2
    if message[at] == 0:
        return "", at + 1
    rest, end = read_name(message, at + 1 + message[at])
    return f"{message[at + 1:at + 1 + message[at]].decode()}.{rest}".rstrip("."), end


def answers(reply):
    """The set of addresses or names in a reply, or its error."""
    if reply[3] & 0xf:
        return {2: SERVFAIL, 3: NXDOMAIN}[reply[3] & 0xf]
    found, at = set(), read_name(reply, 12)[1] + 4
    for _ in range(int.from_bytes(reply[6:8], "big")):
        at = read_name(reply, at)[1] + 10
        kind, _, _, size = struct.unpack("!HHIH", reply[at - 10:at])
        found.add(socket.inet_ntoa(reply[at:at + size]) if kind == A else read_name(reply, at)[0])
        at += size
    return found


def ask(task, name, kind=A, server=GATEWAY, over=UDP):
    """Asks once, so a lost query is a timeout."""
    with connect(task, server, over) as client:
        send(client, query(name, kind))
        return answers(receive(client))


def ask_at_once(task, names, server=GATEWAY, over=UDP):
    with connect(task, server, over) as client:
        for number, name in enumerate(names):
            send(client, query(name, number=number))
        replies = [receive(client) for _ in names]
    assert len({reply[:2] for reply in replies}) == len(names)
    return [answers(reply) for reply in replies]


def name_servers(agent):
    """The pids of that agent's name servers."""
    def is_one(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() == b"paddock-dns\0%s\0" % bytes(agent.directory.resolve())
        except OSError:
            return False

    return [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and is_one(pid) and is_alive(int(pid))]


class Upstream:
    """
    Serves UDP and TCP in the caller's namespace, and gives `answer` for the names under `test`. The first label may be
    after-MILLISECONDS, never, or large.
    """

    def __init__(self, address, answer):
        self.answer, self.asked, self.stopping, self.threads = answer, [], threading.Event(), []
        self.sockets = [roomy_socket(UDP), roomy_socket(TCP)]
        for server in self.sockets:
            server.settimeout(0.02)
            server.bind((address, 53))
        self.sockets[1].listen(1024)

    def reply(self, message, kind):
        """Returns the seconds to wait, and the reply."""
        name, end = read_name(message, 12)
        self.asked.append(name)
        first = name.split(".")[0]
        found = [f"198.51.100.{number}" for number in range(LARGE_COUNT)] if first == "large" else [self.answer]
        is_cut, exists = first == "large" and kind == UDP, name.endswith(".test")
        found = found if exists and not is_cut and message[end:end + 2] == b"\0\1" else []
        head = struct.pack("!5H", 0x8180 | is_cut << 9 | 3 * (not exists), 1, len(found), 0, 0)
        records = b"".join(bytes.fromhex("c00c 0001 0001 00000005 0004") + socket.inet_aton(each) for each in found)
        delay = int(first[6:]) / 1000 if first.startswith("after-") else float("inf") if first == "never" else 0
        return delay, message[:2] + head + message[12:end + 4] + records

    def serve_datagrams(self):
        waiting = []
        while not self.stopping.is_set():
            with suppress(TimeoutError):
                message, asker = self.sockets[0].recvfrom(4096)
                delay, reply = self.reply(message, UDP)
                heapq.heappush(waiting, (time.monotonic() + delay, reply, asker))
            while waiting and waiting[0][0] <= time.monotonic():
                self.sockets[0].sendto(*heapq.heappop(waiting)[1:])

    def serve_connection(self, client):
        with client, suppress(ConnectionError):
            delay, reply = self.reply(receive(client), TCP)
            if not self.stopping.wait(min(delay, 60)):
                send(client, reply)

    def serve_connections(self):
        while not self.stopping.is_set():
            with suppress(TimeoutError):
                self.start(self.serve_connection, self.sockets[1].accept()[0])

    def start(self, work, *arguments):
        self.threads.append(threading.Thread(target=work, args=arguments))
        self.threads[-1].start()

    def __enter__(self):
        self.start(self.serve_datagrams)
        self.start(self.serve_connections)
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        for server in self.sockets:
            server.close()
