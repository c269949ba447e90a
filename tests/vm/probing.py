"""Tasks that run the probe, and what the guest's kernel says of them."""

import json
from contextlib import contextmanager

from tools.rig.cluster import wait_for

NUMA_CPUS = [{0, 1, 2, 3}, {4, 5, 6, 7}]
GENERAL = {0, 1, 2, 3, 4, 5}


def numbers(kernel_list):
    ranges = [[int(end) for end in part.split("-")] for part in kernel_list.split(",") if part]
    return {number for ends in ranges for number in range(ends[0], ends[-1] + 1)}


def tasks(lab, service):
    return lab.json("task", "ls", "--service", service)


def running(lab, service):
    return [task for task in tasks(lab, service) if task["state"] == task["desired"] == "running"]


def create(lab, name, *flags, probe=()):
    lab.ctl("service", "create", "--name", name, "--stop-signal", "KILL", *flags, "--process", "--", "probe", *probe)
    return tasks(lab, name)


def deploy(lab, probe=(), **services):
    """Each service is given by its keys under x-paddock."""
    path = lab.root / "stack.json"
    path.write_text(json.dumps({"services": {
        name: {"runtime": "process", "command": ["probe", *probe], "stop_signal": "KILL", "x-paddock": ours}
        for name, ours in services.items()}}))
    lab.ctl("stack", "deploy", "-c", path, "s")
    return {task["service"].removeprefix("s_"): task for task in lab.json("stack", "ps", "s")}


def reports(lab, task, count=1):
    def look():
        lines = lab.ctl("task", "logs", "--raw", task["id"]).splitlines()
        return [json.loads(line) for line in lines] if len(lines) >= count else None

    return wait_for(look, "the probe's report")


def first_report(lab, task):
    return reports(lab, task)[0]


def report_now(lab, guest, task):
    count = len(reports(lab, task)) + 1
    guest.output(f"kill -USR1 {task['pid']}")
    return reports(lab, task, count)[-1]


def status_field(guest, pid, field):
    return guest.output(f"grep ^{field}: /proc/{pid}/status").split()[1]


def allowed_cpus(guest, pid):
    return numbers(status_field(guest, pid, "Cpus_allowed_list"))


def cgroup_of(guest, task, controller):
    root = "/sys/fs/cgroup" if guest.machine.cgroup == "v2" else f"/sys/fs/cgroup/{controller}"
    return guest.output(f"echo {root}/paddock-*/{task['id']}").strip()


def cpu_statistic(guest, task, name):
    return int(guest.output(f"grep '^{name} ' {cgroup_of(guest, task, 'cpu')}/cpu.stat").split()[1])


def cpu_ticks(guest, task):
    fields = guest.output(f"cat /proc/{task['pid']}/stat").split()
    return int(fields[13]) + int(fields[14])


@contextmanager
def meanwhile(guest, command, undo):
    guest.output(command)
    try:
        yield
    finally:
        guest.output(undo)
