import json
import os
import signal

from helpers import (REPOSITORY, assert_sentence, create, create_arguments, ended, output, running, tasks,
                     write_stack)

from tools.rig.cluster import is_alive, wait_for
from tools.rig.fleet import restart_fleet, start_fleet, write_lines

SHOP = """
services:
  web:
    runtime: process
    command: [sleep, 600]
    labels: {app: web}
    environment: {MODE: "${MODE:-old}"}
    deploy:
      replicas: ${REPLICAS:-4}
      resources: {reservations: {memory: 1G}}
    x-paddock:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: gen, operator: Gt, values: ["2"]}]}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
"""
NODES = [
    {"name": "n1", "labels": {"zone": "a", "gen": "1"}, "cpu_milli": 1500, "memory_mib": 2048},
    {"name": "n2", "labels": {"zone": "a", "gen": "10"}, "cpu_milli": 2000, "memory_mib": 4096},
    {"name": "n3", "labels": {"zone": "b"}, "cpu_milli": 2000, "memory_mib": 3000},
    {"name": "n4", "labels": {"zone": "b"}, "cpu_milli": 8000, "memory_mib": 9000,
     "taints": [{"key": "gpu", "effect": "NoSchedule"}]},
    {"name": "n5", "labels": {"zone": "b"}, "cpu_milli": 2000, "memory_mib": 512, "unschedulable": True},
]


def test_a_fleet_runs_tasks_and_comes_back_as_the_same_nodes(cluster):
    cluster.grow(managers=3, agents=0)
    fleet = start_fleet(cluster, [{"name": f"n{number}", "labels": {"zone": "abc"[number % 3]}, "cpu_milli": 4000,
                                   "memory_mib": 4096} for number in range(60)])
    nodes = cluster.json("node", "ls")
    assert len(nodes) == 60 and all(node["simulated"] and node["state"] == "ready" for node in nodes)
    before = create(cluster, "web", "--replicas", 120, "--spread", "zone", "--exclusive-cpus", 2)
    assert len({(task["node"], task["cpus"]) for task in before}) == 120
    restart_fleet(fleet)
    cluster.leader().stop()
    cluster.ctl("service", "scale", "web=30")
    assert [node["id"] for node in cluster.json("node", "ls")] == [node["id"] for node in nodes]
    zones = [int(task["node"][1:]) % 3 for task in tasks(cluster, "web") if task in before]
    assert [zones.count(zone) for zone in range(3)] == [10, 10, 10]


def test_explain_gives_counts_misses_scores_and_a_scenario_that_answers_alike(cluster):
    cluster.add_manager()
    start_fleet(cluster, NODES)
    cluster.ctl("stack", "deploy", "-c", write_stack(cluster, SHOP), "shop")
    saved = cluster.root / "saved.jsonl"

    def explain():
        explanation = cluster.json("service", "explain", "shop_web", "--save", saved)
        answer = json.loads(cluster.run("paddock", "simulate", saved).stdout)
        assert (answer["chosen"], len(answer["feasible"])) == (explanation["chosen"], explanation["feasible"])
        assert answer["refused"] == {miss["node"]: miss["reasons"][0] for miss in explanation["misses"]}
        return explanation

    fitting = explain()
    assert (fitting["waiting"], fitting["chosen"], [each["node"] for each in fitting["candidates"]]) == (
        0, "n2", ["n2", "n1"])
    assert fitting["candidates"][0]["scores"] == [{"name": "NodeAffinity", "score": 100, "weight": 2}]
    assert "MODE" not in saved.read_text()

    cluster.ctl("service", "scale", "-d", "shop_web=6")
    wait_for(lambda: len(running(cluster, "shop_web")) == 5)
    stuck = explain()
    assert (stuck["waiting"], stuck["chosen"]) == (1, None)
    assert [(each["rule"], each["nodes"]) for each in stuck["refused"]] == [
        ("availability", 1), ("taints", 1), ("memory", 1), ("spread", 2)]
    assert stuck["misses"][0] == {"node": "n3", "reasons": ["needs 1 GiB of memory, and n3 has 952 MiB free"]}
    assert "spread by zone would put 4 in a against 2" in cluster.ctl("service", "explain", "shop_web")

    cluster.ctl("node", "update", "n4", "--taint-rm", "gpu")
    assert_sentence(cluster.try_ctl("node", "update", "n4", "--taint-rm", "gpu"), 1, "n4 has no such taint gpu")
    wait_for(lambda: len(running(cluster, "shop_web")) == 6, "the waiting task to be tried again")


def test_a_dry_run_changes_nothing_and_foretells_the_deploy(cluster):
    cluster.add_manager()
    start_fleet(cluster, NODES)
    deploy = ["stack", "deploy", "-c", write_stack(cluster, SHOP), "shop"]

    def shares():
        nodes = [task["node"] for task in running(cluster, "shop_web")]
        return {node: nodes.count(node) for node in nodes}

    [first] = cluster.json(*deploy, "--dry-run")
    assert first["action"] == "created" and cluster.json("service", "ls") == []
    cluster.ctl(*deploy)
    assert {share["node"]: share["tasks"] for share in first["starts"]} == shares() == {"n2": 2, "n3": 2}

    before = cluster.json("task", "ls", "--all")
    cluster.environment.update(MODE="new", REPLICAS="7")
    [second] = cluster.json(*deploy, "--dry-run")
    assert second["fields"] == [{"field": "environment.MODE", "from": '"old"', "to": '"new"'},
                                {"field": "replicas", "from": "4", "to": "7"}]
    assert second["waiting"] == 2 and "above max_skew 1" in second["reason"]
    assert sum(share["tasks"] for share in second["stops"]) == 4
    assert '  ~ replicas: 4 -> 7\n' in cluster.ctl(*deploy, "--dry-run")

    greedy = write_stack(cluster, "services: {vip: {runtime: process, command: x, x-paddock: {priority: 1},"
                                  " deploy: {resources: {reservations: {memory: 3G}}}}}")
    _, victim = cluster.json("stack", "deploy", "-c", greedy, "other", "--dry-run")
    assert (victim["name"], victim["stops"]) == ("shop_web", [{"node": "n2", "tasks": 1}])
    assert cluster.json("task", "ls", "--all") == before


