"""Live usage, from cgroup v2 and from v1 with cpuacct."""

from tools.rig.cluster import wait_for

MIB = 1 << 20
CPU = 10 ** 9


def test_usage_is_that_of_the_cgroup(lab):
    lab.ctl("service", "create", "--name", "busy", "--limit-cpu", "0.2", "--stop-signal", "KILL", "--process", "--",
            "sh", "-c", "(while :; do :; done) & dd if=/dev/zero bs=40M count=1 | sleep 600")
    for command in ("task", "stats"), ("node", "ls"):
        def is_right():
            usage = lab.json(*command)[0]["usage"]
            return usage and 0.16 < usage["nano_cpus"] / CPU < 0.24 and 40 <= usage["memory_bytes"] / MIB < 48

        wait_for(is_right, f"the figures of {command}", every_s=0.5)
