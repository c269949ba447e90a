"""Images and containers."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import (add_unprivileged_agent, assert_sentence, cgroups_of, cpus_of, ended, needs_two_cpus, output,
                     running, shim_of, tasks, write_stack)
from images import Registry, needs_containers, write_layout
from terminal import check_a_shell_on_a_terminal, execute

from tools.rig.cluster import is_alive, proc_field, wait_for

pytestmark = needs_containers
DOCKERS_CAPABILITIES = "00000000a80425fb"


@pytest.fixture(scope="module")
def registry():
    with Registry() as made:
        yield made


@pytest.fixture(scope="module")
def busybox(registry):
    return registry.push_busybox()


def run(cluster, name, *arguments):
    cluster.ctl("service", "create", "--name", name, *arguments)
    return running(cluster, name)


def deploy(cluster, *flags, top=None, **services):
    text = json.dumps({"services": services, **(top or {})})
    return cluster.try_ctl("--timeout", "60s", "stack", "deploy", *flags, "-c", write_stack(cluster, text), "s")


def shell(cluster, task, script):
    _, said, errors = execute(cluster, task, "sh", "-c", script)
    return (said + errors).decode().strip()


def test_a_container_is_isolated_survives_its_agent_and_leaves_nothing(small, busybox):
    mounts = Path("/proc/self/mountinfo")
    [task] = run(small, "web", "--restart-condition", "none", busybox, "sh", "-c",
                 "trap 'exit 3' USR1; echo $$ $PADDOCK_SLOT; echo mine >/file; while :; do sleep 0.05; done")
    pid, agent, node = task["pid"], small.agents[0], small.json("node", "ls")[0]["id"]
    assert output(small, "web") == ["1 1"]
    assert proc_field(shim_of(task), "Name") == "paddock-shim"
    assert all(" nsfs " in line for line in mounts.read_text().splitlines() if str(small.root) in line)
    assert (proc_field(pid, "CapEff"), proc_field(pid, "Seccomp")) == (DOCKERS_CAPABILITIES, "2")
    for kind in ["pid", "mnt", "uts", "ipc"]:
        assert os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    agent.stop()
    small.start_agent(agent)
    assert shell(small, "web.1", "cat /file; hostname; wc -c </proc/timer_list").split() == ["mine", task["id"], "0"]
    assert shell(small, "web.1", "cmp /proc/1/cgroup /proc/self/cgroup; grep CapEff /proc/self/status") == \
        f"CapEff:\t{DOCKERS_CAPABILITIES}"
    assert "not permitted" in shell(small, "web.1", "unshare -U true")
    assert execute(small, "-i", "web.1", "sh", "-c", "cat; exit 9", given=b"\0\xff") == (9, b"\0\xff", b"")
    check_a_shell_on_a_terminal(small, "web.1")
    small.ctl("task", "verify", "web.1")
    os.kill(pid, signal.SIGUSR1)
    assert ended(small, task)["exit_code"] == 3
    assert cgroups_of(node) == []
    wait_for(lambda: not any("file" in names for _, _, names in os.walk(agent.directory)), "its layer to be removed")


def test_the_images_settings_hold_unless_the_service_has_its_own(small, registry):
    script = 'echo $(id -u) $(id -G) $HOME $PWD $A $B "$@"; sleep 600'
    image = registry.push("set:1", Entrypoint=["sh", "-c", script, "-"], Cmd=["usual"], Env=["A=a", "B=b"], User="app",
                          WorkingDir="/etc", StopSignal="SIGKILL")
    result = deploy(small, plain={"image": image},
                    own={"image": image, "command": ["x"], "user": "7:extra", "working_dir": "/new",
                         "environment": {"B": "mine"}},
                    entry={"image": image, "entrypoint": ["sh", "-c", "echo $$# $$0; sleep 600"]})
    assert result.returncode == 0, result.stderr
    assert output(small, "s_plain") == ["1000 1000 2000 /home/app /etc a b usual"]
    assert output(small, "s_own") == ["7 2000 / /new a mine x"]
    assert output(small, "s_entry") == ["0 sh"]
    assert len(list((small.agents[0].directory / "images").iterdir())) == 1


def test_an_empty_entrypoint_is_none_and_a_declared_volume_hides_no_mount(small):
    image = write_layout(small.root / "image", Entrypoint=["false"], Volumes={"/data/": {}}, StopSignal="SIGKILL")
    bare = write_layout(small.root / "bare", Entrypoint=[""], Cmd=["sleep", "600"], StopSignal="SIGKILL")
    result = deploy(small, top={"volumes": {"data": {}}}, bare={"image": bare}, db={
        "image": image, "entrypoint": [""], "command": ["sh", "-c", "touch /data/row; echo done; sleep 600"],
        "read_only": True, "volumes": ["data:/data"]})
    assert result.returncode == 0, result.stderr
    assert output(small, "s_db") == ["done"]
    assert (small.agents[0].directory / "volumes/s_data/data/row").exists()


def test_composes_keys_for_containers(small, busybox):
    (small.root / "site").mkdir()
    (small.root / "site/page").write_text("hello")
    (small.root / "password").write_text("hunter2")
    result = deploy(small, top={"secrets": {"password": {"file": "password"}}}, web={
        "image": busybox, "read_only": True, "init": True, "cap_drop": ["ALL"], "cap_add": ["CAP_CHOWN", "mknod"],
        "sysctls": {"kernel.shmmni": 99}, "ulimits": {"nofile": {"soft": 100, "hard": 200}, "cpu": -1},
        "hostname": "me",
        "tmpfs": ["/run:size=1m"], "volumes": ["./site:/site:ro", "./made:/made", "/etc/kept"], "pids_limit": 50,
        "devices": ["/dev/zero:/dev/nothing:r"], "security_opt": ["no-new-privileges:true"], "secrets": ["password"]})
    assert result.returncode == 0, result.stderr
    for script, expected in [
            ("touch /x", "Read-only"), ("touch /site/x", "Read-only"), ("cat /site/page", "hello"),
            ("cat /proc/1/cmdline", "/dev/init"), ("grep CapEff /proc/1/status", "0000000008000001"),
            ("cat /proc/sys/kernel/shmmni", "99"),
            # The soft limit is read from the first process: under `runc exec` it is at times raised to the hard one.
            ("echo $(grep files /proc/1/limits) $(ulimit -Hn) $(ulimit -t)", "100 200 files 200 unlimited"),
            ("hostname", "me"), ("df -k /run", " 1024 "), ("touch /etc/kept/x /made/x && echo done", "done"),
            ("head -c3 /dev/nothing | wc -c", "3"), ("grep NoNewPrivs /proc/1/status", "1"),
            ("cat /sys/fs/cgroup/pids/pids.max /sys/fs/cgroup/pids.max", "50"),
            ("cat /run/secrets/password", "hunter2"),
            ("mknod /dev/unassigned c 240 200; true </dev/unassigned", "not permitted")]:
        assert expected in shell(small, "s_web.1", script), script
    assert (small.root / "made/x").exists()


def test_an_images_health_check_runs_in_the_container_and_a_timeout_kills_it(small, registry):
    folder = small.root / "layout"
    image = write_layout(folder, Cmd=["sleep", "600"], StopSignal="SIGKILL", Healthcheck={
        "Test": ["CMD-SHELL", "if [ -e /sick ]; then sleep 700 & sleep 700; fi"], "Interval": 10**8, "Retries": 1000,
        "Timeout": 2 * 10**9})
    [task] = run(small, "web", image)
    assert small.json("task", "inspect", task["id"])[0]["health"]["passed"]
    shell(small, "web.1", "touch /sick")
    wait_for(lambda: "sleep 700" in shell(small, "web.1", "ps"))
    shell(small, "web.1", "rm /sick")
    wait_for(lambda: "sleep 700" not in shell(small, "web.1", "ps"), "the check to be killed")


def test_a_version_keeps_its_digest_when_the_tag_moves(cluster, registry):
    def push(text):
        return registry.push("moving", files={"which": text}, Cmd=["sleep", "600"], StopSignal="SIGKILL")

    def seen():
        return [Path(f"/proc/{task['pid']}/root/which").read_text() for task in running(cluster, "web")]

    cluster.grow(managers=1, agents=1)
    run(cluster, "web", "--update-monitor", "1ms", "--rollback-monitor", "1ms", push("first"))
    push("second")
    cluster.add_agent()
    cluster.ctl("service", "scale", "web=2")
    assert seen() == ["first", "first"] and len({task["node"] for task in running(cluster, "web")}) == 2
    cluster.ctl("service", "update", "--force", "web")
    assert seen() == ["second", "second"]
    cluster.ctl("service", "rollback", "--to", "1", "web")
    assert seen() == ["first", "first"]

    images = cluster.agents[0].directory / "images"
    for image in images.iterdir():
        os.utime(image, (0, 0))
    wait_for(lambda: len(list(images.iterdir())) == 1, "the unused image to go")
    assert [path.read_text() for path in images.glob("*/0/which")] == ["first"]


def test_what_cannot_start_says_why(small, registry, busybox):
    for number, (arguments, status, reason) in enumerate([
            ([f"{registry.address}/absent"], 1, "cannot pull"), ([busybox, "/no/such"], 1, "no such file"),
            (["-u", "nemo", busybox], 1, "its image has no user nemo"), (["oci:/no/where"], 1, "cannot pull"),
            (["--mount", "type=bind,src=/no/where,dst=/a", busybox], 1, "this node has no /no/where"),
            (["--cap-add", "FLY", busybox], 2, "expected a capability"), (["a b"], 2, "expected [REGISTRY/]NAME"),
            (["--mount", "src=../up,dst=/a", busybox], 2, "volume"),
            (["--init", "--process", "true"], 2, "containers")]):
        assert_sentence(small.try_ctl("service", "create", "--name", f"bad{number}", *arguments), status, reason)
    assert_sentence(deploy(small, web={"image": busybox, "cgroup_parent": "a"}), 2, "cgroup_parent")
    small.ctl("service", "rm", *(service["name"] for service in small.json("service", "ls")))
    assert cgroups_of(small.json("node", "ls")[0]["id"]) == []


def test_a_private_registry_and_an_archive(small):
    # bcrypt of "hunter2"
    with Registry(accounts="me:$2b$04$IUjY6.UIEH4nXKHW4xGqbeg2Rq7ELUCX0pX12dNOBwCs0E0yui2zS\n") as private:
        image = private.push("app", flags=["--dest-creds", "me:hunter2"], Cmd=["sleep", "600"], StopSignal="SIGKILL")
        assert_sentence(small.try_ctl("service", "create", "--name", "stranger", image), 1, "authentication required")
        login = json.dumps({"auths": {private.address: {"auth": "bWU6aHVudGVyMg=="}}})
        (small.root / "login.json").write_text(login)
        result = deploy(small, top={"secrets": {"login": {"file": "login.json"}}},
                        web={"image": image, "x-paddock": {"registry_auth": "login"}})
        assert result.returncode == 0, result.stderr
    assert "No such file" in shell(small, "s_web.1", "ls /run/paddock")
    archive = f"docker-archive:{small.root}/app.tar"
    layout = write_layout(small.root / "layout", files={"which": "archived"}, Cmd=["sleep", "600"], StopSignal="KILL")
    subprocess.run(["skopeo", "copy", "-q", layout, archive], check=True)
    run(small, "offline", archive)
    assert shell(small, "offline.1", "cat /which") == "archived"


def test_a_node_that_runs_no_containers_gets_none(cluster, busybox):
    cluster.add_manager()
    add_unprivileged_agent(cluster)
    cluster.ctl("service", "create", "-d", "--name", "web", busybox)
    wait_for(lambda: any("containers need a root agent" in (task["message"] or "") for task in tasks(cluster, "web")))
    assert "runs no containers: its agent is not root" in cluster.agents[0].log()


def test_a_container_does_not_outlive_its_shim(small, busybox):
    [task] = run(small, "web", "--restart-condition", "none", busybox)
    os.kill(shim_of(task), signal.SIGKILL)
    assert ended(small, task)["state"] == "failed" and not is_alive(task["pid"])
    assert cgroups_of(small.json("node", "ls")[0]["id"]) == []


@needs_two_cpus
def test_cpuset_is_exactly_those_cpus_and_a_container_follows_the_pool(small, busybox):
    everything = os.sched_getaffinity(0)
    last = max(everything)
    assert deploy(small, pinned={"image": busybox, "cpuset": str(last)}).returncode == 0
    [pinned], [shared] = running(small, "s_pinned"), run(small, "shared", busybox)
    assert (pinned["cpus"], cpus_of(pinned["pid"]), cpus_of(shared["pid"])) == (str(last), {last}, everything - {last})
    small.ctl("service", "create", "-d", "--name", "rival", "--cpuset", last, busybox)
    wait_for(lambda: any(f"needs the CPU {last}" in (task["message"] or "") for task in tasks(small, "rival")))
    small.ctl("service", "rm", "rival", "s_pinned")
    wait_for(lambda: cpus_of(shared["pid"]) == everything, "the pool to grow")
