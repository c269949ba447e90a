"""Images of several layers, and a registry in Python that serves them, counts requests, and can stall or go down."""

import base64
import gzip
import hashlib
import io
import json
import re
import select
import socket
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Mapping, Optional, Sequence, Union

from tools.rig.registry import ARCHITECTURE

OCI = "application/vnd.oci.image."
DOCKER = "application/vnd.docker."
SLEEPER = {"Cmd": ["sleep", "600"], "StopSignal": "SIGKILL"}


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def archive(entries: Mapping[str, Union[str, bytes, Mapping[str, Any]]]) -> bytes:
    """A layer. An entry is a file's content, or the attributes of a TarInfo."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for name, given in entries.items():
            content = given.encode() if isinstance(given, str) else given if isinstance(given, bytes) else b""
            entry = tarfile.TarInfo(name)
            for key, value in (given if isinstance(given, Mapping) else {"size": len(content)}).items():
                setattr(entry, key, value)
            tar.addfile(entry, io.BytesIO(content))
    return layer.getvalue()


def compress(layer: bytes, compression: str) -> bytes:
    if compression == "zstd":
        return subprocess.run(["zstd", "-q"], input=layer, stdout=subprocess.PIPE, check=True).stdout
    return gzip.compress(layer, 1, mtime=0) if compression else layer


class Handler(BaseHTTPRequestHandler):
    server: "FakeRegistry"

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def handle(self) -> None:
        if self.request.recv(1, socket.MSG_PEEK) != b"\x16":  # skopeo tries TLS first
            super().handle()

    def answer(self, status: int, kind: str, content: bytes, sent: Optional[int] = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.end_headers()
        self.wfile.write(content[:sent])

    def refuse(self, status: int, code: str, message: str) -> None:
        self.answer(status, "application/json", json.dumps({"errors": [{"code": code, "message": message}]}).encode())

    def send_blob(self, digest: str) -> None:
        registry, content = self.server, self.server.blobs[digest]
        if digest not in registry.stalling:
            return self.answer(200, "application/octet-stream", content)
        self.answer(200, "application/octet-stream", content, len(content) // 2)
        registry.stalled.append(digest)
        while digest in registry.stalling and not select.select([self.request], [], [], 0.05)[0]:
            pass
        registry.stalled.remove(digest)
        if digest not in registry.stalling:
            self.wfile.write(content[len(content) // 2:])

    def do_GET(self) -> None:
        registry = self.server
        asked = re.fullmatch(r"/v2/(.+)/(manifests|blobs)/(.+)", self.path)
        login = "Basic " + base64.b64encode(registry.login.encode()).decode()
        if registry.is_down:
            return self.answer(503, "text/plain", b"")
        if registry.login and self.headers["Authorization"] != login:
            return self.refuse(401, "UNAUTHORIZED", "authentication required")
        if not asked:
            return self.answer(200 if self.path == "/v2/" else 404, "application/json", b"{}")
        name, kind, reference = asked.groups()
        registry.requests.append((kind, reference))
        digest = registry.tags.get(name, "") if reference == "latest" else reference
        if digest not in registry.blobs:
            return self.refuse(404, "MANIFEST_UNKNOWN", "manifest unknown")
        if kind == "blobs":
            return self.send_blob(digest)
        self.answer(200, json.loads(registry.blobs[digest])["mediaType"], registry.blobs[digest])


class FakeRegistry(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, login: str = "") -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.login, self.is_down = login, False  # the login is USER:PASSWORD
        self.blobs: dict[str, bytes] = {}
        self.tags: dict[str, str] = {}
        self.requests: list[tuple[str, str]] = []
        self.stalling: set[str] = set()  # blobs that stop half way, until they are taken out of this set
        self.stalled: list[str] = []  # one for each client that waits for the rest of one
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *details: object) -> None:
        self.stalling.clear()
        self.shutdown()
        self.server_close()

    def add(self, kind: str, content: Union[bytes, dict[str, Any]]) -> dict[str, Any]:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[digest_of(data)] = data
        return {"mediaType": kind, "digest": digest_of(data), "size": len(data)}

    def add_manifest(self, layers: Sequence[bytes], compression: str = "gzip", architecture: str = ARCHITECTURE,
                     is_docker: bool = False, **config: Any) -> dict[str, Any]:
        kinds = ([DOCKER + "distribution.manifest.v2+json", DOCKER + "container.image.v1+json",
                  DOCKER + "image.rootfs.diff.tar.gzip"] if is_docker else
                 [OCI + "manifest.v1+json", OCI + "config.v1+json", f"{OCI}layer.v1.tar+{compression}".rstrip("+")])
        settings = {"architecture": architecture, "os": "linux", "config": {**SLEEPER, **config},
                    "rootfs": {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]}}
        manifest = {"schemaVersion": 2, "mediaType": kinds[0], "config": self.add(kinds[1], settings),
                    "layers": [self.add(kinds[2], compress(layer, compression)) for layer in layers]}
        return {**self.add(kinds[0], manifest), "platform": {"os": "linux", "architecture": architecture}}

    def tag(self, name: str, descriptor: Mapping[str, Any]) -> str:
        """Returns the image's full name."""
        self.tags[name] = descriptor["digest"]
        return f"{self.address}/{name}"

    def push(self, name: str, layers: Sequence[bytes], **how: Any) -> str:
        return self.tag(name, self.add_manifest(layers, **how))

    def push_index(self, name: str, manifests: Sequence[Mapping[str, Any]]) -> str:
        kind = OCI + "index.v1+json"
        return self.tag(name, self.add(kind, {"schemaVersion": 2, "mediaType": kind, "manifests": manifests}))

    def layers_of(self, name: str) -> list[str]:
        return [layer["digest"] for layer in json.loads(self.blobs[self.tags[name]])["layers"]]

    def times_fetched(self, digest: str) -> int:
        return self.requests.count(("blobs", digest))
