"""Records what the probe sees under Docker, in a closed lab: `python3 -m tools.parity.record`, as root."""

import json
import subprocess
from contextlib import ExitStack

from tools.bench.peers.lab import Lab, address
from tools.bench.product import MANAGERS
from tools.parity.probe import CASES, Case, facts_of, image_contents, save_record
from tools.rig.cluster import proc_field, wait_for
from tools.rig.registry import make_layer

NODE, IMAGE = MANAGERS[0], "probe:local"


class Docker:
    """A swarm of one node that has the probe image."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.lab = Lab(cleanup)
        home = self.lab.directory
        (home / "daemon.json").write_text(json.dumps({
            "data-root": f"{home}/data", "hosts": [f"unix://{home}/docker.sock"],
            "deprecated-key-path": f"{home}/key", "cgroup-parent": "/docker"}))
        self.lab.boot(NODE, "dockerd", "--config-file", f"{home}/daemon.json")
        wait_for(lambda: subprocess.run(self.command("version"), capture_output=True).returncode == 0, "dockerd")
        self.run("import", "-", IMAGE, stdin=make_layer(*image_contents(home)))
        self.run("swarm", "init", "--advertise-addr", address(NODE))
        self.run("network", "create", "--driver", "overlay", "probe")

    def command(self, *arguments: str) -> list[str]:
        home = self.lab.directory
        return ["docker", "--config", f"{home}/cli", "--host", f"unix://{home}/docker.sock", *arguments]

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return subprocess.check_output(self.command(*arguments), input=stdin).decode()

    def probe(self, name: str, case: Case) -> str:
        how, *flags = case.docker.split()
        if how == "run":
            return self.run("run", "--rm", *flags, IMAGE, "/probe")
        self.run("service", "create", "--detach", "--no-resolve-image", "--restart-condition", "none", "--name", name,
                 *flags, IMAGE, "/probe")
        wait_for(lambda: "end=yes" in self.run("service", "logs", "--raw", name), f"the probe of {name}")
        return self.run("service", "logs", "--raw", name)


def main() -> None:
    with ExitStack() as cleanup:
        docker = Docker(cleanup)
        daemon = next(pid for pid in docker.lab.processes(NODE) if proc_field(pid, "Name") == "dockerd")
        save_record(docker.run("version", "--format", "{{.Server.Version}}").strip(),
                    {name: facts_of(docker.probe(name, case), daemon, NODE) for name, case in CASES.items()})


if __name__ == "__main__":
    main()
