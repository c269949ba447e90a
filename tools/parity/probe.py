"""The probe image, and the cases in which it runs under both Docker and Paddock."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple, Optional

HERE = Path(__file__).resolve().parent
RECORD = HERE.parents[1] / "tests/data/docker-probe.json"
CLONE_NEWUSER, AF_VSOCK, ADDR_NO_RANDOMIZE = 0x10000000, 40, 0x40000
# These two pass every filter on x86, and kill a process that calls them.
UNFILTERED = {"uprobe", "uretprobe"}
USUAL_DEVICES = "console full mqueue null pts pts/0 pts/ptmx random shm tty urandom zero".split()
ETC_FILES = ("/etc/hostname", "/etc/hosts", "/etc/resolv.conf")

Facts = dict[str, str]


class Case(NamedTuple):
    service: dict[str, Any]  # in a stack file
    docker: str  # the same for `docker service create`, or for `docker run` where Swarm has no such setting


NETWORKS = {"overlay": Case({}, "service --network probe"),
            "bridge": Case({"network_mode": "bridge"}, "service"),
            "host": Case({"network_mode": "host"}, "service --network host"),
            "none": Case({"network_mode": "none"}, "run --network none")}
SETTINGS = {
    "tty": Case({"tty": True, "user": "app"}, "--tty --user app"),
    "names": Case({"hostname": "me", "domainname": "example.test"}, "--hostname me --domainname example.test"),
    "tmpfs": Case({"tmpfs": ["/scratch", "/etc/kept", "/private:mode=700,exec"], "read_only": True},
                  "--tmpfs /scratch --tmpfs /etc/kept --tmpfs /private:mode=700,exec --read-only"),
    "capabilities": Case({"cap_add": ["SYS_NICE", "SYSLOG", "SYS_BOOT"], "cap_drop": ["SYS_CHROOT"]},
                         "--cap-add SYS_NICE --cap-add SYSLOG --cap-add SYS_BOOT --cap-drop SYS_CHROOT"),
    "admin": Case({"cap_add": ["SYS_ADMIN", "SYS_PTRACE"]}, "--cap-add SYS_ADMIN --cap-add SYS_PTRACE"),
    "unlisted-user": Case({"user": "77", "oom_score_adj": 300}, "--user 77 --oom-score-adj 300"),
    "unconfined": Case({"security_opt": ["seccomp=unconfined", "systempaths=unconfined"]},
                       "--security-opt seccomp=unconfined --security-opt systempaths=unconfined"),
    "host-namespaces": Case({"pid": "host", "ipc": "host", "uts": "host"}, "--pid host --ipc host --uts host"),
    "privileged": Case({"privileged": True, "user": "app"}, "--privileged --user app"),
}
CASES = {
    **{f"{name}-root": case for name, case in NETWORKS.items()},
    **{f"{name}-user": Case({**case.service, "user": "app"}, f"{case.docker} --user app")
       for name, case in NETWORKS.items()},
    **{name: Case({**case.service, "network_mode": "none"}, f"run --network none {case.docker}")
       for name, case in SETTINGS.items()},
    "host-names": Case({"network_mode": "host", "hostname": "me"}, "run --network host --hostname me"),
}


def image_contents(scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The programs and the files of the image, whose command is /probe. The program is built in `scratch`."""
    program = scratch / "syscalls"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-pthread", "-o", program, HERE / "syscalls.c"], check=True)
    macros = subprocess.check_output(["cc", "-dM", "-E", "-include", "sys/syscall.h", "-"], input="", text=True)
    calls = {name: number for name, number in re.findall(r"#define __NR_(\w+) (\d+)\n", macros)
             if name not in UNFILTERED}
    for name, label, first in [("clone", "NEWUSER", CLONE_NEWUSER), ("socket", "AF_VSOCK", AF_VSOCK),
                               ("personality", "ADDR_NO_RANDOMIZE", ADDR_NO_RANDOMIZE)]:
        calls[f"{name}({label})"] = f"{calls[name]},{first}"
    return [str(program)], {"probe": (HERE / "probe.sh").read_text(), "etc/kept/file": "",
                            "syscalls": "\n".join(f"{name}={call}" for name, call in sorted(calls.items()))}


def parse(output: str) -> Facts:
    """Of two mounts at one path, this keeps the upper."""
    pairs = (line.partition("=") for line in output.splitlines())
    return {key: " ".join(value.split()) for key, _, value in pairs}


def describe_mount(path: str, mount: str) -> str:
    kind, options, of_file_system = mount.split()
    if re.match("/(proc|sys)/", path):
        return "read-only" if kind in ("proc", "sysfs") else "masked"
    if kind not in ("tmpfs", "proc", "sysfs", "devpts", "mqueue") or path in ETC_FILES:
        return options[:2]
    sizes = [option for option in of_file_system.split(",") if re.match("(size|gid|ptmxmode)=", option)]
    return " ".join([kind, *(option for option in options.split(",") if "atime" not in option), *sizes])


def facts_of(output: str, daemon: int, host_name: str) -> Facts:
    """What the probe printed, less all that depends on the machine. `daemon` is a process in the node's namespaces."""
    own_limits = {f"limit {line[4:26].strip()}": " ".join(line[26:].split()[:2])
                  for line in Path("/proc/self/limits").read_text().splitlines()}
    own_limits["limit open files"] = "{1} {1}".format(*own_limits["limit open files"].split())
    facts = {}
    for key, value in parse(output).items():
        kind, _, name = key.partition(" ")
        if kind == "namespace":
            value = "the node's" if value == os.readlink(f"/proc/{daemon}/ns/{name}") else "its own"
        elif kind == "limit" and value == own_limits[key]:
            value = "the daemon's"
        elif kind == "mount" and name.startswith("/sys/fs/cgroup"):
            if not value.startswith("cgroup"):
                continue
            key, value = "cgroups", value.split()[1][:2]
        elif kind == "mount":
            value = describe_mount(name, value)
        elif kind == "name" or name == "HOSTNAME":
            value = "the node's" if value == host_name else re.sub("^[0-9a-f]{12,}$", "its id", value)
        elif kind == "file" and name.startswith("/dev/") and value[0] in "bcd" and name[5:] not in USUAL_DEVICES:
            key, value = "devices", "the node's"
        elif name == "CapBnd" and bin(int(value, 16)).count("1") > 30:
            value = "all"
        facts[key] = value
    if facts["namespace net"] == "the node's":
        facts = {key: value for key, value in facts.items() if not re.match("network|sysctl net|name (loc|res)", key)}
    if facts["namespace ipc"] == "the node's":
        del facts["mount /dev/shm"]
    return facts


def load_record() -> dict[str, Facts]:
    """Docker's facts for each case. The file has those of the first case, and how each other one differs."""
    first, *_ = (cases := json.loads(RECORD.read_text())["cases"]).values()
    return {name: {key: value for key, value in {**first, **own}.items() if value is not None}
            for name, own in cases.items()}


def save_record(version: str, cases: dict[str, Facts]) -> None:
    first, *_ = cases.values()

    def differences(own: Facts) -> dict[str, Optional[str]]:
        return {key: own.get(key) for key in {**first, **own} if own is first or own.get(key) != first.get(key)}

    brief = {name: differences(own) for name, own in cases.items()}
    RECORD.write_text(json.dumps({"docker": version, "cases": brief}, indent=1) + "\n")
