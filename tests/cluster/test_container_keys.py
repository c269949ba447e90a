"""Compose's keys for resources, terminals, restarts and links; privileged containers; and images' rarer settings."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest
from helpers import assert_sentence, ended, output, pids, running, tasks
from images import needs_containers, write_layout
from test_containers import deploy, run, shell

from tools.parity.probe import image_contents
from tools.rig.cluster import BIN, is_alive, proc_field, wait_for

pytestmark = needs_containers
IDLE = {"Cmd": ["sleep", "600"], "StopSignal": "SIGKILL"}
MIB = 1 << 20


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    return write_layout(folder / "layout", *image_contents(folder), **IDLE)


def deployed(cluster, **services):
    result = deploy(cluster, **services)
    assert result.returncode == 0, result.stderr
    return result.stderr


def verdicts(cluster, task, names):
    said = shell(cluster, task, f"syscalls $(grep -E '^({'|'.join(names.split())})=' /syscalls)")
    return [line.split("=")[1] for line in said.splitlines()]


def test_resources_beside_deploy(small, image):
    deployed(small, web={"image": image, "cpus": 0.5, "mem_limit": "64m", "mem_reservation": "32m", "scale": 2,
                         "memswap_limit": "96m", "cpu_shares": 512, "oom_score_adj": 500})
    assert len(running(small, "s_web")) == 2
    assert small.json("service", "inspect", "s_web")[0]["spec"]["reservations"]["memory_bytes"] == 32 * MIB
    small.agents[0].stop()
    small.start_agent(small.agents[0])
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        expected = {"cpu.max": "50000 100000", "cpu.weight": 50, "memory.max": 64 * MIB, "memory.swap.max": 32 * MIB}
    else:
        expected = {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.shares": 512, "memory/memory.limit_in_bytes": 64 * MIB,
                    "memory/memory.memsw.limit_in_bytes": 96 * MIB}
    said = shell(small, "s_web.1", f"cd /sys/fs/cgroup; cat {' '.join(expected)} /proc/1/oom_score_adj")
    assert said.splitlines() == [*map(str, expected.values()), "500"]
    small.ctl("task", "verify", "s_web.1")


@pytest.mark.parametrize("keys, reason", [
    ({"cpus": 1, "deploy": {"resources": {"limits": {"cpus": 2}}}}, "cpus: deploy.resources.limits.cpus has another"),
    ({"scale": 2, "deploy": {"mode": "global"}}, "scale: a global service"),
    ({"memswap_limit": "1g"}, "memswap_limit: it limits memory and swap together"),
    ({"memswap_limit": "1g", "mem_limit": "2g"}, "at most 1 GiB"),
    ({"oom_score_adj": 1001}, "oom_score_adj: expected at most 1000"),
    ({"cpu_shares": 300000}, "cpu_shares: expected at most 262144"),
    ({"pid": "container:other"}, "pid: expected host or private"),
    ({"uts": "host", "hostname": "me"}, "takes no hostname"),
    ({"userns_mode": "keep-id"}, "userns_mode: expected host"),
    ({"security_opt": ["label=type:mine"]}, "security_opt: expected no-new-privileges"),
    ({"security_opt": ["seccomp=absent.json"]}, "absent.json"),
    ({"security_opt": ["seccomp=stack.yml"]}, "security_opt"),
    ({"stop_signal": "SIGRTMIN+99"}, "stop_signal: expected a signal")])
def test_bad_values_are_refused_with_their_place(cluster, keys, reason):
    cluster.add_manager()
    assert_sentence(deploy(cluster, web={"image": "app", **keys}), 2, reason)
    assert cluster.json("service", "ls") == []


def test_restart_tty_and_links_follow_the_defaults(small, image):
    services = {"db": {"image": image, "restart": "on-failure:3"}, "other": {"image": image, "restart": "sometimes"},
                "web": {"image": image, "restart": "no", "tty": True, "links": ["db:Store", "other"]}}

    def resolved(task, name):
        return shell(small, task, f"nslookup -type=a -timeout=1 {name}. | grep -A1 ^Name | grep -o '10\\..*'")

    def policy(name):
        return small.json("service", "inspect", name)[0]["spec"]["restart_policy"]

    small.ctl("cluster", "update", "--defaults", "1.0")
    warnings = deployed(small, **services)
    assert all(f"web.{key}: this key is ignored" in warnings for key in ["restart", "tty", "links"])
    [before], [db] = running(small, "s_web"), running(small, "s_db")
    assert os.readlink(f"/proc/{before['pid']}/fd/0") == "/dev/null" and policy("s_web")["condition"] == "any"

    assert "restart, tty, links and logging" in small.ctl("cluster", "update", "--defaults", "1.1", "--dry-run")
    small.ctl("cluster", "update", "--defaults", "1.1")
    [warning] = [line for line in deployed(small, **services).splitlines() if "warning" in line]
    assert "other.restart: this key is ignored; expected no, always" in warning
    [web] = running(small, "s_web")
    assert os.readlink(f"/proc/{web['pid']}/fd/0") == "/dev/pts/0" and is_alive(db["pid"])
    assert (policy("s_db")["condition"], policy("s_db")["max_attempts"]) == ("on-failure", 3)
    assert policy("s_web")["condition"] == "none"
    assert wait_for(lambda: resolved("s_web.1", "store")) == resolved("s_web.1", "db") != resolved("s_web.1", "other")
    assert resolved("s_other.1", "store") == ""


def test_a_terminal_is_logged_and_outlasts_the_agent(small, image):
    script = "echo out; echo err >&2; exec 0<&- 1>&- 2>&-; until [ -e /go ]; do sleep 0.05; done; " \
             "seq 20000 >/dev/console; exit 4"
    [task] = run(small, "web", "-t", "--restart-condition", "none", image, "sh", "-c", script)
    wait_for(lambda: output(small, "web") == ["out", "err"])
    small.agents[0].stop()
    small.start_agent(small.agents[0])
    assert shell(small, "web.1", "test -t 1 || echo $TERM") == "xterm"
    Path(f"/proc/{task['pid']}/root/go").touch()
    assert ended(small, task)["exit_code"] == 4
    assert output(small, "web")[2:] == [str(number) for number in range(1, 20001)]


def test_privileges_go_only_to_nodes_that_allow_them(small, image):
    asked = {"privileged": ["--privileged"], "pid: host": ["--pid", "host"], "ipc: host": ["--ipc", "host"],
             "uts: host": ["--uts", "host"], "security_opt": ["--security-opt", "seccomp=unconfined"]}
    for number, (key, flags) in enumerate(asked.items()):
        small.ctl("service", "create", "-d", "--name", f"s{number}", *flags, image)
        assert f"`{key}` needs an agent with --allow-privileged" in small.try_ctl(
            "service", "explain", f"s{number}").stdout
    small.ctl("service", "rm", "s2", "s3", "s4")
    assert all(task["node"] is None for task in tasks(small, "s0") + tasks(small, "s1"))

    trusted = small.add_agent("--allow-privileged")
    [everywhere] = run(small, "everywhere", "--mode", "global", "--pid", "host", image)
    [privileged], [sharing] = (wait_for(lambda: running(small, name)) for name in ["s0", "s1"])
    assert everywhere["node"] == privileged["node"] == sharing["node"] == trusted.name
    assert small.json("node", "inspect", trusted.name)[0]["allows_privileged"]
    assert proc_field(privileged["pid"], "CapEff") == proc_field(os.getpid(), "CapBnd")

    # Without a pid namespace of its own, the kernel does not end a container's other processes with its first.
    [parent] = run(small, "parent", "--pid", "host", image, "sh", "-c", "setsid sleep 600 & echo $!; wait")
    child = int(wait_for(lambda: output(small, "parent"))[0])
    assert is_alive(child) and shell(small, "parent.1", f"cat /proc/{child}/comm") == "sleep"
    os.kill(parent["pid"], signal.SIGKILL)
    ended(small, parent)
    assert not is_alive(child)

    trusted.stop()
    trusted.arguments.remove("--allow-privileged")
    small.start_agent(trusted)
    wait_for(lambda: not is_alive(privileged["pid"]) and not is_alive(everywhere["pid"]), "its tasks to be stopped")


def test_a_seccomp_profile_comes_from_its_file(cluster, image):
    cluster.add_manager()
    cluster.add_agent("--allow-privileged")
    (cluster.root / "profile.json").write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 28},
        {"name": "sync", "action": "SCMP_ACT_ERRNO"}]}))
    deployed(cluster, web={"image": image, "security_opt": ["seccomp:./profile.json", "apparmor=unconfined"]})
    assert "No space left" in shell(cluster, "s_web.1", "mkdir /new")
    assert verdicts(cluster, "s_web.1", "keyctl sync") == ["allowed", "EPERM"]
    result = cluster.try_ctl("service", "create", "--name", "bad", "--security-opt", "apparmor=no-such-profile", image)
    assert result.returncode == 1 and "apparmor" in result.stderr.lower()


def test_capabilities_open_their_system_calls(small, image):
    deployed(small, plain={"image": image}, tracer={"image": image, "cap_add": ["PERFMON", "BPF"]})
    assert verdicts(small, "s_plain.1", "bpf perf_event_open") == ["EPERM", "EPERM"]
    assert verdicts(small, "s_tracer.1", "bpf mount perf_event_open") == ["allowed", "EPERM", "allowed"]


def test_an_images_stop_signal_and_shell(small):
    image = write_layout(small.root / "image", StopSignal="SIGRTMIN+3", Shell=["env", "VIA=shell", "sh", "-c"],
                         Cmd=["sh", "-c", "trap 'exit 37' 37; trap 'exit 63' 63; touch /up; sleep 600 & wait"],
                         Healthcheck={"Test": ["CMD-SHELL", "test -e /up -a x$VIA = xshell"], "Interval": 10**8,
                                      "Retries": 1000})
    for name, flags, code in [("usual", [], 37), ("own", ["--stop-signal", "RTMAX-1"], 63)]:
        [task] = run(small, name, *flags, image)
        assert small.json("task", "inspect", task["id"])[0]["health"]["passed"]
        small.ctl("service", "update", "--force", "--update-monitor", "1ms", name)
        assert ended(small, task)["exit_code"] == code


def test_the_hosts_network_takes_what_docker_takes_there(small, image):
    deployed(small, plain={"image": image, "network_mode": "host"}, own={
        "image": image, "network_mode": "host", "hostname": "me", "domainname": "example.test", "dns": "127.0.0.9",
        "dns_search": "example.test", "dns_opt": ["ndots:2"], "extra_hosts": ["db=127.0.0.8"], "ports": ["81:81"],
        "expose": ["82"], "sysctls": {"kernel.shmmni": 99}})
    assert shell(small, "s_plain.1", "hostname") == socket.gethostname()
    assert shell(small, "s_plain.1", "cat /etc/hosts") == Path("/etc/hosts").read_text().strip()
    said = shell(small, "s_own.1", "hostname; cat /etc/resolv.conf /etc/hosts").split()
    assert said[0] == "me" and {"127.0.0.9", "example.test", "ndots:2", "127.0.0.8", "me.example.test"} <= set(said)


def test_a_nodes_role_comes_from_its_token_and_can_change(small, image):
    first, second = small.agents[0], small.add_agent(role="manager")
    [task] = run(small, "proxy", "--mode", "global", "--constraint", "node.role==manager", image)
    assert task["node"] == second.name
    second.arguments[second.arguments.index("--token") + 1] = small.token("worker")
    small.restart(second)
    assert [node["name"] for node in small.json("node", "ls", "--filter", "role=manager")] == [second.name]
    small.ctl("node", "update", "--role", "manager", first.name)
    small.ctl("node", "update", "--role", "worker", second.name)
    wait_for(lambda: [task["node"] for task in running(small, "proxy")] == [first.name] and not is_alive(task["pid"]))
    assert_sentence(small.try_ctl("node", "update", "--role", "boss", first.name), 2, "--role")


def test_an_upgrade_and_the_same_file_restart_nothing(clusters, old, image):
    cluster = clusters(old).grow(managers=1, agents=1)
    asking_nothing = {"privileged": False, "cpus": 0, "cpu_shares": 0, "oom_score_adj": 0, "pid": "", "userns_mode": ""}
    services = {"db": {"image": image, "restart": "always", "network_mode": "host", "user": "app", **asking_nothing},
                "plain": {"runtime": "process", "command": ["sleep", "600"], "tty": True, **asking_nothing},
                "web": {"image": image, "restart": "on-failure:3", "tty": True, "links": ["db:store"], "tmpfs": ["/t"],
                        "logging": {"driver": "none"}, "security_opt": ["no-new-privileges:true"]}}
    deployed(cluster, **services)
    before = pids(cluster)
    cluster.programs = BIN
    deployed(cluster, **services)
    for daemon in cluster.managers + cluster.agents:
        cluster.restart(daemon, BIN)
    wait_for(lambda: cluster.json("cluster", "status")["version"] == 2)
    deployed(cluster, **services)
    assert pids(cluster) == before and {service["version"] for service in cluster.json("service", "ls")} == {1}
    cluster.ctl("task", "cp", __file__, "s_db:/tmp/copied")
    assert cluster.ctl("task", "exec", "-u", "root", "s_db", "stat", "-c", "%U", "/tmp/copied") == "app\n"
