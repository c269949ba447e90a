"""Tasks' output in journald and syslog. Every receiver here is the test's own."""

import re
from datetime import datetime

import pytest
from helpers import assert_sentence, create, create_arguments, output, pids, running, write_stack
from receivers import Receiver, parse_journal, parse_syslog
from scraping import scrape

from tools.rig.cluster import BIN, proc_field, wait_for


def to_syslog(receiver, *options):
    options = (f"syslog-address={receiver.address}", *options)
    return ["--log-driver", "syslog", *(f"--log-opt={option}" for option in options)]


def texts(messages):
    return [parse_syslog(message)["text"] for message in messages]


def conditions(cluster):
    return {condition["name"]: condition["message"] for condition in cluster.json("node", "ls")[0]["conditions"]}


def create_echo(cluster, name, *flags, **how):
    """Makes a service that prints what is appended to the file that this returns."""
    path = cluster.root / f"{name}.txt"
    path.touch()
    create(cluster, name, *flags, command=["tail", "-n", "+1", "-f", path], **how)
    return path


def say(path, *lines):
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


@pytest.mark.parametrize("scheme", ["udp", "tcp", "unix", "unixgram"])
def test_a_services_lines_reach_syslog_with_their_fields(small, scheme):
    with Receiver(small, scheme).open() as receiver:
        script = r"printf 'a\0<0>b\n'; printf '%018000d\n' 7; echo; exec sleep 600"
        [task] = create(small, "web", *to_syslog(receiver, "syslog-facility=local3"), script=script)
        messages = [parse_syslog(message) for message in receiver.until(b"] ")]
        assert [message["text"] for message in messages] == ["a <0>b", "7".zfill(18000), ""]
        expected = {"priority": str(19 * 8 + 6), "host": "a1", "app": "web", "pid": str(task["pid"]), "service": "web",
                    "task": task["id"], "node": "a1", "slot": "1"}
        assert all(expected.items() <= message.items() for message in messages)
        [written, *_] = small.json("task", "logs", "web.1")
        assert datetime.fromisoformat(messages[0]["time"]).isoformat(timespec="milliseconds") == datetime.fromisoformat(
            written["time"]).isoformat(timespec="milliseconds")


def test_the_older_format_and_a_tag(small):
    with Receiver(small, "udp").open() as receiver:
        [task] = create(small, "web", *to_syslog(receiver, "syslog-format=rfc3164", "tag=my app/{{ .Name }}"),
                        script="echo oops >&2; exec sleep 600")
        [message] = receiver.until(b"oops")
    assert re.fullmatch(rf"<27>\w\w\w [ \d]\d \d\d:\d\d:\d\d a1 my_app/web\.1\.{task['id']}\[{task['pid']}\]: oops",
                        message.decode())


def test_the_agents_driver_takes_every_service_that_names_none(cluster):
    cluster.grow(managers=1, agents=0)
    with Receiver(cluster, "unixgram").open() as journal:
        cluster.add_agent("--log-driver", f"journald={journal.address}")
        for driver in ("local", "none"):
            create(cluster, driver, "--log-driver", driver, script="seq 100000; exec sleep 600")
            wait_for(lambda: proc_field(running(cluster, driver)[0]["pid"], "Name") == "sleep")
        assert output(cluster, "local", 100000) and cluster.ctl("service", "logs", "none") == ""
        [task] = create(cluster, "web", script="echo PADDOCK_NODE=other >&2; exec sleep 600")
        [fields] = map(parse_journal, journal.until(b"other\n"))
        assert datetime.fromisoformat(fields.pop("SYSLOG_TIMESTAMP"))
        assert fields == {"MESSAGE": "PADDOCK_NODE=other", "PRIORITY": "3", "SYSLOG_IDENTIFIER": "web",
                          "SYSLOG_PID": str(task["pid"]), "PADDOCK_SERVICE": "web", "PADDOCK_TASK": task["id"],
                          "PADDOCK_NODE": "a1", "PADDOCK_SLOT": "1"}

        create(cluster, "last", "--log-driver", "journald", "--log-opt", "tag=words",
               script="trap 'seq 3000; exit' TERM; while :; do sleep 0.05; done")
        cluster.ctl("service", "rm", "last")
        entries = map(parse_journal, journal.until(b"3000\n"))
        said = [(fields["SYSLOG_IDENTIFIER"], fields["MESSAGE"]) for fields in entries]
        assert said == [("words", str(number)) for number in range(1, 3001)]
        wait_for(lambda: len(list((cluster.agents[0].directory / "tasks").iterdir())) == 3, "its directory to go")


def test_a_dead_receiver_holds_up_no_task_and_gets_what_it_missed(small):
    with Receiver(small, "tcp") as receiver:
        path = create_echo(small, "web", *to_syslog(receiver))
        say(path, *range(20000))
        assert output(small, "web", 20000)
        assert "refused" in wait_for(lambda: conditions(small).get("log-receiver-down"))
        assert texts(receiver.open().until(b" 19999")) == list(map(str, range(20000)))
        wait_for(lambda: not conditions(small))

        receiver.close()
        small.agents[0].stop()
        say(path, "while the agent was away")
        small.start_agent(small.agents[0])
        assert texts(receiver.open().until(b"away")) == ["while the agent was away"]


