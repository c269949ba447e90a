"""What the users of the long run's cluster do. Every object has a new name, so that whatever is kept by name shows."""

import http.client
import itertools
import json
import random
from collections import Counter
from typing import Any, Callable, Optional

from tools.rig.cluster import Cluster, Daemon
from tools.rig.docker_api import Api
from tools.rig.registry import write_layout

STEADY, STEADY_PORT = "steady", 8000
SERVE = "echo $PADDOCK_TASK | tee /tmp/index.html; exec httpd -f -v -h /tmp"
MOST_STACKS = MOST_JOBS = 3
AUDIT_RECORDS = 10_000


class Workload:
    def __init__(self, cluster: Cluster, choose: random.Random) -> None:
        self.cluster, self.choose = cluster, choose
        self.image = write_layout(cluster.root / "image", StopSignal="SIGKILL")
        self.numbers = itertools.count(1)
        self.stacks: list[str] = []
        self.jobs: list[str] = []
        self.tried: Counter[str] = Counter()
        self.done: Counter[str] = Counter()
        self.actions: list[Callable[[], bool]] = [
            self.deploy, self.update, self.scale, self.remove, self.run_job, self.rotate_secret, self.restart_task,
            self.exec, self.read_logs, self.fetch_page, self.list_objects, self.list_as_docker]

    def begin(self) -> None:
        """Starts the service that stays, and fills the audit trail, which would otherwise grow for hours."""
        self.cluster.ctl("service", "create", "--name", STEADY, "--mode", "global", "--publish", f"{STEADY_PORT}:80",
                         "--restart-delay", "1s", self.image, "sh", "-c", SERVE.replace(" -v", ""))
        api = Api.of(self.cluster.leader())
        for number in range(AUDIT_RECORDS // 2):
            api.post("/configs/create", {"Name": f"filler{number}", "Data": "eA=="})
            api.delete(f"/configs/filler{number}")

    def act(self) -> None:
        """Does one thing at random. It may fail, since a fault may be in the way."""
        action = self.choose.choice(self.actions) if self.stacks else self.deploy
        self.tried[action.__name__] += 1
        self.done[action.__name__] += action()

    def clear(self) -> bool:
        """Asks for the removal of all that `act` has made. Returns whether nothing was left."""
        self.stacks, self.jobs = [], []
        for noun in "stack", "service", "secret", "config", "network", "volume":
            left = [each for each in self.cluster.json(noun, "ls") if each["name"] not in (STEADY, "default")]
            for each in left:
                self.ask(noun, "rm", *(["--node", each["node"]] if noun == "volume" else []), each["name"])
            if left:
                return False
        return True

    def manager(self) -> Daemon:
        return self.choose.choice([manager for manager in self.cluster.managers if manager.is_running])

    def ask(self, *arguments: Any) -> bool:
        return self.cluster.try_ctl("--timeout", "3s", *arguments, via=self.manager()).returncode == 0

    def new_file(self, content: Optional[str] = None) -> str:
        path = self.cluster.root / "input"
        path.write_text(content or str(next(self.numbers)))
        return str(path)

    def web(self) -> str:
        return f"{self.choose.choice(self.stacks)}_web"

    def stack_file(self, name: str) -> str:
        policy = {"restart_policy": {"delay": "1s"},
                  "update_config": {"order": self.choose.choice(["start-first", "stop-first"]), "monitor": "1s"}}
        common = {"image": self.image, "command": ["sh", "-c", SERVE.replace("$", "$$")]}
        web = {**common, "networks": ["front", "back"], "ports": [f"{10_000 + int(name[1:]) % 20_000}:80"],
               "secrets": [name], "configs": ["settings"], "environment": {"VERSION": str(next(self.numbers))},
               "healthcheck": {"test": ["CMD", "test", "-e", "/tmp/index.html"], "interval": "10s",
                               "start_period": "30s", "start_interval": "1s"},
               "deploy": {**policy, "replicas": 2, "resources": {"limits": {"memory": "64M"}}}}
        store = {**common, "networks": ["back"], "volumes": ["data:/data"],
                 "deploy": {"restart_policy": policy["restart_policy"]}}
        return self.new_file(json.dumps({
            "services": {"web": web, "store": store}, "networks": {"front": {}, "back": {"internal": True}},
            "volumes": {"data": {}}, "secrets": {name: {"external": True}},
            "configs": {"settings": {"content": str(next(self.numbers))}}}))

    def deploy(self) -> bool:
        if len(self.stacks) == MOST_STACKS:
            self.remove()
        name = f"s{next(self.numbers)}"
        if not (self.ask("secret", "create", name, self.new_file())
                and self.ask("stack", "deploy", "--detach", "-c", self.stack_file(name), name)):
            return False
        self.stacks.append(name)
        return True

    def update(self) -> bool:
        name = self.choose.choice(self.stacks)
        return self.ask("stack", "deploy", "--detach", "-c", self.stack_file(name), name)

    def scale(self) -> bool:
        return self.ask("service", "scale", "--detach", f"{self.web()}={self.choose.randint(1, 4)}")

    def remove(self) -> bool:
        return self.ask("stack", "rm", "--detach", self.stacks.pop(0))

    def run_job(self) -> bool:
        if len(self.jobs) == MOST_JOBS:
            self.ask("service", "rm", "--detach", self.jobs.pop(0))
        self.jobs.append(f"job{next(self.numbers)}")
        return self.ask("service", "create", "--detach", "--name", self.jobs[-1], "--mode", "replicated-job",
                        "--replicas", 2, "--restart-delay", "1s", self.image, "seq", 1000)

    def rotate_secret(self) -> bool:
        return self.ask("secret", "update", "--detach", self.choose.choice(self.stacks), self.new_file())

    def restart_task(self) -> bool:
        return self.ask("task", "restart", "--detach", f"{self.web()}.1")

    def exec(self) -> bool:
        return self.ask("task", "exec", f"{self.web()}.1", "--", "cat", "/settings")

    def read_logs(self) -> bool:
        return self.ask("stack", "logs", self.choose.choice(self.stacks))

    def fetch_page(self) -> bool:
        return self.ask("task", "exec", f"{self.web()}.1", "--", "timeout", 2, "wget", "-qO-", "http://store/")

    def list_objects(self) -> bool:
        listings = ["service ls", "task ls", "task stats", "node ls", "image ls", "cluster events", "cluster audit"]
        return self.ask(*self.choose.choice(listings).split())

    def list_as_docker(self) -> bool:
        api = Api.of(self.manager())
        try:
            return all(api.ask("GET", path).status == 200 for path in ("/services", "/tasks", "/nodes", "/networks"))
        except (OSError, http.client.HTTPException):
            return False
