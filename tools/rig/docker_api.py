"""Talks to a manager's Docker API: by plain HTTP, or with real clients."""

import http.client
import json
import os
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Optional
from urllib.parse import urlencode

from tools.rig.cluster import PATIENCE_S, Daemon
from tools.rig.sockets import short_path


def client_program(name: str) -> Optional[str]:
    """Finds `docker` or `traefik`, first in the folder that PADDOCK_CLIENTS names."""
    return shutil.which(name, path=os.environ.get("PADDOCK_CLIENTS")) or shutil.which(name)


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


class Api:
    """Docker's API at a Unix socket. Keyword arguments become the query, as JSON unless they are text."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, manager: Daemon) -> "Api":
        return cls(manager.directory / "docker.sock")

    def connect(self) -> socket.socket:
        peer = socket.socket(socket.AF_UNIX)
        try:
            with short_path(self.path) as address:
                peer.connect(address)
        except OSError:
            peer.close()
            raise
        peer.settimeout(PATIENCE_S)
        return peer

    def open(self, method: str, path: str, body: Any = None, headers: Optional[dict[str, str]] = None,
             **query: Any) -> http.client.HTTPResponse:
        """Sends a request, and returns the answer unread. A body that is not bytes is sent as JSON."""
        arguments = {key: value if isinstance(value, str) else json.dumps(value) for key, value in query.items()}
        connection = http.client.HTTPConnection("docker")
        with closing(self.connect()) as connection.sock:  # the answer keeps the socket open
            connection.request(method, f"{path}?{urlencode(arguments)}" if query else path,
                               body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
                               {"Content-Type": "application/json", **(headers or {})})
            return connection.getresponse()

    def ask(self, method: str, path: str, body: Any = None, headers: Optional[dict[str, str]] = None,
            **query: Any) -> Answer:
        with self.open(method, path, body, headers, **query) as answer:
            return Answer(answer.status, answer.headers, answer.read())

    def call(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Returns the JSON of an answer that must be a success."""
        answer = self.ask(method, path, body, None, **query)
        if answer.status >= 300:
            raise RuntimeError(f"{method} {path} gave {answer.status}: {answer.body!r}")
        return answer.json

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, None, **query)

    def post(self, path: str, body: Any = None, **query: Any) -> Any:
        return self.call("POST", path, body, **query)

    def delete(self, path: str, **query: Any) -> Any:
        return self.call("DELETE", path, None, **query)

    def environment(self) -> dict[str, str]:
        """Points a client at this socket, and at none of the user's own settings."""
        inherited = {key: value for key, value in os.environ.items()
                     if not key.startswith("DOCKER_") and not key.endswith("_CA_BUNDLE")}
        return {**inherited, "DOCKER_HOST": f"unix://{self.path}",
                "DOCKER_CONFIG": str(self.path.parent / "docker-config")}

    def try_cli(self, *arguments: Any, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        return subprocess.run([client_program("docker") or "docker", *map(str, arguments)], input=stdin, text=True,
                              capture_output=True, env=self.environment(), timeout=2 * PATIENCE_S)

    def cli(self, *arguments: Any, stdin: str = "") -> str:
        result = self.try_cli(*arguments, stdin=stdin)
        if result.returncode != 0:
            raise RuntimeError(f"docker {arguments} gave {result.returncode}: {result.stderr}")
        return result.stdout.strip()
