"""`ctl stack config` against Compose: its recorded answers always, and the program itself where it is installed."""
import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.rig.cluster import BIN

REPOSITORY = Path(__file__).resolve().parents[2]
STACKS = Path(__file__).resolve().parent / "stacks"
SAMPLES = Path(os.environ.get("PADDOCK_SHARED", REPOSITORY.parent / "shared")) / "data/stacks"
COMPOSE = shutil.which("docker-compose")
RECORDED = {"whole.json": ["whole.yml"], "override.json": ["whole.yml", "override.yml"]}
WEB = "services:\n  web:\n    image: nginx\n"

needs_compose = pytest.mark.skipif(not COMPOSE, reason="docker-compose is not on PATH")


def run(command, variables=None):
    return subprocess.run(list(map(str, command)), env={"HOME": "/home/user", **(variables or {})},
                          capture_output=True, text=True, timeout=120)


def ctl(verb, files, *flags, variables=None):
    return run([BIN / "ctl", "stack", verb, *(word for file in files for word in ("-c", file)), *flags], variables)


def parsed(result):
    """Compose's JSON has extensions only at the top level, and types their values by other rules."""
    def without_extensions(pairs):
        return {key: value for key, value in pairs if not key.startswith("x-")}

    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout, object_pairs_hook=without_extensions)


def ours(files, *flags, variables=None):
    return parsed(ctl("config", files, "--format", "json", *flags, variables=variables))


def theirs(files, variables=None):
    return parsed(run([COMPOSE, *(word for file in files for word in ("-f", file)), "config", "--format", "json"],
                      variables))


def recorded(name):
    return json.loads((STACKS / name).read_text().replace("FOLDER", str(STACKS)))


def write(folder, files):
    """Returns the first, alone in a list."""
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / next(iter(files))]


def accepted_samples():
    if not (SAMPLES / "ACCEPTANCE.tsv").exists():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"there are no sample stacks in {SAMPLES}"))]
    with open(SAMPLES / "ACCEPTANCE.tsv", newline="") as table:
        return [pytest.param(row["file"], row["variables_set_to_x"], id=row["file"])
                for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
                if row["compose_config_with_variables"] == "ok"]


@needs_compose
@pytest.mark.parametrize("name, needed", accepted_samples())
def test_other_peoples_files_read_as_in_compose(name, needed):
    variables = {variable: "x" for variable in needed.split(",") if variable}
    assert ours([SAMPLES / name], variables=variables) == theirs([SAMPLES / name], variables)


@pytest.mark.parametrize("answer", RECORDED)
def test_long_forms_are_the_recorded_ones(answer):
    assert ours([STACKS / name for name in RECORDED[answer]]) == recorded(answer)


@needs_compose
@pytest.mark.parametrize("answer", RECORDED)
def test_the_recorded_long_forms_are_composes(answer):
    assert theirs([STACKS / name for name in RECORDED[answer]]) == recorded(answer)


def test_the_printed_config_reads_back_as_itself(tmp_path):
    printed = ctl("config", [STACKS / "whole.yml"]).stdout
    assert ours(write(tmp_path, {"printed.yml": printed})) == recorded("whole.json")


@pytest.mark.parametrize("flags, variables, active", [
    ([], {}, False), (["--profile", "debug"], {}, True), (["--profile", "*"], {}, True),
    ([], {"COMPOSE_PROFILES": "a,debug"}, True), (["--profile", "a"], {"COMPOSE_PROFILES": "debug"}, False)])
def test_profiles_choose_services_and_what_they_use(flags, variables, active):
    config = ours([STACKS / "whole.yml"], *flags, variables=variables)
    assert ("debug" in config["services"], "unused" in config["volumes"]) == (active, active)


def test_the_environment_wins_over_dot_env_and_env_file_replaces_it(tmp_path):
    files = write(tmp_path, {"f.yml": "name: n\n" + WEB + "    user: $A-$B-$COMPOSE_PROJECT_NAME\n",
                             ".env": "A=1\nB=${A}2\n", "other": "A=8\nB=9"})
    assert ours(files, variables={"A": "0"})["services"]["web"]["user"] == "0-02-n"
    assert ours(files, "--env-file", tmp_path / "other")["services"]["web"]["user"] == "8-9-n"


def test_an_included_file_has_its_own_folder_and_variables(tmp_path):
    files = write(tmp_path, {"f.yml": "include: [db/f.yml]\n" + WEB + "    depends_on: [db]\n", "db/.env": "TAG=7",
                             "db/f.yml": "services: {db: {image: 'redis:$TAG', volumes: ['./d:/d']}}"})
    db = ours(files)["services"]["db"]
    assert (db["image"], db["volumes"][0]["source"]) == ("redis:7", str(tmp_path / "db/d"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "  \r\n"])
def test_files_as_people_save_them(tmp_path, encoding, ending):
    def saved(text):
        return (("\ufeff" if "16" in encoding else "") + text.replace("\n", ending)).encode(encoding)

    files = write(tmp_path, {"f.yml": saved(WEB + "    user: $WHO\n    env_file: e\n"), ".env": saved("WHO=Zoë\n"),
                             "e": saved("A=東京\nB='b'\n"), "tab.yml": saved(WEB + "\tuser: a\n")})
    web = ours(files)["services"]["web"]
    assert (web["user"], web["environment"]) == ("Zoë", {"A": "東京", "B": "b"})
    assert "tab.yml:4: a tab is used as indentation" in ctl("config", [tmp_path / "tab.yml"]).stderr


@pytest.mark.parametrize("files, message", [
    ({"f.yml": WEB + "    env_file: gone\n"}, "f.yml:4: services.web.env_file: "),
    ({"f.yml": WEB + "    env_file: e\n", "e": "A='1\n2'\nB C=3\n"}, 'e:3: expected NAME=VALUE, not "B C"'),
    ({"f.yml": WEB, ".env": '\nA="open\n'}, '.env:2: expected a closing "'),
    ({"f.yml": WEB, ".env": b"A=\xe9\n"}, ".env:1: expected text in UTF-8"),
    ({"f.yml": WEB, ".env": "A=aaaa\n" + "A=$A$A\n" * 60}, "expand the stack to more than"),
    ({"f.yml": "include: [f.yml]\n" + WEB}, "f.yml:1: include: files include one another in a circle"),
    ({"f.yml": "include: [gone.yml]\n" + WEB}, "f.yml:1: include: "),
    ({"f.yml": WEB + "    extends: {file: b.yml, service: b}\n", "b.yml": "services:\n  b:\n    secrets: [s]\n"},
     'b.yml:3: services.web.secrets[0]: "s" is not declared'),
])
def test_errors_in_other_files_give_their_place(tmp_path, files, message):
    result = ctl("config", write(tmp_path, files))
    assert result.returncode == 2 and message in result.stderr


def test_ten_times_the_file_costs_about_ten_times_the_time(tmp_path):
    def seconds(count):
        text = "services:\n  s0: {image: a}\n  wide:\n    image: a\n    ports:\n"
        text += "".join(f"      - {i}:80\n" for i in range(1, count))
        text += "".join(f"  s{i}: {{extends: s0, user: $V{i}, depends_on: [s{i - 1}]}}\n" for i in range(1, count))
        files = write(tmp_path, {"f.yml": text})
        before = os.times()
        assert ctl("config", files * 2).returncode == 0
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    assert seconds(10000) < 30 * max(seconds(1000), 0.02)
