"""A Kubernetes control plane without kubelets, in a network of its own: one etcd that does not sync, and the API."""

import json
import secrets
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, Iterator, Optional

from tools.bench.peers.api import Json, send, wait_for_answer
from tools.bench.peers.host import inside, new_network, running
from tools.rig.cluster import wait_for

PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "openssl")
HOST = "127.0.0.1"
API_PORT = 6443
CONNECTIONS = 8
TIMEOUT_S = 300
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class ControlPlane:
    def __init__(self, cleanup: ExitStack) -> None:
        self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="paddock-kube-")))
        self.network = cleanup.enter_context(new_network())
        self.token = secrets.token_hex(16)
        self.certificate, self.key = self.directory / "tls.crt", self.directory / "tls.key"
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "rsa:2048", "-subj", "/CN=local",
                        "-addext", f"subjectAltName=IP:{HOST}", "-keyout", self.key, "-out", self.certificate],
                       check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.certificate)
        etcd = f"http://{HOST}:2379"
        cleanup.enter_context(self.daemon(
            "ready to serve client requests", "etcd", f"--data-dir={self.directory / 'etcd'}", "--unsafe-no-fsync",
            f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"))
        tokens = self.write("tokens.csv", f"{self.token},admin,admin,system:masters\n")
        cleanup.enter_context(self.daemon(
            "Serving securely", "kube-apiserver", *self.serving_flags(), f"--secure-port={API_PORT}",
            f"--etcd-servers={etcd}", f"--advertise-address={HOST}", "--endpoint-reconciler-type=none",
            f"--delete-collection-workers={CONNECTIONS}", "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={tokens}", "--service-account-issuer=local", f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount,DefaultTolerationSeconds"))
        wait_for_answer(lambda: self.call("GET", "/readyz") and self.call("GET", "/api/v1/namespaces/default"),
                        "kube-apiserver")

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text)
        return path

    def serving_flags(self) -> list[str]:
        return [f"--bind-address={HOST}", f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={self.key}"]

    @contextmanager
    def daemon(self, ready_line: str, *command: str) -> Iterator[None]:
        log = self.directory / f"{command[0]}.log"
        with ExitStack() as cleanup:
            with inside(self.network):
                process = cleanup.enter_context(running(command, log))
            wait_for(lambda: ready_line in log.read_text() or process.poll() is not None, command[0], every_s=0.005)
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited: {log.read_text()[-2000:]}")
            yield

    @contextmanager
    def scheduler(self) -> Iterator[None]:
        """Entered as kube-scheduler begins to schedule: it fills its caches, and then takes the leader's lease."""
        kubeconfig = self.write("kubeconfig", json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": {"server": f"https://{HOST}:{API_PORT}",
                                                       "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "local", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}]}))
        configuration = self.write("scheduler.json", json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            # The default limit of 50 requests a second would be all that was measured.
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 10_000, "burst": 10_000},
            # A lease of its own, so that it does not wait for its predecessor's to end.
            "leaderElection": {"resourceName": f"scheduler-{secrets.token_hex(4)}", "leaseDuration": "10m",
                               "renewDeadline": "5m", "retryPeriod": "1m"}}))
        with self.daemon("uccessfully acquired lease", "kube-scheduler", f"--config={configuration}",
                         *self.serving_flags()):
            yield

    def connect(self) -> "closing[HTTPSConnection]":
        connection = HTTPSConnection(HOST, API_PORT, context=self.tls, timeout=TIMEOUT_S)
        with inside(self.network):
            connection.connect()
        return closing(connection)

    def send(self, connection: HTTPSConnection, method: str, path: str, body: Optional[Json] = None,
             accept: str = "application/json") -> HTTPResponse:
        return send(connection, method, path, body, {"Authorization": f"Bearer {self.token}", "Accept": accept})

    def call(self, method: str, path: str) -> bytes:
        with self.connect() as connection:
            return self.send(connection, method, path).read()

    def items(self, path: str) -> Any:
        return json.loads(self.call("GET", path))["items"]

    @contextmanager
    def watch(self, query: str) -> Iterator[HTTPResponse]:
        """An event a line."""
        with self.connect() as connection:
            yield self.send(connection, "GET", f"{query}&watch=true", accept=METADATA_ONLY)

    def create_all(self, path: str, objects: list[Json]) -> None:
        remaining = list(reversed(objects))

        def create() -> None:
            with self.connect() as connection:
                while True:
                    try:
                        body = remaining.pop()
                    except IndexError:
                        return
                    self.send(connection, "POST", path, body, METADATA_ONLY).read()

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            try:
                for writer in [pool.submit(create) for _ in range(CONNECTIONS)]:
                    writer.result()
            finally:
                remaining.clear()
