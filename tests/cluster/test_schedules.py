"""Jobs on a schedule, with the real clock. tests/unit/test_schedules.c has the rules."""

from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import pytest
from helpers import assert_sentence, create_arguments, tasks, write_stack

from tools.rig.cluster import wait_for

STACK = """services:
  job:
    runtime: process
    command: [echo, done]
    deploy: {{mode: {mode}}}
    x-paddock:
      schedule:
        cron: "{cron}"
        timezone: {zone}
        overlap: {overlap}
"""
GOOD = {"mode": "replicated-job", "cron": "0 3 1 1 *", "zone": "Asia/Kolkata", "overlap": "skip"}


def deploy(cluster, *flags, **changes):
    path = write_stack(cluster, STACK.format(**{**GOOD, **changes}))
    return cluster.try_ctl("stack", "deploy", *flags, "-c", path, "s")


def test_a_deploy_shows_the_next_run_and_force_runs_it_now(small):
    assert deploy(small, "--dry-run").returncode == 0
    result = deploy(small)
    zone = ZoneInfo(GOOD["zone"])
    now = datetime.now(zone)
    expected = min(time for year in (now.year, now.year + 1) if (time := datetime(year, 1, 1, 3, tzinfo=zone)) > now)
    text = expected.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")
    assert result.returncode == 0 and f"next run at {text}Z" in result.stdout and text in small.ctl("service", "ls")
    [row] = small.json("service", "ls")
    assert row["next_run"].startswith(text) and row["last_run"] is None and tasks(small, "s_job", "--all") == []
    small.ctl("service", "update", "--force", "s_job")
    assert small.ctl("service", "logs", "--raw", "s_job") == "done\n"
    small.ctl("service", "update", "--schedule", "none", "s_job")
    assert small.json("service", "ls")[0]["next_run"] is None


def test_a_forced_run_that_fails_fails_its_command(small):
    small.ctl(*create_arguments("job", "--mode", "replicated-job", "--schedule", "@yearly",
                                "--restart-condition", "none", script="echo no tape; exit 3"))
    result = small.try_ctl("service", "update", "--force", "job")
    assert result.returncode == 1 and "exit status 3" in result.stderr and "no tape" in result.stderr
    wait_for(lambda: "last run failed" in small.ctl("service", "ls"))
    small.ctl("service", "update", "-d", "--force", "--restart-condition", "on-failure", "job")
    assert "a run goes on since" in small.ctl("service", "ls")


@pytest.mark.parametrize("changes, line, sentence", [
    ({"cron": "61 * * * *"}, 8, "expected the minute"),
    ({"cron": "0 0 30 2 *"}, 8, "never due"),
    ({"zone": "Europe/Berlim"}, 9, "expected a time zone"),
    ({"zone": "Europe/../../../../etc/localtime"}, 9, "expected a time zone"),
    ({"overlap": "queue"}, 10, "skip"),
    ({"mode": "replicated"}, 7, "only a job has a schedule"),
])
def test_a_bad_schedule_is_refused_with_its_place(cluster, changes, line, sentence):
    path = write_stack(cluster, STACK.format(**{**GOOD, **changes}))
    assert_sentence(cluster.run("ctl", "stack", "config", "-c", path), 2, f"stack.yml:{line}", sentence)


def test_no_time_is_run_twice_when_the_leader_is_killed(cluster):
    def await_runs(count):
        wait_for(lambda: log.read_text().count("\n") >= count, f"{count} runs")

    cluster.grow(managers=3, agents=1)
    cluster.ctl("cluster", "update", "--task-history-limit", "100")
    log = cluster.root / "runs"
    log.touch()
    log.chmod(0o666)
    cluster.ctl(*create_arguments("job", "--mode", "replicated-job", "--schedule", "@every 2s", script=f"echo >>{log}"))
    await_runs(1)
    cluster.leader().stop()
    await_runs(log.read_text().count("\n") + 2)
    created = [task["created"] for task in tasks(cluster, "job", "--all")]
    [row] = cluster.json("service", "ls")
    assert len(created) <= row["last_run"]["number"]
    starts = [event["time"] for event in cluster.json("cluster", "events") if " starts" in event["message"]]
    periods = [datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp() // 2 for time in starts]
    assert len(set(periods)) == len(periods) >= 3
