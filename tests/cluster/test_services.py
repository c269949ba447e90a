import fcntl
import json
import os
import pty
import socket
import struct
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from background import repeating
from helpers import assert_sentence, create, create_arguments, output, running, tasks, write_stack

from tools.rig.cluster import BIN, wait_for

QUICK = ("--update-monitor", "200ms", "--rollback-monitor", "200ms")
# Is slow to listen, on a port of its own choice, which it leaves in a file named after its task.
SERVER = """
import os, socket, time
time.sleep(0.5)
server = socket.create_server(("127.0.0.1", 0))
with open(os.environ["NOTE"], "w") as note:
    note.write(str(server.getsockname()[1]))
while True:
    with server.accept()[0] as client:
        client.sendall(os.environ["RELEASE"].encode())
"""


def spec_of(cluster, service):
    return cluster.json("service", "inspect", service)[0]["spec"]


def ids(cluster, service):
    return {task["id"] for task in running(cluster, service)}


def ask(note):
    with suppress(OSError, ValueError), socket.create_connection(("127.0.0.1", int(note.read_text())), 20) as server:
        return server.recv(16).decode()


@contextmanager
def polling(notes):
    """Yields a list with each round's answers. Oldest first, so that a round cannot fall between two servers."""
    def poll():
        rounds.append({ask(note) for note in sorted(notes.iterdir(), key=os.path.getmtime)} - {None, ""})

    rounds = []
    with repeating(poll):
        yield rounds


def test_a_client_sees_no_gap_through_an_update_a_new_leader_and_a_drain(cluster):
    cluster.grow(managers=3, agents=2)
    cluster.root.chmod(0o755)
    notes = cluster.root / "notes"
    notes.mkdir()
    notes.chmod(0o777)
    create(cluster, "web", "-e", f"NOTE={notes}/{{{{.Task.ID}}}}", "-e", "RELEASE=1", "--update-order", "start-first",
           "--health-cmd", 'test -s "$NOTE"', "--health-interval", "100ms", "--health-start-period", "1m",
           "--health-start-interval", "100ms", *QUICK, command=(sys.executable, "-c", SERVER))
    with polling(notes) as rounds:
        cluster.ctl("service", "update", "web", "-e", "RELEASE=2", "--detach")
        cluster.leader().stop()
        cluster.ctl("service", "update", "web")
        [task] = running(cluster, "web")
        assert "drained" in cluster.ctl("node", "drain", task["node"])
        [moved] = running(cluster, "web")
    assert moved["node"] != task["node"] and moved["version"] == 2
    assert all(rounds) and rounds[0] == {"1"} and rounds[-1] == {"2"}


def test_an_unhealthy_update_is_rolled_back_and_stays_away(small):
    create(small, "web", "--replicas", "2", "--health-cmd", 'echo "mood: $MOOD"; test "$MOOD" = fine',
           "-e", "MOOD=fine", "--health-interval", "100ms", "--update-failure-action", "rollback", *QUICK)
    assert_sentence(small.try_ctl("service", "update", "web", "-e", "MOOD=grim"), 1, "rolled back to version 1",
                    "mood: grim")
    assert_sentence(small.try_ctl("service", "rollback", "web"), 1, "no earlier version")
    assert len(running(small, "web")) == 2 and "grim" not in json.dumps(spec_of(small, "web"))
    history = small.json("service", "history", "web")
    assert [(row["version"], row["verdict"]) for row in history[:2]] == [(1, "good"), (2, "failed")]
    assert history[1]["fields"] == [{"field": "environment.MOOD", "from": '"fine"', "to": '"grim"'}]
    assert "rolling back to version 1" in small.ctl("cluster", "events")
    assert "(rolled back)" in small.ctl("service", "ls")


def test_update_changes_only_what_it_names(small):
    create(small, "a", "-e", "A=1", "-e", "B=2", "--constraint", "node.role==worker", "--spread", "node", *QUICK)
    before, first = spec_of(small, "a"), ids(small, "a")
    small.ctl("service", "update", "a", "--restart-delay", "1s")
    assert ids(small, "a") == first and spec_of(small, "a")["placement"] == before["placement"]
    small.ctl("service", "update", "a", "--force")
    assert not ids(small, "a") & first
    small.ctl("service", "update", "a", "--env-rm", "A", "--spread", "none", "--constraint-add", "node.id!=x", "--",
              "sh", "-c", 'echo "$A-$B"; sleep 600')
    assert output(small, "a") == ["-2"]
    placement = spec_of(small, "a")["placement"]
    assert placement["spread"] == [] and placement["constraints"] == ["node.role==worker", "node.id!=x"]
    small.ctl("service", "rollback", "a", "--to", "1")
    assert spec_of(small, "a") == before
    assert_sentence(small.try_ctl("service", "update", "a", "b"), 2, "-- before a new command")
    assert_sentence(small.try_ctl("service", "update", "a", "--env-rm", "C"), 2, 'no "C"')
    assert_sentence(small.try_ctl("service", "update", "a", "--if-version", "1", "--force"), 1, "at version 5, not 1")


