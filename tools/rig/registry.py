"""A registry on loopback, and images for it that are made from this machine's busybox and redis-server."""

import hashlib
import io
import json
import platform
import re
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from tools.rig.cluster import wait_for

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
ACCOUNTS = {"etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n",
            "etc/group": "root:x:0:\napp:x:1000:\nextra:x:2000:app\n"}


def make_layer(programs: Sequence[str], files: Mapping[str, str]) -> bytes:
    """A tar archive of the programs with their libraries, busybox's applets, and `files`, which maps paths to text."""
    contents = {name: text.encode() for name, text in {**ACCOUNTS, **files}.items()}
    for program in ["busybox", *programs]:
        path = shutil.which(program) or program
        contents[f"bin/{Path(path).name}"] = Path(path).read_bytes()
        for library in re.findall(r"(/\S+) \(0x", subprocess.run(["ldd", path], capture_output=True, text=True).stdout):
            contents[library[1:]] = Path(library).read_bytes()
    applets = subprocess.check_output(["busybox", "--list"], text=True).split()
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        def add(name: str, content: bytes = b"", mode: int = 0o755, **more: Any) -> None:
            entry = tarfile.TarInfo(name)
            for key, value in {"mode": mode, "size": len(content), **more}.items():
                setattr(entry, key, value)
            archive.addfile(entry, io.BytesIO(content))

        for folder in sorted({str(parent) for name in contents for parent in Path(name).parents}):
            add(folder, type=tarfile.DIRTYPE)
        add("tmp", mode=0o1777, type=tarfile.DIRTYPE)
        for name, content in contents.items():
            add(name, content)
        for applet in set(applets) - {"busybox", *programs}:
            add(f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
    return layer.getvalue()


def write_layout(folder: Path, programs: Sequence[str] = (), files: Optional[Mapping[str, str]] = None,
                 more_layers: Sequence[bytes] = (), **config: Any) -> str:
    """Writes an OCI layout whose one image is tagged latest. `config` is as in an image: Cmd, Env, User..."""
    def blob(kind: str, content: Any) -> dict[str, Any]:
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(content)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    layers = [blob("layer.v1.tar", layer) for layer in [make_layer(programs, files or {}), *more_layers]]
    settings = blob("config.v1+json", {"architecture": ARCHITECTURE, "os": "linux", "config": config,
                                       "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]}})
    manifest = blob("manifest.v1+json", {"schemaVersion": 2, "config": settings, "layers": layers})
    manifest["annotations"] = {"org.opencontainers.image.ref.name": "latest"}
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}:latest"


class Registry:
    """A running registry. To put it in a network namespace, give a `prefix` for its commands, and a fixed port."""

    def __init__(self, prefix: Sequence[str] = (), port: int = 0, accounts: str = "") -> None:
        self.prefix, self.root = list(prefix), Path(tempfile.mkdtemp(prefix="paddock-registry-"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.address = f"127.0.0.1:{port or probe.getsockname()[1]}"
        settings = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(self.root / "data")}},
                    "http": {"addr": self.address}}
        if accounts:
            (self.root / "accounts").write_text(accounts)
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(self.root / "accounts")}}
        (self.root / "config.yml").write_text(json.dumps(settings))
        with (self.root / "log").open("w") as log:
            self.process = subprocess.Popen([*self.prefix, "docker-registry", "serve", self.root / "config.yml"],
                                            stdout=log, stderr=log)
        wait_for(lambda: "listening on" in self.log(), "the registry")

    def __enter__(self) -> "Registry":
        return self

    def __exit__(self, *details: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.root)

    def log(self) -> str:
        return (self.root / "log").read_text()

    def push(self, name: str, programs: Sequence[str] = (), files: Optional[Mapping[str, str]] = None,
             flags: Sequence[str] = (), **config: Any) -> str:
        """Returns the image's full name."""
        layout = write_layout(Path(tempfile.mkdtemp(dir=self.root)), programs, files, **config)
        subprocess.run([*self.prefix, "skopeo", "--insecure-policy", "copy", "-q", "--dest-tls-verify=false", *flags,
                        layout, f"docker://{self.address}/{name}"], check=True)
        return f"{self.address}/{name}"

    def push_busybox(self) -> str:
        return self.push("busybox", Cmd=["sleep", "600"], StopSignal="SIGKILL")

    def push_redis(self) -> str:
        return self.push("redis", ["redis-server", "redis-cli"], Cmd=["redis-server", "--protected-mode", "no"],
                         WorkingDir="/data")
