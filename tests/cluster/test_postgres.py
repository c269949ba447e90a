"""A real database, with its password in a secret and its data in a volume."""

import json

import pytest
from helpers import assert_sentence, running, tasks, write_stack
from images import needs_containers
from postgres import DATA, USER, write_postgres

from tools.rig.cluster import is_alive, proc_field, wait_for

pytestmark = needs_containers


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return write_postgres(tmp_path_factory.mktemp("postgres"))


def deploy(cluster, image, *flags):
    (cluster.root / "password").write_text("hunter2")
    service = {"image": image, "secrets": ["password"], "volumes": [f"data:{DATA}"],
               "environment": {"POSTGRES_PASSWORD_FILE": "/run/secrets/password"},
               "healthcheck": {"test": ["CMD", "pg_isready", "-h", "/tmp"], "interval": "300ms", "retries": 1000},
               "deploy": {"update_config": {"monitor": "1ms"}}}
    stack = {"services": {"db": service}, "volumes": {"data": None}, "secrets": {"password": {"file": "password"}}}
    return cluster.ctl("stack", "deploy", *flags, "-c", write_stack(cluster, json.dumps(stack)), "s")


def query(cluster, sql):
    connection = "host=/tmp user=postgres password=hunter2"
    return cluster.ctl("task", "exec", "s_db.1", "psql", connection, "-Atc", sql).strip()


def test_it_drops_root_reads_its_secret_and_keeps_its_rows_through_a_redeploy_and_a_drain(cluster, image):
    cluster.grow(managers=1, agents=1)
    home = cluster.agents[0]
    deploy(cluster, image)
    cluster.add_agent()
    query(cluster, "create table t as select 42 as n")
    [first] = running(cluster, "s_db")
    assert proc_field(first["pid"], "Uid").split()[0] == str(USER)
    data = (home.directory / "volumes/s_data/data").stat()
    assert (data.st_uid, data.st_gid, data.st_mode & 0o7777) == (USER, USER, 0o700)

    cluster.ctl("stack", "rm", "--detach", "s")
    deploy(cluster, image)
    assert not is_alive(first["pid"]) and query(cluster, "select n from t") == "42"

    [second] = running(cluster, "s_db")
    assert_sentence(cluster.try_ctl("node", "drain", home.name), 1, "s_db.1 stays with its volume s_data",
                    f"ctl node drain --stop-pinned {home.name}")
    assert is_alive(second["pid"])
    cluster.ctl("node", "drain", "--stop-pinned", home.name)
    assert not is_alive(second["pid"])
    wait_for(lambda: any("it resumes after" in task["message"] for task in tasks(cluster, "s_db")), "the reason")
    cluster.ctl("node", "update", "--availability", "active", home.name)
    assert wait_for(lambda: running(cluster, "s_db"))[0]["node"] == home.name
    assert query(cluster, "select n from t") == "42"
    assert "was not properly shut down" not in cluster.ctl("service", "logs", "s_db")


def test_under_the_old_defaults_it_cannot_read_its_secret_until_they_change(small, image):
    small.ctl("cluster", "update", "--defaults", "1.0")
    deploy(small, image, "--detach")
    wait_for(lambda: "Permission denied" in small.ctl("service", "logs", "s_db"), "initdb to fail")
    preview = small.ctl("cluster", "update", "--defaults", "1.1", "--dry-run")
    assert "the mode of the secret s_password in s_db" in preview
    small.ctl("cluster", "update", "--defaults", "1.1")
    deploy(small, image)
    assert query(small, "select 1") == "1"
