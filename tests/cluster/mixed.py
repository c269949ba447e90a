"""What the tests of several releases share."""

import threading
import time

from helpers import write_stack

from tools.rig.ballast import deploy_ballast, write_ballast
from tools.rig.cluster import BIN, start_time, wait_for

NEW = BIN
# Each task appends its name and pid to a file, so that a restart shows whatever the managers say.
SHOP = """
x-serve: &serve
  runtime: process
  command: [sh, -c, 'echo $$PADDOCK_SERVICE $$$$ >>{starts}; echo up $$TIER; exec sleep 600']
services:
  web:
    <<: *serve
    labels: {{tier: web, both: container}}
    environment: {{TIER: '{{{{index .Service.Labels "tier"}}}}'}}
    secrets: [word]
    configs: [page]
    healthcheck: {{test: [CMD, "true"], interval: 1s, start_period: 1m, start_interval: 100ms, retries: 60}}
    deploy: {{replicas: 2, labels: {{owner: shop, both: service}}}}
  each:
    <<: *serve
    labels: {{tier: each}}
    deploy: {{mode: global, labels: {{owner: shop}}}}
  migrate:
    runtime: process
    command: [sh, -c, 'echo $$PADDOCK_SERVICE $$$$ >>{starts}']
    labels: {{tier: job}}
    secrets: [word]
    deploy: {{mode: replicated-job, labels: {{owner: shop}}}}
secrets: {{word: {{file: word}}}}
configs: {{page: {{content: hello}}}}
"""
MOST_WRITES = 2000


class Shop:
    """A deployed stack whose tasks must never restart, and whose job must never run again."""

    def __init__(self, cluster):
        self.cluster, self.starts = cluster, cluster.root / "starts"
        self.starts.touch()
        self.starts.chmod(0o666)
        (cluster.root / "word").write_text("sesame")
        self.file = write_stack(cluster, SHOP.format(starts=self.starts)).rename(cluster.root / "shop.yml")
        self.deploy()
        expected = ["shop_each"] * len(cluster.agents) + ["shop_migrate", "shop_web", "shop_web"]
        wait_for(lambda: sorted(name for name, _ in self.processes()) == expected, "the stack's tasks")
        wait_for(lambda: list(self.processes().values()).count(None) == 1, "the job to end")
        self.first_processes, self.first_tasks = self.processes(), self.tasks()

    def deploy(self, **how):
        return self.cluster.json("stack", "deploy", "-c", self.file, "shop", **how)

    def processes(self):
        """The start time of every process that a task has had, or None if it has ended."""
        lines = [line.split() for line in self.starts.read_text().splitlines()]
        return {(name, int(pid)): start_time(int(pid)) for name, pid in lines}

    def tasks(self):
        return {task["id"]: (task["state"], task["desired"])
                for task in self.cluster.json("stack", "ps", "--all", "shop")}

    def assert_undisturbed(self):
        # A manager knows of a stop or of a new task before any process shows it.
        assert self.tasks() == self.first_tasks
        assert self.processes() == self.first_processes


class Writers:
    """Makes objects of every kind through every manager, with each ctl in turn, and remembers those acknowledged."""

    KINDS = ["service", "secret", "config", "network", "volume"]

    def __init__(self, cluster, ctls):
        self.cluster, self.ctls, self.acknowledged, self.errors = cluster, ctls, [], []
        self.stopping = threading.Event()
        self.content = cluster.root / "content"
        self.content.write_text("content")
        self.threads = [threading.Thread(target=self.write, args=[manager]) for manager in cluster.managers]

    def arguments(self, kind, name):
        return {"service": ["--detach", "--name", name, "--replicas", 0, "--label", "a=b", "--process", "--", "true"],
                "network": [name], "volume": ["--node", "a1", name]}.get(kind, [name, self.content])

    def write(self, manager):
        for number in range(MOST_WRITES):
            if self.stopping.wait(0.05):
                return
            kind, name = self.KINDS[number % len(self.KINDS)], f"{manager.name}-{number}"
            try:
                result = self.cluster.try_ctl(kind, "create", *self.arguments(kind, name), via=manager,
                                              programs=self.ctls[number % len(self.ctls)])
            except Exception as error:  # a thread's exception would not fail the test
                self.errors.append(repr(error))
                return
            if result.returncode == 0:
                self.acknowledged.append((kind, name))
            elif result.returncode != 3:  # 3 is for a manager that is away, or has no leader
                self.errors.append(f"{result.args}: {result.stderr}")

    def wait_for_more(self):
        goal = len(self.acknowledged) + 10
        wait_for(lambda: self.errors or len(self.acknowledged) >= goal, "more writes")
        assert self.errors == []

    def assert_none_is_lost(self):
        assert self.errors == []
        for manager in self.cluster.managers:
            listed = {(kind, row["name"]) for kind in self.KINDS for row in self.cluster.json(kind, "ls", via=manager)}
            assert set(self.acknowledged) <= listed

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        for thread in self.threads:
            thread.join()


def status(cluster, via=None):
    """As this release's ctl shows it."""
    return cluster.json("cluster", "status", via=via, programs=NEW)


def releases(cluster, noun, via=None):
    return {row["name"]: row["release"] for row in cluster.json(noun, "ls", via=via, programs=NEW)}


def wait_for_version(cluster, version):
    wait_for(lambda: status(cluster)["version"] == version, f"cluster version {version}")


def make_leader(cluster, manager):
    """A transfer fails while the manager has yet to catch up, so it is repeated."""
    def leads():
        return cluster.leader() is manager or cluster.try_ctl("manager", "transfer", manager.name).returncode == 0

    wait_for(lambda: leads() and cluster.leader() is manager, f"{manager.name} to lead", every_s=0.2)


def compact_past(cluster, index):
    """Writes until the leader has a snapshot and has dropped the entry after `index`. Returns the snapshot's index."""
    leader, ballast = cluster.leader(), write_ballast(cluster, services=1, variables=4, value_size=100000)
    # At most 4 MiB of entries are kept behind a snapshot.
    for _ in range(12):
        deploy_ballast(cluster, ballast, "ballast", via=leader)
    enough = cluster.json("cluster", "status", via=leader)["index"]
    assert enough > index

    def snapshot_index():
        deploy_ballast(cluster, ballast, "ballast", via=leader)
        found = cluster.json("cluster", "status", via=leader)["snapshot_index"]
        return found if found >= enough else None

    return wait_for(snapshot_index, "a snapshot")


def own_view(cluster, manager, programs):
    """What one manager holds, as that ctl lists it. The first read brings the manager up to date."""
    def read(*command):
        return cluster.json(*command, "--stale", via=manager, programs=programs)

    services = [row["name"] for row in cluster.json("service", "ls", via=manager, programs=programs)]
    view = {noun: read(noun, "ls") for noun in ("stack", "service", "secret", "config", "network", "volume", "context")}
    return {**view, "tasks": read("task", "ls", "--all"), "specs": services and read("service", "inspect", *services),
            "events": cluster.ctl("cluster", "events", "--stale", via=manager, programs=programs)}


def assert_managers_agree(cluster, programs):
    """A report may be committed between two managers' answers, so a difference counts only if it lasts."""
    deadline = time.monotonic() + 20
    while True:
        first, *others = [own_view(cluster, manager, programs) for manager in cluster.managers if manager.is_running]
        if all(other == first for other in others) or time.monotonic() > deadline:
            break
    assert others and others == [first] * len(others)
