"""Writes the files of tests/data/format-1 anew: python3 -m tools.rig.formats, after make."""

import signal
import tarfile
from pathlib import Path
from typing import Optional

from tools.rig.cluster import Cluster, wait_for

ARCHIVE = Path(__file__).parents[2] / "tests/data/format-1/cluster.tar.xz"


def populate(cluster: Cluster) -> None:
    """Leaves a record of every kind, some in the snapshot and some in entries after it."""
    [manager], [agent] = cluster.managers, cluster.agents
    cluster.ctl("node", "update", "a1", "--label-add", "zone=a")
    cluster.ctl("cluster", "update", "--task-history-limit", 7)
    cluster.ctl("service", "create", "--name", "greeter", "--process", "--", "sh", "-c", "echo hello; exec sleep 600")
    wait_for(lambda: "hello" in cluster.ctl("service", "logs", "greeter"), "the task's output")
    manager.stop(signal.SIGTERM)
    cluster.run("paddock", "manager", "--data-dir", manager.directory, "--force-new-cluster").check_returncode()
    manager.start()
    cluster.wait_until_answering(manager)
    wait_for(lambda: agent.log().count("connected to") > 1, "the agent to return")
    cluster.ctl("service", "create", "--name", "idle", "--replicas", 0, "--process", "--", "true")
    cluster.ctl("context", "create", "viewer", "--expiry", "87600h", "--output", cluster.root / "context")
    cluster.ctl("cluster", "backup", cluster.root / "backup")
    for daemon in (agent, manager):
        daemon.stop(signal.SIGTERM)
    cluster.stop_tasks()


def anonymous(entry: tarfile.TarInfo) -> Optional[tarfile.TarInfo]:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry if entry.isfile() or entry.isdir() else None


def main() -> None:
    cluster = Cluster()
    try:
        populate(cluster.grow(managers=1, agents=1))
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for name in ("m1", "a1", "backup", "backup.key", "context"):
                archive.add(cluster.root / name, name, filter=anonymous)
    finally:
        cluster.close()


if __name__ == "__main__":
    main()
