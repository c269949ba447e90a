"""The manual is true: its commands run as shown, its examples parse, and its links lead somewhere."""

import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack
from functools import cache

import pytest
from helpers import REPOSITORY, needs_two_cpus, write_stack

from tools.rig.cluster import BIN, PATIENCE_S

README = REPOSITORY / "README.md"
PAGES = [README, *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# What differs from run to run, or from machine to machine.
VARYING = [(r"\b[0-9a-f]{16}\b", "ID"), (r"\.\d\.[0-9a-f]{6}@", ".TASK@"), (r"\b(agent|manager)-\d", r"\1-N"),
           (r"(?<=127\.0\.0\.1:)\d+", "PORT"), (r"\S*/paddock-dev-\d+", "DIRECTORY"), (r"_web\.\d:", "_web.SLOT:"),
           (r"(?<=voter yes )(yes|no)", "LEADER"),
           (r"(?<=running )\d+ (- -)?", r"PID \1"), (r"(?<=PID )\d+ \d+|\d+(?= \(exclusive\))", "CPU")]


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def steady(output):
    lines = "".join(" ".join(line.split()) + "\n" for line in output.splitlines())
    for pattern, replacement in VARYING:
        lines = re.sub(pattern, replacement, lines)
    return lines


def is_as_shown(output, shown):
    """A line of three dots stands for any number of lines."""
    return re.fullmatch("(?:.*\n)*".join(map(re.escape, steady(shown).split("...\n"))), steady(output))


def environment_for(cluster):
    return dict(cluster.environment, PATH=f"{BIN}:{os.environ['PATH']}", no_proxy="*", MAKEFLAGS="")


def run_console(page, environment, directory):
    """Types each command of the page's console blocks, and reads its output as a terminal would show it."""
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)
    assert steps[0][0].endswith("&") and steps[-1][0] == "kill $!"
    with ExitStack() as stack:
        def start(command):
            return stack.enter_context(subprocess.Popen(["sh", "-c", command], cwd=directory, text=True,
                                                        env=environment, stdin=subprocess.DEVNULL,
                                                        stdout=subprocess.PIPE, stderr=subprocess.STDOUT))

        dev = start("exec " + steps[0][0].rstrip("&"))
        stack.callback(dev.send_signal, signal.SIGTERM)
        assert is_as_shown(dev.stdout.readline(), steps[0][1])
        for command, shown in steps[1:]:
            process = start(command.replace("$!", str(dev.pid)))
            stack.callback(process.kill)
            output, _ = process.communicate(timeout=PATIENCE_S)
            assert is_as_shown(output, shown), f"$ {command}\n{output}"
            assert process.returncode == ("\nctl: " in shown), command
        assert dev.wait(PATIENCE_S) == 0


@needs_two_cpus
@pytest.mark.slow
def test_the_readme(cluster):
    [commands] = blocks(README, "sh")
    demo, test = commands.splitlines()
    assert test.startswith("make test ")
    environment = dict(environment_for(cluster), WEB_PORT=str(20000 + os.getpid() % 10000))
    result = subprocess.run(demo, shell=True, cwd=REPOSITORY, env=environment, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert len(set(re.findall(r"^hello from demo_web\.\d on (agent-\d)$", result.stdout, re.MULTILINE))) == 3
    allowed = dict(re.findall(r"^(demo_\S+) .*Cpus_allowed_list:\t(\S+)$", result.stdout, re.MULTILINE))
    assert allowed.pop("demo_pinned.1") not in allowed.values() and len(allowed) == 4
    assert list(cluster.root.iterdir()) == []
    run_console(README, environment, REPOSITORY)


@needs_two_cpus
def test_getting_started(cluster):
    page = REPOSITORY / "docs/getting-started.md"
    [stack] = blocks(page, "yaml")
    (cluster.root / "hello.yml").write_text(stack)
    run_console(page, environment_for(cluster), cluster.root)
    assert "Sanitizer" not in (cluster.root / "dev.log").read_text()


def test_output_that_differs_is_noticed():
    shown = "web: created\n...\nweb: 3 of 3 running\n"
    assert is_as_shown("web: created\nweb: 1 of 3 running\nweb:  3 of 3 running\n", shown)
    assert not is_as_shown("web: created\nweb: 2 of 3 running\n", shown)
    assert not is_as_shown("agent-1 running running 7 - -\n", "agent-2 running running 8 1 0\n")


def config(cluster, path, *flags):
    result = cluster.run("ctl", "stack", "config", "-c", path, *flags)
    assert (result.returncode, result.stderr) == (0, ""), path.read_text()
    return result.stdout


@pytest.mark.parametrize("example", sorted((REPOSITORY / "docs/examples").iterdir()), ids=lambda path: path.name)
def test_an_examples_config_reads_back_as_itself(cluster, example):
    original = json.loads(config(cluster, example, "--format", "json"))
    assert json.loads(config(cluster, write_stack(cluster, config(cluster, example)), "--format", "json")) == original


def test_every_stack_file_and_part_of_one_that_is_shown_parses(cluster):
    # Other programs' YAML, such as Prometheus's, begins with none of these.
    shown = [text for page in PAGES for text in blocks(page, "yaml")
             if re.search(r"^(services|x-paddock|deploy|healthcheck):", text, re.MULTILINE)]
    assert len(shown) >= 9
    for text in shown:
        if not re.search(r"^services:", text, re.MULTILINE):
            text = "services:\n  web:\n    image: web\n" + re.sub(r"^(?=.)", "    ", text, flags=re.MULTILINE)
        config(cluster, write_stack(cluster, text))


@cache
def help_of(*command):
    result = subprocess.run([BIN / command[0], *command[1:], "--help"], text=True, capture_output=True)
    assert result.returncode == 0, f"{' '.join(command)}: {result.stderr}"
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "reference.md"], ids=lambda page: page.name)
def test_the_commands_and_options_that_a_page_names_exist(page):
    text = page.read_text()
    code = [*re.findall(r"`([^`\n]+)`", BLOCK.sub("", text)),
            *(line for _, block in BLOCK.findall(text) for line in block.splitlines())]
    for line in code:
        found = re.match(r"(?:\$ )?(ctl [a-z]+ [a-z][a-z-]*|paddock [a-z]+)\b(.*?)(?: -- |[;#|]|\$\(|$)", line)
        if found:
            known = help_of(*found[1].split())
            for flag in re.findall(r"(?<![\w-])--[a-z-]+", found[2]):
                assert f"{flag} " in known, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text()))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [f"{path.name}#{anchor}" for path, anchor in targets
            if not path.exists() or (anchor and anchor not in anchors(path))] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", README.read_text(), re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]