def test_concurrent_edits_are_all_kept_or_refused(small):
    stack = write_stack(small, "services: {a: {runtime: process, command: [sleep, '600'], deploy: {replicas: 0}}}")
    small.ctl("stack", "deploy", "-c", stack, "s")
    index = small.ctl("stack", "deploy", "-c", stack, "s", "--dry-run").split()[-1]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda key: small.ctl("service", "update", "s_a", "-d", "-e", f"{key}=1"), "ABCDEF"))
    assert spec_of(small, "s_a")["environment"] == dict.fromkeys("ABCDEF", "1")
    assert_sentence(small.try_ctl("stack", "deploy", "-c", stack, "s", "--if-index", index), 1, "has changed since")
    assert "made by `ctl service update`" in small.try_ctl("stack", "deploy", "-c", stack, "s").stderr


def test_a_job_exits_with_its_outcome(small):
    create(small, "job", "--mode", "replicated-job", "--replicas", "3", "--max-concurrent", "2", "-e",
           'N={{.Task.Slot}} {{.Service.Name}} {{index .Service.Labels "k"}}', "-l", "k=v", script='echo "$N"')
    assert sorted(output(small, "job", 3)) == ["1 job v", "2 job v", "3 job v"]
    assert "3/3 complete" in small.ctl("service", "ls")
    failing = create_arguments("bad", "--mode", "global-job", "--restart-max-attempts", "1", "--restart-delay", "10ms",
                               script="exit 7")
    assert_sentence(small.try_ctl(*failing), 1, "7")
    assert [task["exit_code"] for task in tasks(small, "bad", "--all")] == [7, 7]


def test_a_stack_starts_in_the_order_of_its_dependencies(small):
    small.ctl("stack", "deploy", "s", "-c", write_stack(small, """
services:
  app: {runtime: process, command: [sleep, '600'], depends_on: {migrate: {condition: service_completed_successfully}}}
  migrate: {runtime: process, command: [sleep, '0.3'], deploy: {mode: replicated-job}}
"""))
    [app], [migrate] = tasks(small, "s_app"), tasks(small, "s_migrate", "--all")
    assert app["created"] >= migrate["ended"]


def test_a_rebalance_fills_a_new_node(small):
    create(small, "a", "--replicas", "4", *QUICK)
    first = ids(small, "a")
    small.add_agent()
    assert "2 tasks to move" in small.ctl("service", "rebalance", "a")
    assert len(ids(small, "a") & first) == 2 and len({task["node"] for task in running(small, "a")}) == 2
    assert "unchanged" in small.ctl("service", "rebalance", "a")


def test_a_secret_is_stored_nowhere_in_the_clear_and_a_new_one_rolls_the_service(small):
    file = small.root / "password"
    stack = write_stack(small, """
services:
  a:
    runtime: process
    command: [sh, -c, 'rev "$$PADDOCK_SECRETS/password"; sleep 600']
    secrets: [password]
    deploy: {update_config: {monitor: 200ms}}
secrets: {password: {file: password}}
""")
    for lines, word in enumerate(["swordfish-one", "swordfish-two"], 1):
        file.write_text(word + "\n")
        small.ctl("stack", "deploy", "-c", stack, "s")
        assert output(small, "s_a", lines)[-1] == word[::-1]
    assert "s_a: unchanged" in small.ctl("stack", "deploy", "-c", stack, "s")
    file.write_text("swordfish-three\n")
    assert_sentence(small.try_ctl("secret", "update", "s_password", file), 1, "belongs to the stack s")
    small.ctl("secret", "create", "loose", stack)
    small.ctl("service", "update", "s_a", "--secret", "loose,target=password")
    assert "s_a: updated" in small.ctl("secret", "update", "loose", file)
    wait_for(lambda: output(small, "s_a")[-1] == "eerht-hsifdrows", "the new secret")
    file.unlink()
    small.ctl("cluster", "backup", small.root / "backup")
    shown = small.ctl("secret", "inspect", "s_password") + small.ctl("service", "history", "s_a")
    assert "swordfish" not in shown + small.ctl("service", "inspect", "s_a") + small.ctl("cluster", "events")
    stored = [small.root / "backup", *Path(small.managers[0].directory).rglob("*"), *small.root.glob("*.log")]
    assert not [path for path in stored if path.is_file() and b"swordfish" in path.read_bytes()]
    assert_sentence(small.try_ctl("secret", "rm", "loose"), 1, "s_a")
    small.ctl("stack", "rm", "s")
    assert [secret["name"] for secret in small.json("secret", "ls")] == ["loose"]


