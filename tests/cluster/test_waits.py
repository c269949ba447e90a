"""What `task restart` and deploys wait for, with tasks that are periodic, that crash, or that had crashed before."""

import json

from helpers import assert_sentence, create, running, tasks, write_stack

from tools.rig.cluster import is_alive


def deploy(cluster, **services):
    stack = {"services": {name: {"runtime": "process", **keys} for name, keys in services.items()}}
    return cluster.try_ctl("--timeout", "60s", "stack", "deploy", "-c", write_stack(cluster, json.dumps(stack)), "s")


def test_task_restart_replaces_one_task_and_reports_a_successor_that_fails(small):
    broken = small.root / "broken"
    first, second = create(small, "web", "--replicas", "2", script=f"test ! -e {broken} && exec sleep 600")
    assert "web.1: running on a1" in small.ctl("task", "restart", "web.1")
    new, same = running(small, "web")
    assert not is_alive(first["pid"]) and is_alive(new["pid"]) and same["pid"] == second["pid"]
    assert len(small.json("service", "history", "web")) == 1
    assert_sentence(small.try_ctl("task", "restart", first["id"]), 1, "replaced already")
    assert_sentence(small.try_ctl("task", "restart", "web"), 1, "service update --force web")

    small.ctl("service", "update", "--update-order", "start-first", "web")
    broken.touch()
    assert_sentence(small.try_ctl("task", "restart", "web.2"), 1, "web.2 failed: it runs on", "exit status 1")
    assert is_alive(second["pid"])
    broken.unlink()
    assert [change["action"] for change in small.json("task", "restart", "web.1", "web.2")] == ["restarted"] * 2
    assert not is_alive(second["pid"]) and not is_alive(new["pid"]) and len(running(small, "web")) == 2


def test_restarting_every_task_of_a_broken_service_loses_only_one(small):
    broken = small.root / "broken"
    _, *others = create(small, "web", "--replicas", "3", script=f"test ! -e {broken} && exec sleep 600")
    broken.touch()
    assert_sentence(small.try_ctl("task", "restart", "web.3", "web.2", "web.1"), 1,
                    "web.3 failed: it runs on, since the new web.1 did not stay up: exit status 1")
    assert all(is_alive(task["pid"]) for task in others)


def test_a_daily_task_lets_deploys_and_updates_end(small):
    daily = {"deploy": {"replicas": 2, "restart_policy": {"condition": "any", "delay": "24h"}}}
    for word in "one", "one", "two":
        result = deploy(small, backup={"command": ["echo", word], **daily})
        assert result.returncode == 0 and "2 complete" in result.stdout, result.stderr
    assert small.ctl("service", "logs", "--raw", "s_backup").split() == ["one", "one", "two", "two"]
    assert [task["reason"] for task in tasks(small, "s_backup")] == ["restart-delay"] * 2
    small.ctl("task", "restart", "s_backup.1")
    assert small.ctl("service", "logs", "--raw", "s_backup").count("two") == 3


def test_a_deploy_that_mends_a_neighbours_crashes_succeeds(small):
    folder = small.root / "open"
    folder.mkdir()
    folder.chmod(0o777)
    app = {"command": ["sh", "-c", f"test -e {folder}/up && exec sleep 600"],
           "deploy": {"restart_policy": {"delay": "300ms"}}}

    def db(script):
        return {"command": ["sh", "-c", f"{script}; exec sleep 600"], "deploy": {"update_config": {"monitor": "1s"}}}

    assert deploy(small, app=app, db=db("true")).returncode == 1
    crashes = max(task["created"] for task in tasks(small, "s_app", "--all"))
    result = deploy(small, app=app, db=db("echo no cure"))
    assert result.returncode == 1 and "s_app failed" in result.stderr
    assert max(task["created"] for task in tasks(small, "s_app", "--all")) > crashes
    result = deploy(small, app=app, db=db(f"touch {folder}/up"))
    assert result.returncode == 0 and "s_app: unchanged" in result.stdout, result.stderr
    assert len(running(small, "s_app")) == 1
