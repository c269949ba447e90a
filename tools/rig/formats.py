"""Records what this build leaves on disk as tests/data/format-N, for the tests of later releases to open.

Run `make && python3 -m tools.rig.formats` once for each new snapshot format. It never replaces an archive.
"""

import signal
import sys
import tarfile
from pathlib import Path
from typing import Optional

from tools.rig.cluster import Cluster, wait_for

STACK = """
services:
  web:
    image: box
    labels: {tier: container}
    secrets: [word]
    configs: [page]
    volumes: [{type: volume, source: shared, target: /data, volume: {subpath: web}}]
    logging: {driver: syslog, options: {syslog-address: "udp://127.0.0.1:514"}}
    tty: true
    privileged: true
    deploy: {replicas: 0, labels: {owner: service}}
  report:
    image: box
    deploy: {mode: replicated-job, replicas: 0, endpoint_mode: dnsrr}
    x-paddock: {schedule: {cron: "0 3 29 2 *", timezone: Europe/Berlin}}
volumes: {shared: {driver_opts: {type: none, o: bind, device: /srv}}}
secrets: {word: {file: word}}
configs: {page: {content: hello}}
networks: {default: {labels: {kind: inner}}}
"""


def archive_of(snapshot_format: int) -> Path:
    return Path(__file__).parents[2] / f"tests/data/format-{snapshot_format}/cluster.tar.xz"


def written_format(cluster: Cluster) -> int:
    words = cluster.run("paddock", "--version").stdout.split()
    return int(words[words.index("snapshot") + 1])


def populate(cluster: Cluster) -> None:
    """Leaves a record of every kind, some in the snapshot and some in entries after it."""
    [manager], [agent] = cluster.managers, cluster.agents
    cluster.ctl("node", "update", "a1", "--label-add", "zone=a")
    cluster.ctl("cluster", "update", "--task-history-limit", 7)
    cluster.ctl("service", "create", "--name", "greeter", "--process", "--", "sh", "-c", "echo hello; exec sleep 600")
    wait_for(lambda: "hello" in cluster.ctl("service", "logs", "greeter"), "the task's output")
    (cluster.root / "word").write_text("sesame")
    (cluster.root / "shop.yml").write_text(STACK)
    cluster.ctl("stack", "deploy", "-c", cluster.root / "shop.yml", "shop")
    cluster.ctl("volume", "create", "--node", "a1", "data")
    manager.stop(signal.SIGTERM)
    cluster.run("paddock", "manager", "--data-dir", manager.directory, "--force-new-cluster").check_returncode()
    manager.start()
    cluster.wait_until_answering(manager)
    wait_for(lambda: agent.log().count("connected to") > 1, "the agent to return")
    cluster.ctl("service", "create", "--name", "idle", "--replicas", 0, "--process", "--", "true")
    cluster.ctl("secret", "create", "loose", cluster.root / "word")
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
        path = archive_of(written_format(cluster))
        if path.exists():
            sys.exit(f"{path} exists, and is never replaced: later releases must go on opening it")
        populate(cluster.grow(managers=1, agents=1))
        path.parent.mkdir(exist_ok=True)
        with tarfile.open(path, "x:xz") as archive:
            for name in ("m1", "a1", "backup", "backup.key", "context"):
                archive.add(cluster.root / name, name, filter=anonymous)
    finally:
        cluster.close()


if __name__ == "__main__":
    main()
