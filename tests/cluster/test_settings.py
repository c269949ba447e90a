"""The flags that come from the spec's field tables, the two kinds of label, platforms, and saved scenarios."""

import json
import subprocess

from helpers import assert_sentence, create, create_arguments, needs_two_cpus, write_stack

from tools.rig.cluster import BIN

IDLE = ("--detach", "--replicas", "0")


def inspect(cluster, service):
    return cluster.json("service", "inspect", service)[0]


def update(cluster, service, *flags):
    cluster.ctl("service", "update", "--detach", service, *flags)
    return inspect(cluster, service)


def test_each_kind_of_flag_sets_and_unsets_its_member(cluster):
    cluster.grow(managers=1, agents=0)
    cluster.ctl("service", "create", "--name", "web", *IDLE, "--user", "app", "--read-only", "--cap-add", "BPF",
                "--cap-add", "KILL", "--preempt", "false", "--limit-cpu", "0.5", "--rollback-delay", "2s",
                "--health-retries", "7", "--host", "db:192.0.2.1", "app")
    spec = inspect(cluster, "web")["spec"]
    assert (spec["user"], spec["never_preempts"], spec["limits"]["nano_cpus"]) == ("app", True, 500_000_000)
    assert (spec["container"]["read_only"], spec["container"]["cap_add"]) == (True, ["BPF", "KILL"])
    assert (spec["update_config"]["delay"], spec["rollback_config"]["delay"]) == ("0s", "2s")
    assert (spec["healthcheck"]["retries"], spec["networking"]["extra_hosts"]) == (7, ["db=192.0.2.1"])

    spec = update(cluster, "web", "--user", "", "--no-read-only", "--cap-add", "none")["spec"]
    assert (spec["user"], spec["container"]["read_only"], spec["container"]["cap_add"]) == (None, False, [])
    assert spec["never_preempts"]
    assert_sentence(cluster.try_ctl(*create_arguments("job", "--init")), 2, "--init is for containers")


def test_service_labels_and_container_labels_are_kept_apart(cluster):
    def sets(service):
        return service["labels"], service["container_labels"], service["spec"]["labels"]

    cluster.grow(managers=1, agents=0)
    create(cluster, "web", *IDLE, "--label", "a=s", "--container-label", "a=c", "--container-label", "b=c")
    assert sets(inspect(cluster, "web")) == ({"a": "s"}, {"a": "c", "b": "c"}, {"a": "s", "b": "c"})
    changed = update(cluster, "web", "--container-label-rm", "a", "--container-label-add", "d=c", "--label-add", "e=s")
    assert sets(changed) == ({"a": "s", "e": "s"}, {"b": "c", "d": "c"}, {"a": "s", "b": "c", "d": "c", "e": "s"})
    refused = cluster.try_ctl("service", "update", "web", "--container-label-rm", "e")
    assert_sentence(refused, 2, 'has no container label "e"')

    stack = write_stack(cluster, "services: {db: {image: db, labels: {a: c, b: c, d: c}, deploy: {labels: {b: s}}}}")
    cluster.ctl("stack", "deploy", "--detach", "-c", stack, "shop")
    assert sets(inspect(cluster, "shop_db")) == ({"b": "s"}, {"a": "c", "b": "c", "d": "c"},
                                                 {"a": "c", "b": "s", "d": "c"})
    assert sets(update(cluster, "shop_db", "--label-rm", "a", "--label-rm", "b")) == ({}, {"d": "c"}, {"d": "c"})


def test_a_malformed_platform_is_refused_unless_a_file_gives_it(cluster):
    cluster.grow(managers=1, agents=0)
    for platform in ("l", "/amd64"):
        assert_sentence(cluster.try_ctl(*create_arguments("web", "--platform", platform)), 2, "OS[/ARCH]")
    stack = write_stack(cluster, "services: {db: {image: db, platform: /amd64}}")
    assert "platform: expected OS[/ARCH]" in cluster.try_ctl("stack", "deploy", "--detach", "-c", stack, "shop").stderr
    spec = update(cluster, "shop_db", "--user", "app")["spec"]
    assert (spec["user"], spec["placement"]["platform"]) == ("app", "/amd64")


@needs_two_cpus
def test_simulate_agrees_with_explain_about_a_cpuset(small):
    node = small.json("node", "ls")[0]["name"]
    [first] = create(small, "first", "--exclusive-cpus", "1")
    create(small, "second", "--detach", "--cpuset", first["cpus"])
    saved = small.root / "case.jsonl"
    explained = small.json("service", "explain", "second", "--save", saved)
    assert json.loads(saved.read_text())["task"]["cpuset"] == first["cpus"]
    answer = json.loads(subprocess.check_output([BIN / "paddock", "simulate", saved]))
    assert answer["refused"] == {node: explained["misses"][0]["reasons"][0]}


def test_a_manager_refuses_a_new_malformed_platform_and_keeps_a_stored_one(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=0)
    create(cluster, "web", *IDLE, "--platform", "l", "--label", "a=1")
    cluster.restart(cluster.managers[0], BIN)
    assert update(cluster, "web", "--user", "app")["spec"]["placement"]["platform"] == "l"
    assert_sentence(cluster.try_ctl("service", "update", "web", "--platform", "/amd64"), 2, "web: platform: expected")
    assert_sentence(cluster.try_ctl(*create_arguments("db", "--platform", "l")), 2, "db: platform: expected")
    cluster.programs = BIN
    spec = update(cluster, "web", "--label-add", "b=2")["spec"]
    assert (spec["placement"]["platform"], spec["labels"]) == ("l", {"a": "1", "b": "2"})


def test_an_old_manager_gets_both_kinds_of_label_as_one(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=0)
    cluster.programs = BIN
    create(cluster, "web", *IDLE, "--label", "a=s", "--container-label", "b=c", "--container-label", "d=c")
    assert update(cluster, "web", "--label-rm", "b")["spec"]["labels"] == {"a": "s", "d": "c"}
