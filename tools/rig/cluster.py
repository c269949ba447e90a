"""Real managers and agents on loopback, for the cluster tests and the benchmarks."""

import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

T = TypeVar("T")
BIN = Path(os.environ.get("PADDOCK_BIN", "build/bin")).resolve()
PATIENCE_S = 60


def wait_for(condition: Callable[[], Optional[T]], what: str = "a condition", every_s: float = 0.05,
             patience_s: float = PATIENCE_S) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience_s
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(every_s)


def proc_field(pid: int, field: str, file: str = "status") -> str:
    """One line of a file in /proc/PID, or "" if the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    except OSError:
        return ""
    return next(line.split(":", 1)[1].strip() for line in lines if line.startswith(field + ":"))


def is_alive(pid: int) -> bool:
    return proc_field(pid, "State")[:1] not in ("", "Z", "X")


def start_time(pid: int) -> Optional[int]:
    """When a process started, in ticks since boot, or None if it has ended. It tells apart two that share a pid."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return None
    return None if state in "ZX" else int(fields[18])


def manager_port(number: int) -> int:
    return 7000 + number


class Daemon:
    def __init__(self, cluster: "Cluster", kind: str, name: str, arguments: list[str]) -> None:
        self.cluster, self.kind, self.name, self.arguments = cluster, kind, name, arguments
        self.directory = cluster.root / name
        self.log_path = cluster.root / f"{name}.log"
        self.address = ""
        self.user: Optional[int] = None
        self.programs = cluster.programs
        self.process: Optional[subprocess.Popen[bytes]] = None

    def spawn(self, *arguments: str) -> "subprocess.Popen[bytes]":
        command = [str(self.programs / "paddock"), self.kind, "--data-dir", str(self.directory), *arguments]
        with self.log_path.open("ab") as log:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/",
                                    env=self.cluster.environment, user=self.user, group=self.user)

    def start(self) -> None:
        self.process = self.spawn("--name", self.name, *self.arguments)

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def wait(self) -> int:
        assert self.process
        return self.process.wait(PATIENCE_S)

    def stop(self, number: int = signal.SIGKILL) -> None:
        if self.process and self.is_running:
            # Wake a frozen daemon first, since a SIGCONT during LeakSanitizer's check at exit would hang it.
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(number)
            self.wait()

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""