def test_a_dry_run_shows_no_secret_and_a_rollback_holds_until_the_secret_is_named_again(small):
    file = small.root / "password"
    stack = write_stack(small, """
services:
  a:
    runtime: process
    command: [sh, -c, 'rev "$$PADDOCK_SECRETS/password"; sleep 600']
    secrets: [password]
    deploy: {update_config: {monitor: 200ms}, rollback_config: {monitor: 200ms}}
secrets: {password: {file: password}}
""")
    for word in ["swordfish-one", "swordfish-two"]:
        file.write_text(word + "\n")
        preview = small.ctl("stack", "deploy", "--dry-run", "-c", stack, "s")
        assert "secret s_password" in preview and "swordfish" not in preview
        small.ctl("stack", "deploy", "-c", stack, "s")
    small.ctl("service", "rollback", "s_a")
    small.ctl("service", "update", "s_a", "--env", "A=1")
    assert output(small, "s_a", 4)[-1] == "eno-hsifdrows"
    small.ctl("service", "update", "s_a", "--secret", "s_password,target=password")
    assert output(small, "s_a", 5)[-1] == "owt-hsifdrows"


def test_a_config_is_shown_and_its_name_is_not_taken_twice(small):
    file = small.root / "settings"
    file.write_text("debug = yes\n")
    small.ctl("config", "create", "settings", file)
    assert small.json("config", "inspect", "settings")[0]["content"] == "debug = yes\n"
    assert_sentence(small.try_ctl("config", "create", "settings", file), 1, "exists")
    assert_sentence(small.try_ctl(*create_arguments("a", "--secret", "settings")), 1, "settings")
    small.ctl("config", "rm", "settings")
    assert small.json("config", "ls") == []


def test_events_are_followed_and_a_task_has_a_timeline(small):
    command = [BIN / "ctl", "--socket", small.socket(), "--format", "json", "cluster", "events", "-f"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=small.environment) as follower:
        try:
            [task] = create(small, "a")
            wait_for(lambda: json.loads(follower.stdout.readline())["name"] == "a", "the service's event")
        finally:
            follower.kill()
    events = small.json("task", "inspect", task["id"])[0]["events"]
    assert task["node"] in events[-2]["message"] and "started" in events[-1]["message"]


def test_a_terminal_gets_a_live_display_and_none_of_the_users_control_codes(small):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    arguments = create_arguments("a", "--health-cmd", r"printf '\033]0;owned\007'; false", "--health-interval", "200ms",
                                 "--health-retries", "5", "--restart-condition", "none")
    with subprocess.Popen([BIN / "ctl", "--socket", small.socket(), *arguments], stdout=theirs, stderr=theirs,
                          env={**small.environment, "TERM": "xterm"}) as ctl:
        os.close(theirs)
        seen = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                seen += piece
    assert ctl.returncode == 1 and b"\033[1A" in seen and b"owned" in seen
    assert b"\033]" not in seen and b"\007" not in seen


def test_a_secrets_labels_follow_the_file_and_restart_nothing(small):
    (small.root / "word").write_text("hello")

    def deploy(labels):
        text = ("services: {web: {runtime: process, command: [sleep, '600'], secrets: [word]}}\n"
                f"secrets: {{word: {{file: word, labels: {labels}}}}}")
        small.ctl("stack", "deploy", "-c", write_stack(small, text), "s")
        [secret] = small.json("secret", "inspect", "s_word")
        return secret["labels"], secret["version"], [task["id"] for task in running(small, "s_web")]

    labels, version, tasks_before = deploy("{team: a}")
    assert labels == {"team": "a"}
    assert deploy("{tier: b}") == ({"tier": "b"}, version, tasks_before)
