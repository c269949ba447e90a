"""Just enough of the protocol to ask for what no Paddock program would."""

import socket
import ssl
import struct

import msgpack

HELLO, REQUEST, ITEM, REPLY, REFUSAL = range(5)
KIND, CALL, METHOD, STATUS, MESSAGE, ONCE, VERSION, OLDEST = 1, 2, 3, 4, 5, 6, 9, 10
INVALID, DENIED, UNSUPPORTED = 2, 6, 8


def unpack(data):
    return msgpack.unpackb(data, strict_map_key=False) if data else None


def credentials_of(daemon):
    """A PEM file with a daemon's key and chain."""
    identity = unpack((daemon.directory / "identity").read_bytes()[20:])
    path = daemon.cluster.root / f"{daemon.name}.pem"
    path.write_text(identity[2] + identity[3] + identity[4])
    return path


def dial(manager):
    host, port = manager.address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


class Connection:
    def __init__(self, stream):
        self.stream, self.file = stream, stream.makefile("rb")

    @classmethod
    def over_tls(cls, manager, credentials=None, newest=ssl.TLSVersion.TLSv1_3):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, newest
        if credentials:
            context.load_cert_chain(credentials)
        return cls(context.wrap_socket(dial(manager)))

    @classmethod
    def over_socket(cls, manager):
        stream = socket.socket(socket.AF_UNIX)
        stream.settimeout(30)
        stream.connect(str(manager.directory / "ctl.sock"))
        return cls(stream)

    def send(self, header, body=None):
        packed = msgpack.packb(header)
        frame = struct.pack(">I", len(packed)) + packed + (b"" if body is None else msgpack.packb(body))
        self.stream.sendall(struct.pack(">I", len(frame)) + frame)

    def receive(self):
        prefix = self.file.read(8)
        if len(prefix) < 8:
            raise ConnectionError("closed")
        size, header_size = struct.unpack(">II", prefix)
        return unpack(self.file.read(header_size)), unpack(self.file.read(size - 4 - header_size))

    def hello(self, version=1):
        self.send({VERSION: version, OLDEST: version})
        return self.receive()[0]

    def call(self, method, body, once=0):
        self.send({KIND: REQUEST, CALL: 1, METHOD: method, ONCE: once}, body)
        return self.receive()
