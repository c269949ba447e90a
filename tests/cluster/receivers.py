"""Stand-ins for a syslog server and for journald, and parsers of what they receive."""

import re
import select
import socket
import struct

from tools.rig.cluster import wait_for

RFC5424 = re.compile(rb"<(?P<priority>\d+)>1 (?P<time>\S+Z) (?P<host>\S+) (?P<app>\S+) (?P<pid>\d+) - "
                     rb"\[paddock@32473 (?P<fields>[^]]*)\] (?P<text>.*)", re.DOTALL)


class Receiver:
    """Listens from `open` on, and reads only while a test waits for messages."""

    def __init__(self, cluster, scheme, name="receiver", port=5514):
        self.is_stream = scheme in ("tcp", "unix")
        self.is_remote = scheme in ("tcp", "udp")
        self.where = (cluster.host, port) if self.is_remote else str(cluster.root / name)
        self.address = f"{scheme}://{cluster.host}:{port}" if self.is_remote else f"{scheme}://{self.where}"
        self.sockets, self.unread, self.messages = [], {}, []

    def open(self):
        listener = socket.socket(socket.AF_INET if self.is_remote else socket.AF_UNIX,
                                 socket.SOCK_STREAM if self.is_stream else socket.SOCK_DGRAM)
        self.sockets = [listener]
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(self.where)
        if self.is_stream:
            listener.listen()
        return self

    def close(self):
        for each in self.sockets:
            each.close()
        self.sockets = []

    def __enter__(self):
        return self

    def __exit__(self, *unused):
        self.close()

    def read(self, ready):
        if not self.is_stream:
            self.messages.append(ready.recv(1 << 17))
        elif ready is self.sockets[0]:
            self.sockets.append(ready.accept()[0])
        elif data := ready.recv(1 << 20):
            *lines, self.unread[ready] = (self.unread.get(ready, b"") + data).split(b"\n")
            self.messages += lines
        else:
            self.sockets.remove(ready)
            ready.close()

    def until(self, ending):
        """Returns the new messages, once the last of them has this ending."""
        def has_come():
            while ready := select.select(self.sockets, [], [], 0.02)[0]:
                self.read(ready[0])
            return self.messages and self.messages[-1].endswith(ending)

        wait_for(has_come, f"a message that ends in {ending}", 0)
        found, self.messages = self.messages, []
        return found


def parse_syslog(message):
    parts = {key: value.decode() for key, value in RFC5424.fullmatch(message).groupdict().items()}
    return {**parts, **dict(re.findall(r'(\w+)="([^"]*)"', parts["fields"]))}


def parse_journal(message):
    """Follows systemd's "Native Journal Protocol"."""
    fields = {}
    while message:
        line, message = message.split(b"\n", 1)
        name, equals, value = line.partition(b"=")
        if not equals:
            [size] = struct.unpack("<Q", message[:8])
            value, end, message = message[8:8 + size], message[8 + size:9 + size], message[9 + size:]
            assert end == b"\n"
        assert name.decode() not in fields
        fields[name.decode()] = value.decode()
    return fields