def test_a_receiver_that_stops_reading_holds_up_no_task_and_is_told_of_the_gap(cluster):
    cluster.grow(managers=1, agents=0)
    agent = cluster.add_agent("--metrics", f"{cluster.host}:9201")
    with Receiver(cluster, "unix").open() as stalled, Receiver(cluster, "udp").open() as other:
        path = create_echo(cluster, "flood", *to_syslog(stalled))
        say(path, *(f"{number:0999}" for number in range(15000)), "end")
        wait_for(lambda: cluster.ctl("service", "logs", "--raw", "--tail", 1, "flood") == "end\n")
        create(cluster, "quiet", *to_syslog(other), script="echo hello; exec sleep 600")
        assert texts(other.until(b"hello")) == ["hello"]
        assert "stopped reading" in wait_for(lambda: conditions(cluster).get("log-receiver-down"))
        *lines, _ = texts(stalled.until(b" end"))
    numbers = [int(line) if line.isdigit() else None for line in lines]
    assert numbers[-1] == 14999 and all("lines are missing" in line or len(line) == 999 for line in lines)
    assert all(None in (a, b) or b == a + 1 for a, b in zip([-1, *numbers], numbers))
    assert scrape(agent)["paddock_log_gaps_total"] == numbers.count(None) > 0


def test_tasks_that_release_1_0_0_started_are_forwarded_without_a_restart(clusters, old):
    cluster = clusters().grow(managers=1, agents=0)
    agent = cluster.add_agent(programs=old)
    path = create_echo(cluster, "web")
    say(path, "before")
    before = pids(cluster)
    with Receiver(cluster, "tcp").open() as receiver:
        agent.arguments += ["--log-driver", f"syslog={receiver.address}"]
        cluster.restart(agent, cluster.programs)
        assert texts(receiver.until(b"before")) == ["before"]
        say(path, "after")
        assert texts(receiver.until(b"after")) == ["after"]
    assert pids(cluster) == before


def test_bad_flags_are_refused(small):
    for option, words in (("syslog-address=logs:514", "udp://HOST"), ("syslog-address=tcp://logs:0", "port from 1"),
                          ("syslog-address=unix://log", "absolute"), ("syslog-address=tcp+tls://logs", "TLS"),
                          ("syslog-facility=local9", "local7"), ("tag", "KEY=VALUE")):
        result = small.try_ctl(*create_arguments("web", "--log-driver", "syslog", "--log-opt", option))
        assert_sentence(result, 2, "--log-opt", words)
    assert_sentence(small.try_ctl(*create_arguments("web", "--log-driver", "gelf")), 2, "--log-driver", "syslog")
    assert small.json("service", "ls") == []
    for driver in ("gelf", "none", "syslog=", "syslog=logs", "journald=udp://logs"):
        result = small.run("paddock", "agent", "--data-dir", small.root / "a", "--log-driver", driver)
        assert_sentence(result, 2, "--log-driver")


def deploy(cluster, logging, programs=None):
    text = f"""services:
  web:
    runtime: process
    command: [sh, -c, "echo hello; exec sleep 600"]
    logging:
      {logging}
"""
    return cluster.try_ctl("stack", "deploy", "-c", write_stack(cluster, text), "s", programs=programs)


def syslog_at(address):
    return f"driver: syslog\n      options:\n        syslog-address: '{address}'"


def test_a_stack_files_logging_follows_the_defaults(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=1)
    with Receiver(cluster, "tcp").open() as receiver:
        assert deploy(cluster, syslog_at(receiver.address)).returncode == 0
        before = pids(cluster)
        for daemon in cluster.managers + cluster.agents:
            cluster.restart(daemon, BIN)
        cluster.programs = BIN
        for address in (receiver.address, "nonsense"):
            assert_sentence(deploy(cluster, syslog_at(address)), 0, "stack.yml:5: services.web.logging", "ignored")
        wait_for(lambda: cluster.try_ctl("cluster", "update", "--defaults", "1.1").returncode == 0)
        assert pids(cluster) == before

        result = deploy(cluster, syslog_at(receiver.address))
        assert (result.returncode, result.stderr) == (0, "")
        [message] = map(parse_syslog, receiver.until(b"hello"))
        assert (message["service"], message["task"]) == ("s_web", running(cluster, "s_web")[0]["id"])


def test_a_bad_address_is_refused_with_its_place_and_what_we_lack_only_warns(small):
    place = "stack.yml:8: services.web.logging.options.syslog-address: "
    for address in ("logs:514", "tcp://logs:70000", "udp://", "tcp://a b", "unix://log"):
        assert_sentence(deploy(small, syslog_at(address)), 2, place + "expected")
    assert small.json("service", "ls") == []
    for logging, words in ((syslog_at("tcp+tls://logs:6514"), place + "`logging` is ignored"),
                           ("driver: gelf", "stack.yml:6: services.web.logging.driver: `logging` is ignored"),
                           ("options: {max-size: 1m}", "max-size: this key is ignored")):
        assert_sentence(deploy(small, logging), 0, words)
        [service] = small.json("service", "inspect", "s_web")
        assert (service["version"], service["spec"]["logging"]) == (1, None)
