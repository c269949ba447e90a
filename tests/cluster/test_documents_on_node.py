"""Secrets, configs and host names, as a process task sees them."""

import json
import os
import subprocess
from pathlib import Path

from helpers import NOBODY, add_unprivileged_agent, assert_sentence, create, needs_root, running, write_stack
from terminal import execute

from tools.rig.cluster import wait_for

SECRET = b"\0hunter2-on-the-node\xff"


def deploy(cluster, **keys):
    (cluster.root / "password").write_bytes(SECRET)
    text = json.dumps({"services": {"web": {"runtime": "process", "command": ["sleep", "600"], **keys}},
                       "secrets": {"password": {"file": "password"}}, "configs": {"site": {"content": "hello"}}})
    return cluster.try_ctl("--timeout", "60s", "stack", "deploy", "-c", write_stack(cluster, text), "s")


def shell(cluster, script, task="s_web.1"):
    _, said, errors = execute(cluster, task, "sh", "-c", script)
    return said + errors


def assert_not_on_disk(agent):
    for path in [agent.log_path, *agent.directory.rglob("*")]:
        assert not path.is_file() or b"hunter2" not in path.read_bytes(), path


@needs_root
def test_a_task_alone_sees_them_at_their_targets(small):
    folder = small.root / "etc"
    folder.mkdir()
    (folder / "old").write_text("the host's")
    (folder / "neighbour").write_text("still here")
    top = Path(f"/{small.root.name}.conf")
    result = deploy(small, hostname="{{.Service.Name}}", secrets=["password"],
                    configs=[{"source": "site", "target": str(top)}, {"source": "site", "target": f"{folder}/old"},
                             {"source": "site", "target": f"{folder}/new/old", "uid": "7", "gid": "8", "mode": "0604"}],
                    healthcheck={"test": f"test -r /run/secrets/password -a -r {top}", "interval": "100ms"})
    assert result.returncode == 0, result.stderr
    [task], agent = running(small, "s_web"), small.agents[0]
    assert Path(f"/proc/{task['pid']}/root/run/secrets/password").read_bytes() == SECRET
    agent.stop()
    small.start_agent(agent)
    assert shell(small, "cat /run/secrets/password $PADDOCK_SECRETS/password") == SECRET * 2
    assert shell(small, f"cd {folder}; cat {top} old new/old neighbour") == b"hellohellohellostill here"
    assert shell(small, f"stat -c '%u %g %a' /run/secrets/password {folder}/new/old").decode().splitlines() == [
        f"{NOBODY} {NOBODY} 400", "7 8 604"]
    assert shell(small, "hostname; ls $PADDOCK_CONFIGS | grep old; stat -f -c %T $PADDOCK_SECRETS").split() == [
        b"s_web", b"old", b"old.2", b"tmpfs"]
    assert b"Read-only" in shell(small, f"touch {folder}/lost")

    assert not top.exists() and sorted(os.listdir(folder)) == ["neighbour", "old"]
    assert (folder / "old").read_text() == "the host's" and os.uname().nodename != "s_web"
    create(small, "other")
    for path in ["/run/secrets/password", "/run/paddock-task/secrets/password"]:
        assert b"No such file" in shell(small, f"cat {path}", "other.1")
    assert_not_on_disk(agent)


def test_an_unprivileged_agent_offers_a_directory_that_goes_with_the_task(cluster):
    cluster.add_manager()
    agent = add_unprivileged_agent(cluster)
    assert deploy(cluster, secrets=["password"], configs=["site"]).returncode == 0
    assert shell(cluster, "cat $PADDOCK_SECRETS/password $PADDOCK_CONFIGS/site") == SECRET + b"hello"
    home = Path(shell(cluster, "echo $PADDOCK_SECRETS").decode().strip()).parent
    assert home.stat().st_mode & 0o777 == 0o700
    assert subprocess.check_output(["stat", "-f", "-c", "%T", home]) == b"tmpfs\n"
    assert_not_on_disk(agent)
    [task] = running(cluster, "s_web")
    agent.stop()
    os.kill(task["pid"], 9)
    wait_for(lambda: not home.exists(), "the shim to remove them")
    cluster.start_agent(agent)
    for keys in [{"hostname": "mine"}, {"secrets": [{"source": "password", "uid": "7"}]}]:
        cluster.ctl("stack", "rm", "s")
        assert_sentence(deploy(cluster, **keys), 1, "this node's agent is not root")
