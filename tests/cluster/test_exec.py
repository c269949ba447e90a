"""`ctl task exec`, and logs under load."""

import datetime
import os
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import add_unprivileged_agent, assert_sentence, create, output
from terminal import check_a_shell_on_a_terminal, execute, executing

from tools.rig.cluster import BIN, PATIENCE_S, is_alive, proc_field, wait_for

FAMILY = "(setsid sleep 600 & echo $!); echo $$; exec sleep 600"


def family_of(process):
    return [int(process.stdout.readline()) for _ in range(2)]


def test_a_command_runs_as_the_task_does_through_any_manager(cluster):
    cluster.grow(managers=2, agents=1)
    [task] = create(cluster, "web", "-e", "A=b", "-w", "/usr")
    for manager in cluster.managers:
        status, said, errors = execute(cluster, "web.1", "--", "sh", "-c",
                                       "echo $A $PWD $(id -u); cat /proc/self/cgroup; echo no >&2; exit 7", via=manager)
        user = os.stat(f"/proc/{task['pid']}").st_uid
        assert (status, errors) == (7, b"no\n")
        assert said == f"b /usr {user}\n".encode() + Path(f"/proc/{task['pid']}/cgroup").read_bytes()
    data = os.urandom(3_000_000)
    assert execute(cluster, "-i", task["id"], "tee", "/dev/stderr", given=data, via=manager) == (0, data, data)
    assert execute(cluster, "-i", "web.1", "head", "-c", "1", given=data) == (0, data[:1], b"")
    assert execute(cluster, "web.1", "cat", given=b"unread") == (0, b"", b"")
    assert execute(cluster, "web.1", "sh", "-c", "kill -9 $$")[0] == 137
    assert execute(cluster, "web.1", "/no/such") == (127, b"", b"cannot run /no/such: No such file or directory\n")
    assert_sentence(cluster.try_ctl("task", "exec", "-it", "web.1", "sh"), 2, "not a terminal")
    assert_sentence(cluster.try_ctl("task", "exec", "web.1", "--"), 2, "expected a command")
    assert_sentence(cluster.try_ctl("task", "exec", "nothing.1", "true"), 1, "nothing")


@pytest.mark.parametrize("privileged", [True, False])
def test_a_terminal_resizes_interrupts_and_is_restored(cluster, privileged):
    cluster.add_manager()
    cluster.add_agent() if privileged else add_unprivileged_agent(cluster)
    create(cluster, "web")
    check_a_shell_on_a_terminal(cluster, "web.1")


def test_a_stalled_reader_holds_its_command_back_and_a_lost_ctl_ends_it(small):
    [task] = create(small, "web")
    with executing(small, "web.1", "sh", "-c", "echo $$ >&2; exec yes") as stalled, \
            executing(small, "web.1", "sh", "-c", FAMILY, start_new_session=True) as killed:
        writer, family = int(stalled.stderr.readline()), family_of(killed)
        os.killpg(killed.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, family)), "the lease to end")
        assert is_alive(writer) and int(proc_field(writer, "wchar", "io")) < 2_000_000
        assert stalled.stdout.read(4_000_000) == b"y\n" * 2_000_000
    assert is_alive(task["pid"])


@pytest.mark.parametrize("ending, status", [("ctl", -signal.SIGTERM), ("agent", 1), ("task", 137)])
def test_nothing_of_a_command_outlives(small, ending, status):
    [task] = create(small, "web")
    with executing(small, "web.1", "sh", "-c", FAMILY) as process:
        family = family_of(process)
        if ending == "agent":
            small.agents[0].stop()
            small.start_agent(small.agents[0])
        else:
            os.kill(process.pid if ending == "ctl" else task["pid"], signal.SIGTERM)
        assert process.wait(PATIENCE_S) == status
    wait_for(lambda: not any(map(is_alive, family)), "the command to end")


def test_logs_since_a_time_or_a_duration(small):
    [task] = create(small, "web", script="trap 'echo new' USR1; echo old; while :; do sleep 0.05; done")
    output(small, "web")
    between = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=5, minutes=30)))
    os.kill(task["pid"], signal.SIGUSR1)
    output(small, "web", 2)
    for since, expected in [(between.isoformat(), ["new"]), ("1h", ["old", "new"]), ("0s", []),
                            ("2001-02-03", ["old", "new"]), ("2999-01-01T00:00:00Z", [])]:
        assert small.ctl("service", "logs", "--raw", "--since", since, "web").split() == expected
    assert small.ctl("task", "logs", "--raw", "--since", "1h", "--tail", "1", "web.1") == "new\n"
    assert_sentence(small.try_ctl("service", "logs", "--since", "yesterday", "web"), 2, "--since", "10m")


def test_a_flood_and_a_stalled_reader_harm_no_one_else(small):
    [flood] = create(small, "flood", command=["yes", "x" * 200])
    with subprocess.Popen([BIN / "ctl", "--socket", small.socket(), "service", "logs", "-f", "flood"],
                          stdout=subprocess.PIPE) as reader:
        assert reader.stdout.readline().endswith(b"x\n")
        wait_for(lambda: int(proc_field(flood["pid"], "wchar", "io")) > 40_000_000, "the flood")
        create(small, "quiet", script="echo hello; exec sleep 600")
        assert output(small, "quiet") == ["hello"]
        os.kill(flood["pid"], signal.SIGSTOP)
        reader.kill()
    assert len(list((small.agents[0].directory / "tasks" / flood["id"]).glob("log.*"))) <= 6
    os.kill(flood["pid"], signal.SIGCONT)
