"""A TCP relay in front of a manager, which can drop what one process sends. It needs no privileges."""

import select
import socket
import threading
from pathlib import Path


def owns_connection(pid, client, server):
    """Whether the process has the socket that dials from `client` to `server`."""
    def encode(address):
        return f"{socket.inet_aton(address[0])[::-1].hex().upper()}:{address[1]:04X}"

    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1:3] == [encode(client), encode(server)]}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if str(descriptor.readlink()) in sockets:
                return True
        except OSError:
            pass
    return False


class Proxy:
    def __init__(self, host, target_port):
        self.listener = socket.create_server((host, 0))
        self.address = f"{host}:{self.listener.getsockname()[1]}"
        self.target = (host, target_port)
        self.cut_from = None
        self.clients = {}
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def hang_up_on(self, pid):
        """Ends the connections that the process has dialled, and returns how many there were."""
        owned = [client for client, ends in self.clients.copy().items() if owns_connection(pid, *ends)]
        for client in owned:
            client.shutdown(socket.SHUT_RDWR)
        return len(owned)

    def accept(self):
        try:
            while True:
                threading.Thread(target=self.relay, args=self.listener.accept(), daemon=True).start()
        except OSError:
            pass

    def relay(self, client, source):
        is_cut = None
        self.clients[client] = (source, client.getsockname())
        try:
            with client, socket.create_connection(self.target) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    for end in select.select([client, server], [], [])[0]:
                        data = end.recv(65536)
                        if self.cut_from and is_cut is None:
                            is_cut = owns_connection(self.cut_from, source, client.getsockname())
                        if not data or (is_cut and not self.cut_from):
                            return
                        if not is_cut:
                            (server if end is client else client).sendall(data)
        except OSError:
            pass
        finally:
            del self.clients[client]