def test_a_dry_run_leaves_taint_timers_out_and_says_when_nothing_would_run(cluster):
    cluster.add_manager()
    start_fleet(cluster, [{**NODES[0], "taints": [{"key": "sick", "effect": "NoExecute"}]}])
    stack = write_stack(cluster, """services:
  brief: {runtime: process, command: x, x-paddock: {tolerations: [{operator: Exists, effect: NoExecute,
                                                                   tolerationSeconds: 1}]}}
  nowhere: {runtime: process, command: x, deploy: {mode: global}}""")
    result = cluster.try_ctl("stack", "deploy", "-c", stack, "s", "--dry-run")
    assert result.stderr == ""
    assert "would start 1 task: 1 on n1" in result.stdout and "would run nowhere: no node suits it" in result.stdout


def test_a_task_starts_only_after_its_victim_has_exited(small):
    [victim] = create(small, "low", "--publish", 9000, "--stop-grace-period", "50s",
                      script="trap 'echo told' TERM; trap exit USR1; echo up; while :; do sleep 0.05; done")
    output(small, "low")
    small.ctl(*create_arguments("high", "-d", "--publish", 9000, "--priority", 10))
    assert output(small, "low", 2) == ["up", "told"]
    [waiting] = tasks(small, "high")
    assert (waiting["state"], waiting["message"]) == ("pending", "room is held on a1; waits for 1 evicted task to exit")
    os.kill(victim["pid"], signal.SIGUSR1)
    wait_for(lambda: running(small, "high"))
    assert ended(small, victim)["message"] == "evicted for high, of priority 10" and not is_alive(victim["pid"])


def test_generic_resources_reach_the_task_and_taints_evict_it(cluster):
    cluster.add_manager()
    cluster.add_agent("--resource", "gpu=gpu-a,gpu-b", "--resource", "gpu=gpu-c", "--resource", "licence=5")
    [task] = create(cluster, "train", "--generic-resource", "gpu=2", "--generic-resource", "licence=3",
                    script="echo $DOCKER_RESOURCE_GPU $DOCKER_RESOURCE_LICENCE; exec sleep 600")
    assert output(cluster, "train") == ["gpu-a,gpu-b 3"] and task["named_resources"] == {"gpu": "gpu-a,gpu-b"}
    assert_sentence(cluster.try_ctl("node", "update", "a1", "--taint-add", "sick"), 2, "KEY[=VALUE]:EFFECT")
    cluster.ctl("node", "update", "a1", "--taint-add", "sick=yes:NoExecute")
    assert ended(cluster, task)["message"] == "its node a1 has the taint sick=yes:NoExecute"


def test_a_topology_file_gives_a_simulated_node_its_cores(cluster):
    scenario = {"name": "pinned", "task": {"exclusive_cpus": 3}, "nodes": [
        {"name": name, "topology": str(REPOSITORY / "tests/data/two-cores-smt.xml"), **more}
        for name, more in [("whole", {}), ("less", {"reserved_cpus": "0", "isolated_cpus": "3"})]]}
    answer = json.loads(cluster.run("paddock", "simulate", write_lines(cluster, "one.jsonl", [scenario])).stdout)
    assert (answer["feasible"], answer["refused"]) == (
        ["whole"], {"less": "needs 3 exclusive CPUs, and less has 2 free"})


def test_wrong_scenarios_and_fleets_are_refused_with_their_line(cluster):
    good = {"name": "good", "nodes": NODES[:1], "task": {}}
    for wrong, reason in [
        ({**good, "task": {"tolerations": [{"operator": "Maybe"}]}}, "task.tolerations[0].operator: expected Equal or"),
        ({**good, "placed": [{"node": "n9"}]}, 'placed[0]: expected the name of one of the nodes, not "n9"'),
        ({**good, "nodes": [{"name": "n1", "cpu_mili": 1}]}, 'unknown key; did you mean "cpu_milli"?'),
        ({**good, "nodes": [{"name": "n1", "cpu_milli": 2**32 - 1}]}, "expected at most 8192 CPUs"),
        ([], "expected one JSON object"),
    ]:
        result = cluster.run("paddock", "simulate", write_lines(cluster, "cases.jsonl", [good, wrong]))
        assert_sentence(result, 2, "cases.jsonl:2: ", reason)
        assert json.loads(result.stdout)["chosen"] == "n1"
    twice = write_lines(cluster, "nodes.jsonl", NODES[:1] * 2)
    assert_sentence(cluster.run("paddock", "fleet", "--data-dir", cluster.root / "f", "--nodes", twice), 2,
                    "nodes.jsonl:2: there are two nodes named n1")


def test_a_listing_of_several_slices_is_whole_and_in_order(cluster):
    cluster.add_manager()
    sizes = {"a": 15000, "b": 6000, "c": 1}
    for name, replicas in sizes.items():
        cluster.ctl("service", "create", "--detach", "--name", name, "--replicas", replicas, "--process", "--", "true")
    names = [f"{name}.{slot + 1}" for name, replicas in sizes.items() for slot in range(replicas)]
    wait_for(lambda: tasks(cluster, "c") and cluster.ctl("task", "ls", "--service", "b").count("\n") == 6001)
    assert [line.split()[1] for line in cluster.ctl("task", "ls").splitlines()[1:]] == names
