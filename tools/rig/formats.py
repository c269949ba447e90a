"""Records what this build leaves on disk as tests/data/format-N, for the tests of later releases to open.

Run `make && python3 -m tools.rig.formats` once for each new snapshot format. It writes the archives that are
missing, and never replaces one.
"""

import signal
import tarfile
from contextlib import closing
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
TEAM_STACK = """
services:
  ranks:
    image: box
    secrets: [word]
    deploy: {replicas: 2, placement: {constraints: [node.labels.pci==true]}}
    x-paddock: {gang: {name: train, within: rack}, devices: {acme.io/gpu: 1}}
  reader:
    runtime: process
    command: [sh, -c, 'cat "$$PADDOCK_SECRETS/word"; echo; exec sleep 600']
    secrets: [word]
secrets: {word: {file: word}}
networks: {default: {driver_opts: {encrypted: ""}}}
"""


def archive_of(snapshot_format: int, scene: str = "cluster") -> Path:
    return Path(__file__).parents[2] / f"tests/data/format-{snapshot_format}/{scene}.tar.xz"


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


def populate_rotated(cluster: Cluster) -> None:
    """Leaves teams, a gang and an audit trail under rotated keys. The rotation makes the snapshot."""
    cluster.ctl("cluster", "update", "--protected-label", "pci", "--encrypt-networks", "true")
    cluster.ctl("team", "create", "vision", "--quota", "tasks=9", "--grant", "binds")
    (cluster.root / "word").write_text("sesame")
    (cluster.root / "train.yml").write_text(TEAM_STACK)
    cluster.ctl("stack", "deploy", "--detach", "--team", "vision", "-c", cluster.root / "train.yml", "train")
    wait_for(lambda: "sesame" in cluster.ctl("service", "logs", "train_reader"), "the task's output")
    cluster.ctl("cluster", "rotate", "ca")
    cluster.ctl("team", "create", "speech")
    cluster.ctl("context", "create", "ci", "--role", "deployer", "--team", "vision", "--expiry", "87600h",
                "--output", cluster.root / "context")


SCENES = {"cluster": populate, "rotated": populate_rotated}


def anonymous(entry: tarfile.TarInfo) -> Optional[tarfile.TarInfo]:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry if entry.isfile() or entry.isdir() else None


def record(cluster: Cluster, path: Path) -> None:
    cluster.ctl("cluster", "backup", cluster.root / "backup")
    for daemon in cluster.agents + cluster.managers:
        daemon.stop(signal.SIGTERM)
    cluster.stop_tasks()
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "x:xz") as archive:
        for name in ("m1", "a1", "backup", "backup.key", "context"):
            archive.add(cluster.root / name, name, filter=anonymous)


def main() -> None:
    for scene, populate_scene in SCENES.items():
        with closing(Cluster()) as cluster:
            path = archive_of(written_format(cluster), scene)
            if path.exists():
                print(f"{path} exists, and is never replaced: later releases must go on opening it")
                continue
            populate_scene(cluster.grow(managers=1, agents=1))
            record(cluster, path)


if __name__ == "__main__":
    main()