class Cluster:
    """Daemons in a temporary folder. They and ctl come from the folder `programs`, unless a call names another."""

    def __init__(self, programs: Path = BIN) -> None:
        self.programs = programs
        self.root = Path(tempfile.mkdtemp(prefix="paddock-"))
        self.root.chmod(0o755)
        # Each cluster has a loopback address of its own, so that clusters never compete for ports.
        choose = random.SystemRandom().randint
        self.host = f"127.{choose(1, 250)}.{choose(0, 255)}.{choose(1, 250)}"
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith("PADDOCK_")}
        self.environment.update(TMPDIR=str(self.root), XDG_CONFIG_HOME=str(self.root / "config"))
        self.managers: list[Daemon] = []
        self.agents: list[Daemon] = []

    def run(self, program: str, *arguments: Any, programs: Optional[Path] = None) -> "subprocess.CompletedProcess[str]":
        result = subprocess.run([str((programs or self.programs) / program), *map(str, arguments)], text=True,
                                env=self.environment, capture_output=True, stdin=subprocess.DEVNULL,
                                timeout=2 * PATIENCE_S)
        # Raise a sanitizer's report here: a caller that reads only the output, or expects a failure, would miss it.
        if "Sanitizer" in result.stderr or "runtime error" in result.stderr:
            raise RuntimeError(f"{program} {arguments}: {result.stderr}")
        return result

    def socket(self, via: Optional[Daemon] = None) -> Path:
        return (via or next(manager for manager in self.managers if manager.is_running)).directory / "ctl.sock"

    def try_ctl(self, *arguments: Any, via: Optional[Daemon] = None,
                programs: Optional[Path] = None) -> "subprocess.CompletedProcess[str]":
        return self.run("ctl", "--socket", self.socket(via), *arguments, programs=programs)

    def ctl(self, *arguments: Any, via: Optional[Daemon] = None, programs: Optional[Path] = None) -> str:
        result = self.try_ctl("--timeout", f"{PATIENCE_S}s", *arguments, via=via, programs=programs)
        if result.returncode != 0:
            raise RuntimeError(f"ctl {arguments} gave {result.returncode}: {result.stderr}")
        return result.stdout

    def json(self, *arguments: Any, via: Optional[Daemon] = None, programs: Optional[Path] = None) -> Any:
        return json.loads(self.ctl("--format", "json", *arguments, via=via, programs=programs))

    def token(self, role: str) -> str:
        return self.ctl("cluster", "token", role).strip()

    def wait_until_answering(self, manager: Daemon) -> None:
        wait_for(lambda: self.try_ctl("cluster", "status", via=manager).returncode == 0, f"{manager.name} to answer")

    def new_manager(self, advertise: str = "", programs: Optional[Path] = None) -> Daemon:
        """Prepares a manager that will join the running ones, or found the cluster if there are none."""
        number = len(self.managers) + 1
        listen = f"{self.host}:{manager_port(number)}"
        running = [manager.address for manager in self.managers if manager.is_running]
        joining = ["--join", ",".join(running), "--token", self.token("manager")] if running else ["--init"]
        manager = Daemon(self, "manager", f"m{number}",
                         ["--listen", listen, "--advertise", advertise or listen, *joining])
        manager.address, manager.programs = advertise or listen, programs or self.programs
        return manager

    def add_manager(self, advertise: str = "", programs: Optional[Path] = None) -> Daemon:
        return self.start_manager(self.new_manager(advertise, programs))

    def start_manager(self, manager: Daemon) -> Daemon:
        self.managers.append(manager)
        manager.start()
        self.wait_until_answering(manager)
        wait_for(lambda: self.roles().get(manager.name) == "voter", f"{manager.name} to vote")
        return manager

    def new_lone_manager(self, *arguments: Any) -> Daemon:
        """Prepares a manager with the next name and port, which neither founds nor joins a cluster."""
        number = len(self.managers) + 1
        address = f"{self.host}:{manager_port(number)}"
        manager = Daemon(self, "manager", f"m{number}", ["--listen", address, *map(str, arguments)])
        manager.address = address
        return manager

    def new_agent(self, *arguments: str, via: Optional[Daemon] = None, role: str = "worker") -> Daemon:
        joining = ["--join", (via or self.managers[0]).address, "--token", self.token(role)]
        agent = Daemon(self, "agent", f"a{len(self.agents) + 1}", [*joining, *arguments])
        self.agents.append(agent)
        return agent

    def start_agent(self, agent: Daemon) -> Daemon:
        connections = agent.log().count("connected to")
        agent.start()
        wait_for(lambda: agent.log().count("connected to") > connections, f"{agent.name} to connect")
        return agent

    def add_agent(self, *arguments: str, via: Optional[Daemon] = None, role: str = "worker",
                  programs: Optional[Path] = None) -> Daemon:
        agent = self.new_agent(*arguments, via=via, role=role)
        agent.programs = programs or self.programs
        return self.start_agent(agent)

    def restart(self, daemon: Daemon, programs: Optional[Path] = None) -> None:
        """Stops a daemon as systemd would, and waits until it is back. With `programs`, it comes back as that build."""
        daemon.stop(signal.SIGTERM)
        daemon.programs = programs or daemon.programs
        if daemon.kind == "agent":
            self.start_agent(daemon)
        else:
            daemon.start()
            self.wait_until_answering(daemon)

    def grow(self, managers: int, agents: int) -> "Cluster":
        for _ in range(managers):
            self.add_manager()
        for number in range(agents):
            self.add_agent(via=self.managers[number % len(self.managers)])
        return self

    def roles(self) -> dict[str, str]:
        return {manager["name"]: manager["role"] for manager in self.json("manager", "ls")}

    def leader(self) -> Daemon:
        name = wait_for(lambda: str(self.json("cluster", "status")["leader"] or ""), "a leader")
        return next(manager for manager in self.managers if manager.name == name)

    def followers(self) -> list[Daemon]:
        leader = self.leader()
        return [manager for manager in self.managers if manager is not leader and manager.is_running]

    def close(self) -> str:
        """Stops every daemon and task, and returns all that was logged."""
        with ExitStack() as last_first:
            last_first.callback(shutil.rmtree, self.root)
            last_first.callback(self.stop_tasks)
            for daemon in self.managers + self.agents:
                last_first.callback(daemon.stop)
            for daemon in self.agents + self.managers:
                daemon.stop(signal.SIGTERM)
            logs = "".join(daemon.log() for daemon in self.managers + self.agents)
        return logs

    def stop_tasks(self) -> None:
        used = [agent for agent in self.agents if any((agent.directory / name).exists() for name in ("tasks", "net"))]
        for process in [agent.spawn("--stop-tasks") for agent in used]:
            if process.wait(PATIENCE_S) != 0:
                raise RuntimeError(f"{process.args!r} failed")
