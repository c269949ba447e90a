"""Just enough of the protocol to ask for what no Paddock program would."""

import re
import socket
import ssl
import struct
import subprocess

import msgpack
from helpers import REPOSITORY

HELLO, REQUEST, ITEM, REPLY, REFUSAL = range(5)
KIND, CALL, METHOD, STATUS, MESSAGE, ONCE, TIMEOUT, STALE, VERSION, OLDEST, ADDRESS, CLUSTER_VERSION = range(1, 13)
INVALID, DENIED, REMOVED, UNSUPPORTED = 2, 6, 7, 8
METHODS = {name.lower().replace("_", "-"): int(number) for name, number in
           re.findall(r"METHOD_(\w+) = (\d+)", (REPOSITORY / "proto/wire/methods.h").read_text())}


def unpack(data):
    return msgpack.unpackb(data, strict_map_key=False) if data else None


def read_record(path):
    return unpack(path.read_bytes()[20:])


def credentials_in(identity_file, path):
    """Writes a PEM file with an identity's key and chain."""
    identity = read_record(identity_file)
    path.write_text(identity[2] + identity[3] + identity[4])
    return path


def credentials_of(daemon):
    return credentials_in(daemon.directory / "identity", daemon.cluster.root / f"{daemon.name}.pem")


def new_context(cluster, name, role, *flags):
    path = cluster.root / name
    cluster.ctl("context", "create", name, "--role", role, "--output", path, *flags)
    return credentials_in(path, cluster.root / f"{name}.pem")


def self_signed(cluster, role):
    """A certificate that claims a role in this very cluster, which its CA never signed."""
    path = cluster.root / f"self-{role}.pem"
    subject = f"/O={cluster.json('cluster', 'status')['id']}/OU={role}/CN={'1' * 16}"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", subject, "-keyout", path, "-out", f"{path}.crt"], check=True, capture_output=True)
    authority = read_record(cluster.managers[0].directory / "identity")[4]
    path.write_text(path.read_text() + (cluster.root / f"{path.name}.crt").read_text() + authority)
    return path


def dial(manager):
    host, port = manager.address.split(":")
    stream = socket.create_connection((host, int(port)), timeout=30)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each hello waits for a delayed acknowledgement
    return stream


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

    def hello(self, version=1, address=""):
        """Exchanges hellos. Ours names no release, like 1.0.0's, unless we pose as a manager, which must be new."""
        self.send({VERSION: version, OLDEST: version, ADDRESS: address, CLUSTER_VERSION: 99 if address else 0})
        return self.receive()[0]

    def greeted(self, address=""):
        header = self.hello(address=address)
        assert STATUS not in header, header
        return self

    def until(self, kind):
        """Skips to the next frame of that kind."""
        while True:
            header, body = self.receive()
            if header.get(KIND, HELLO) == kind:
                return header, body

    def call(self, method, body, once=0):
        self.send({KIND: REQUEST, CALL: 1, METHOD: method, ONCE: once}, body)
        return self.receive()
