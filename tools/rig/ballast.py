"""Makes a cluster's state and log large, with services that run nothing."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Optional

from tools.rig.cluster import Cluster, Daemon

MIB = 1 << 20


def write_ballast(cluster: Cluster, services: int, variables: int, value_size: int) -> Path:
    """Writes a stack file. Deploying it again under the same name makes the log grow, and not the state."""
    environment = {f"V{number}": f"{number:0{value_size}}" for number in range(variables)}
    service = {"runtime": "process", "command": ["true"], "environment": environment, "deploy": {"replicas": 0}}
    path = cluster.root / f"ballast-{services}-{variables}-{value_size}.json"
    path.write_text(json.dumps({"services": {f"s{number}": service for number in range(services)}}))
    return path


def deploy_ballast(cluster: Cluster, path: Path, stack: str, via: Optional[Daemon] = None) -> None:
    cluster.ctl("stack", "deploy", "--detach", "-c", path, stack, via=via)


def stored_size(manager: Daemon, pattern: str = "*") -> list[int]:
    """The size of each of the store's files that matches the pattern. One that is deleted meanwhile is left out."""
    sizes = []
    for path in (manager.directory / "raft").glob(pattern):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sizes


def snapshot_size(manager: Daemon) -> int:
    return max(stored_size(manager, "snapshot-*"), default=0)


def draft_size(manager: Daemon) -> int:
    return sum(stored_size(manager, "draft.mdb"))
