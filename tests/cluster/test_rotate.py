"""`ctl cluster rotate`: what it leaves on the disks, whom it locks out, and what it survives."""

import http.client
import itertools
import json
import shutil
import signal
import ssl
import subprocess
from contextlib import contextmanager

import pytest
import wire
from background import repeating
from docker_clients import Context, add_manager_with_port, assert_refused
from helpers import assert_sentence, create, node_states, output, pids, running
from mixed import NEW, Shop, wait_for_version
from sealed import bytes_of, digests_in, identity_of, opened_by, secret_text
from wire import METHODS, Connection

from tools.rig.cluster import PATIENCE_S, is_alive, wait_for
from tools.rig.docker_api import Api
from tools.rig.fleet import restart_fleet, start_fleet

SIMULATED = [{"name": f"s{number}", "cpu_milli": 1000, "memory_mib": 1024} for number in range(3)]


def put_secret(cluster, name, verb="create", text=None):
    path = cluster.root / f"{name}.secret"
    path.write_text(text or secret_text(name))
    return cluster.json("secret", verb, name, path)


def read_secret(cluster, name, service, node="a1"):
    """What a new task finds in the secret's file."""
    create(cluster, service, "--secret", name, "--constraint", f"node.hostname=={node}",
           script=f'cat "$PADDOCK_SECRETS/{name}"; echo; exec sleep 600')
    return output(cluster, service)[0]


def rotation(cluster, via=None):
    return cluster.json("cluster", "rotation", via=via)


def tokens_of(cluster):
    return [cluster.token("worker"), cluster.token("manager")]


def node_ids(cluster):
    return {row["name"]: row["id"] for row in cluster.json("node", "ls")}


def wait_until_nobody_is_late(cluster):
    """On a slow machine a manager can pass for away. It then catches up by itself."""
    wait_for(lambda: not rotation(cluster)["late_managers"], "every manager to catch up")


def restore(cluster, backup, *flags):
    return cluster.start_manager(cluster.new_lone_manager("--restore", cluster.root / backup, *flags))


def give_token(daemon, token):
    daemon.arguments[daemon.arguments.index("--token") + 1] = token


def assert_handshake_fails(manager, credentials):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Connection.over_tls(manager, credentials).hello(address="127.0.0.1:1")


def test_the_old_key_opens_nothing_that_the_managers_store(cluster):
    first, _, away = cluster.grow(managers=3, agents=1).managers
    assert "has been rotated" in cluster.ctl("cluster", "rotation")
    assert_sentence(cluster.try_ctl("cluster", "rotate", "tyres"), 2, "key", "ca")
    for name in ("kept", "replaced", "removed"):
        put_secret(cluster, name)
    put_secret(cluster, "replaced", "update", secret_text("replacement"))
    cluster.ctl("secret", "rm", "removed")
    assert read_secret(cluster, "kept", "before") == secret_text("kept")
    key_file = cluster.root / "shared.key"
    cluster.ctl("cluster", "backup", cluster.root / "old", "--key-file", key_file)
    old_key_file = shutil.copy(key_file, cluster.root / "old-only.key")
    old, tokens, tasks = identity_of(first), tokens_of(cluster), pids(cluster)
    cluster.ctl("cluster", "status", via=away)
    away.stop()
    stored = bytes_of(away.directory)
    everything = {"CA", "token", "kept", "replaced", "replacement", "removed"}
    assert opened_by(old["cluster_key"], stored, tokens) == everything
    digests = digests_in(stored)
    assert len(digests) == 4
    cluster.ctl("cluster", "update", "--node-timeout", "3s")

    said = cluster.ctl("cluster", "rotate", "key")
    assert "rotated the cluster key at" in said
    assert "m3" in said.split("Managers that were away, and still have the old keys:")[1]
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    away.start()
    wait_until_nobody_is_late(cluster)
    for manager in cluster.managers:
        manager.stop()
    new_key = identity_of(first)["cluster_key"]
    for manager in cluster.managers:
        stored = bytes_of(manager.directory)
        assert opened_by(old["cluster_key"], stored, tokens) == set()
        assert not any(remnant in stored for remnant in (old["cluster_key"], *digests))
        assert opened_by(new_key, stored, tokens) == {"CA", "token", "kept", "replacement"}
        assert new_key not in bytes_of(manager.directory / "raft")

    for manager in cluster.managers:
        manager.start()
    for manager in cluster.managers:
        cluster.wait_until_answering(manager)
    assert tokens_of(cluster) == tokens and identity_of(first)["ca"] == old["ca"]
    assert put_secret(cluster, "kept", "update")[0]["action"] == "unchanged"
    assert read_secret(cluster, "replaced", "after") == secret_text("replacement")
    assert all(map(is_alive, tasks.values()))

    # Each backup restores with its own key, and a key file that several share keeps the keys of them all.
    cluster.ctl("cluster", "backup", cluster.root / "new", "--key-file", key_file)
    for manager in cluster.managers:
        manager.stop()
    assert_sentence(cluster.run("paddock", "manager", "--data-dir", cluster.root / "wrong", "--listen",
                                f"{cluster.host}:7009", "--restore", cluster.root / "new", "--key-file", old_key_file),
                    1, "needs the key that was written with it")
    for backup, key in (("old", old_key_file), ("old", key_file), ("new", key_file)):
        restored = restore(cluster, backup, "--key-file", key)
        assert tokens_of(cluster) == tokens
        assert put_secret(cluster, "kept", "update")[0]["action"] == "unchanged"
        restored.stop()


def test_nothing_of_the_old_ca_gets_in(cluster):
    manager = add_manager_with_port(cluster)
    second = cluster.add_manager()
    agent = cluster.add_agent()
    put_secret(cluster, "kept")
    create(cluster, "web")
    fleet = start_fleet(cluster, SIMULATED)
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    docker = Context(cluster, "docker", "read-only")
    members = [manager, second, agent]
    old = {daemon: identity_of(daemon) for daemon in members}
    old_credentials = [wire.credentials_of(second), wire.credentials_of(agent),
                       wire.new_context(cluster, "ops", "admin")]
    old_tokens, tasks, nodes = tokens_of(cluster), pids(cluster), node_ids(cluster)
    simulated_keys = {each[2] for each in wire.read_record(fleet.directory / "fleet")[1]}
    cluster.ctl("cluster", "backup", cluster.root / "old")
    open_rpc = Connection.over_tls(manager, old_credentials[2]).greeted()

    local = Api.of(manager)
    assert_refused(local.ask("POST", "/swarm/update", {"CAConfig": {"ForceRotate": 1}},
                             version=local.get("/swarm")["Version"]["Index"]), 400, "`ctl cluster rotate ca`")

    # The context that asks is revoked too, and still hears how it ended. The agent holds that end until it listens.
    agent.process.send_signal(signal.SIGSTOP)
    command = [cluster.programs / "ctl", "--context", cluster.root / "ops", "cluster", "rotate", "ca"]
    with docker.open("GET", "/events") as events, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ctl:
        first_line = ctl.stdout.readline()
        agent.process.send_signal(signal.SIGCONT)
        said = ctl.stdout.read()
        assert ctl.wait() == 0 and first_line.startswith("step ")
        with pytest.raises(http.client.IncompleteRead):
            events.read()
    assert "ctl context create ops --role admin" in said
    assert "ctl context create docker --role read-only" in said
    ended = cluster.json("cluster", "rotation", "--wait")
    assert (ended["step"], ended["away_nodes"], ended["stranded_managers"]) == ("done", [], [])

    assert "rotated" in open_rpc.until(wire.REFUSAL)[0][wire.MESSAGE]
    for credentials in old_credentials:
        for each in cluster.managers:
            assert_handshake_fails(each, credentials)
    assert_sentence(cluster.run("ctl", "--context", cluster.root / "ops", "node", "ls"), 1, "make this context again")
    docker.tls.check_hostname, docker.tls.verify_mode = False, ssl.CERT_NONE
    with pytest.raises((ssl.SSLError, ConnectionError)):
        docker.get("/version")
    new_tokens = tokens_of(cluster)
    old_secret_with_new_ca = new_tokens[0].rsplit("-", 1)[0] + "-" + old_tokens[0].rsplit("-", 1)[1]
    for token, words in ((old_tokens[0], "the CA was rotated"), (old_secret_with_new_ca, "token is not valid")):
        assert_sentence(cluster.run("paddock", "agent", "--data-dir", cluster.root / "late", "--name", "late", "--join",
                                    manager.address, "--token", token), 1, words)

    # Neither the managers' files nor a later backup give the new secrets to someone with all the old ones.
    cluster.ctl("cluster", "backup", cluster.root / "new")
    new_key = identity_of(manager)["cluster_key"]
    for stored in (bytes_of(manager.directory), bytes_of(second.directory), (cluster.root / "new").read_bytes()):
        assert opened_by(old[manager]["cluster_key"], stored, old_tokens + new_tokens) == set()
        assert opened_by(new_key, stored, new_tokens) == {"CA", "token", "kept"}
    for daemon in members:
        assert old[daemon]["key"].encode() not in bytes_of(daemon.directory)
        assert identity_of(daemon)["ca"] == identity_of(manager)["ca"] != old[daemon]["ca"]
    assert not simulated_keys & {each[2] for each in wire.read_record(fleet.directory / "fleet")[1]}

    # Everyone restarts as the same member, although their command lines have the old tokens.
    for daemon in members:
        cluster.restart(daemon)
    restart_fleet(fleet)
    assert node_ids(cluster) == nodes and pids(cluster) == tasks
    assert read_secret(cluster, "kept", "reader") == secret_text("kept")
    docker.file.unlink()
    assert Context(cluster, "docker", "read-only", "--output", cluster.root / "again").get("/info")["Name"] == "m1"
    assert [context["name"] for context in rotation(cluster)["revoked_contexts"]] == ["ops"]
    cluster.add_manager()
    cluster.add_agent(via=cluster.managers[2])
    assert read_secret(cluster, "kept", "newcomer", cluster.agents[-1].name) == secret_text("kept")

    for each in cluster.managers:
        each.stop()
    assert second.spawn("--force-new-cluster").wait(PATIENCE_S) == 0
    cluster.restart(second)
    assert cluster.roles() == {"m2": "voter"} and tokens_of(cluster) == new_tokens
    second.stop()
    for backup, tokens in (("new", new_tokens), ("old", old_tokens)):
        restored = restore(cluster, backup)
        assert tokens_of(cluster) == tokens
        restored.stop()


def test_the_old_ca_serves_until_the_last_node_has_moved(small):
    [manager], [agent] = small.managers, small.agents
    small.ctl("cluster", "update", "--node-timeout", "5m")
    credentials, old_ca = wire.credentials_of(agent), identity_of(agent)["ca"]
    agent.stop()
    small.ctl("cluster", "rotate", "ca", "--detach")
    assert_sentence(small.try_ctl("cluster", "rotate", "key"), 1, "the CA is being rotated already")
    wait_for(lambda: rotation(small)["step"] == "certify", "the nodes' turn")
    small.add_agent()
    wait_for(lambda: rotation(small)["done"] == 1, "the node that joined meanwhile")
    watch = [small.programs / "ctl", "--socket", small.socket(), "cluster", "rotation", "--wait"]
    with subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as watching:
        try:
            progress = watching.stdout.readline()
            as_node = Connection.over_tls(manager, credentials).greeted()
            renewal = as_node.call(METHODS["renew"], None)[1]
        finally:
            small.start_agent(agent)
        assert "rotated the CA and the cluster key at" in watching.stdout.read()
    assert progress == "step 5 of 6, giving the nodes new key pairs: 1 of 2 nodes; waiting for a1\n"
    assert renewal[2] == old_ca, "the new CA must never certify an old key"
    assert "rotated" in as_node.until(wire.REFUSAL)[0][wire.MESSAGE]


@contextmanager
def unable_to_save(manager):
    """A manager that cannot write its identity holds the rotation at the next step that changes it."""
    obstacle = manager.directory / "identity.tmp"
    wait_for(lambda: subprocess.run(["mkdir", obstacle], capture_output=True).returncode == 0, "a save to end")
    try:
        yield
    finally:
        obstacle.rmdir()


def deploying_again_and_again(shop):
    """Deploys the unchanged stack, with its secret and config, through each manager in turn."""
    managers = itertools.cycle(shop.cluster.managers)
    return repeating(lambda: shop.cluster.try_ctl("stack", "deploy", "--detach", "-c", shop.file, "shop",
                                                  via=next(managers)), every_s=0.05)


def kill_the_leader(cluster):
    leader = cluster.leader()
    leader.stop()
    cluster.restart(leader)


def test_it_carries_on_with_the_leader_killed_at_each_step(cluster):
    shop = Shop(cluster.grow(managers=3, agents=2))
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    # Resealing waits for nobody, so it is given enough to do for the leader to be killed in its midst.
    for number in range(12):
        put_secret(cluster, f"large{number}", text="x" * 500000)
    old = {daemon: identity_of(daemon) for daemon in cluster.managers + cluster.agents}
    frozen, killed_at = cluster.agents[1], []
    frozen.process.send_signal(signal.SIGSTOP)

    def held_by(holder):
        view = rotation(cluster)
        is_held = view["awaited"] in ([holder.name], [frozen.name]) or view["step"] in ("reseal", "done")
        return view["step"] if is_held else None

    # Two managers take turns at holding the rotation, so it never gets more than one step further.
    holder, other = cluster.managers[:2]
    hold = unable_to_save(holder)
    hold.__enter__()
    cluster.ctl("cluster", "rotate", "ca", "--detach")
    with deploying_again_and_again(shop):
        while (step := wait_for(lambda: held_by(holder), "the next step", every_s=0.01)) != "done":
            if step not in killed_at:
                killed_at.append(step)
                kill_the_leader(cluster)
            elif step == "certify":
                frozen.process.send_signal(signal.SIGCONT)
            elif step != "reseal":
                next_hold = unable_to_save(other)
                next_hold.__enter__()
                hold.__exit__(None, None, None)
                hold, holder, other = next_hold, other, holder
    hold.__exit__(None, None, None)
    print("the leader was killed at", killed_at)
    assert [step for step in killed_at if step != "reseal"] == ["share-key", "erase", "share-ca", "certify", "retire"]

    wait_until_nobody_is_late(cluster)
    shop.assert_undisturbed()
    assert read_secret(cluster, "shop_word", "reader") == "sesame"
    for daemon, before in old.items():
        assert all(value != before[name] for name, value in identity_of(daemon).items() if value)


def test_those_who_were_away_come_back_as_the_command_says(cluster):
    away_manager, away = cluster.grow(managers=3, agents=2).managers[2], cluster.agents[1]
    [task] = create(cluster, "web", "--constraint", "node.hostname==a2")
    fleet = start_fleet(cluster, SIMULATED)
    nodes, old = node_ids(cluster), identity_of(away)
    old_identity = (away.directory / "identity").read_bytes()
    for daemon in (away_manager, away, fleet):
        daemon.stop()
    cluster.ctl("cluster", "update", "--node-timeout", "5s")
    said = cluster.ctl("cluster", "rotate", "ca")
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    assert {"a2", "s0", "s1", "s2"} <= set(said.split("Nodes that were away: ")[1].splitlines()[0].split(", "))
    assert "Managers that were away, and are locked out: m3" in said

    away_manager.start()
    away.start()
    wait_for(lambda: "remove this manager with `ctl manager rm`" in away_manager.log(), "advice for the manager")
    wait_for(lambda: "restart this agent with a new join token" in away.log(), "advice for the agent")
    assert node_states(cluster)["a2"] == "down" and is_alive(task["pid"])

    # The agent is told first of the manager that missed the rotation, and gets past it.
    token = cluster.token("worker")
    away.arguments = ["--join", away_manager.address, "--token", token]
    cluster.restart(away)
    give_token(fleet, token)
    restart_fleet(fleet)
    wait_for(lambda: not {"a2", "s0", "s1", "s2"} & set(rotation(cluster)["away_nodes"]), "the nodes to be back")
    assert node_ids(cluster) == nodes and identity_of(away)["key"] != old["key"]
    wait_for(lambda: [each["id"] for each in running(cluster, "web")] == [task["id"]], "the task to count again")
    assert is_alive(task["pid"])

    # Now that it has shown its new key, its old one is worth nothing, even with a token.
    away.stop()
    (away.directory / "identity").write_bytes(old_identity)
    away.process = away.spawn("--join", cluster.managers[0].address, "--token", token)
    assert away.wait() == 1 and "the cluster knows the node a2 by another key" in away.log()

    cluster.ctl("manager", "rm", "m3")
    away_manager.stop()
    shutil.rmtree(away_manager.directory)
    give_token(away_manager, cluster.token("manager"))
    cluster.start_manager(cluster.managers.pop())
    assert rotation(cluster)["stranded_managers"] == []


def begin_and_hold_at_certify(cluster, agent):
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    agent.stop()
    cluster.ctl("cluster", "rotate", "ca", "--detach")
    wait_for(lambda: rotation(cluster)["step"] == "certify", "the nodes' turn")


def test_members_come_back_after_several_rotations(cluster):
    first, _, late = cluster.grow(managers=3, agents=1).managers
    [away] = cluster.agents
    put_secret(cluster, "kept")
    nodes, old_key = node_ids(cluster), identity_of(late)["cluster_key"]
    begin_and_hold_at_certify(cluster, away)
    late.stop()
    cluster.ctl("cluster", "update", "--node-timeout", "3s")
    ended = cluster.json("cluster", "rotation", "--wait")
    assert "m3" in ended["late_managers"] and (ended["stranded_managers"], ended["away_nodes"]) == ([], ["a1"])

    # The others erase the only key that it has, and the log that it lacks, so it needs a snapshot.
    cluster.ctl("cluster", "rotate", "key")
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    late.start()
    wait_until_nobody_is_late(cluster)
    assert identity_of(late)["cluster_key"] == identity_of(first)["cluster_key"] != old_key
    assert identity_of(late)["ca"] == identity_of(first)["ca"]

    missed_token = cluster.token("worker")
    assert cluster.json("cluster", "rotate", "ca")["away_nodes"] == ["a1"]
    away.arguments = ["--join", late.address, "--token", missed_token]
    away.start()
    assert away.wait() == 1 and "or the CA was rotated" in away.log()
    give_token(away, cluster.token("worker"))
    cluster.restart(away)
    assert read_secret(cluster, "kept", "reader") == secret_text("kept") and node_ids(cluster) == nodes


def test_joins_backups_and_forced_clusters_in_the_midst(small):
    [first], [agent] = small.managers, small.agents
    put_secret(small, "kept")
    small.ctl("cluster", "update", "--node-timeout", "5m")
    small.ctl("cluster", "rotate", "ca")
    with unable_to_save(first):
        small.ctl("cluster", "rotate", "key", "--detach")
        wait_for(lambda: "cannot save this manager's new keys" in first.log(), "a key that the backup will lack")
        small.ctl("cluster", "backup", small.root / "sharing")
    small.ctl("cluster", "rotation", "--wait")

    begin_and_hold_at_certify(small, agent)
    second = small.add_manager()
    small.ctl("cluster", "backup", small.root / "certifying", via=second)
    second.stop()
    earlier_log = shutil.copytree(second.directory / "raft", small.root / "earlier")
    small.restart(second)
    small.restart(agent)
    ended = small.json("cluster", "rotation", "--wait")
    assert (ended["stranded_managers"], ended["away_nodes"]) == ([], [])
    first.stop()
    second.stop()

    def assert_carries_on(manager, service):
        agent.arguments[agent.arguments.index("--join") + 1] = manager.address
        small.restart(agent)
        wait_for(lambda: rotation(small)["step"] == "done", "the rotation to end")
        assert read_secret(small, "kept", service) == secret_text("kept")
        manager.stop()

    # A leader can apply the last step, and so change its identity, before that step is on its own disk.
    shutil.rmtree(second.directory / "raft")
    earlier_log.rename(second.directory / "raft")
    assert second.spawn("--force-new-cluster").wait(PATIENCE_S) == 0
    small.restart(second)
    assert_carries_on(second, "forced")
    assert_carries_on(restore(small, "certifying"), "restored")

    restore(small, "sharing")
    wait_for(lambda: rotation(small)["step"] == "done", "the rotation to end, with another key")
    assert put_secret(small, "kept", "update")[0]["action"] == "unchanged"


def test_a_cluster_that_1_0_0_founded(clusters, old):
    cluster = clusters(old)
    shop = Shop(cluster.grow(managers=2, agents=1))
    cluster.ctl("cluster", "update", "--node-timeout", "5m")
    put_secret(cluster, "kept")
    cluster.ctl("context", "create", "ops", "--role", "admin")
    cluster.ctl("cluster", "backup", cluster.root / "old")
    manager, [agent] = cluster.managers[0], cluster.agents
    old_key, tokens = identity_of(manager)["cluster_key"], tokens_of(cluster)
    assert opened_by(old_key, bytes_of(manager.directory), tokens) == {"CA", "token", "kept"}
    assert_sentence(cluster.try_ctl("cluster", "rotate", "ca", programs=NEW), 1, "upgrade")
    for each in cluster.managers:
        cluster.restart(each, NEW)
    wait_for_version(cluster, 2)
    cluster.programs = NEW
    for subject in ("ca", "key"):
        assert_sentence(cluster.try_ctl("cluster", "rotate", subject), 1, "on every node; upgrade or remove a1")
    cluster.restart(agent, NEW)

    # The second rotation begins from members whose ids are no longer those of their keys.
    for number in (1, 2):
        ended = json.loads(cluster.ctl("--format", "json", "cluster", "rotate", "ca"))
        assert (ended["number"], ended["step"], ended["away_nodes"]) == (number, "done", [])
    for each in cluster.managers:
        assert opened_by(old_key, bytes_of(each.directory), tokens) == set()
    assert [context["name"] for context in ended["revoked_contexts"]] == ["ops"]
    agent.stop()
    assert_sentence(cluster.run("paddock", "agent", "--data-dir", agent.directory, programs=old), 1, "has format 2")
    cluster.restart(agent)
    assert {change["action"] for change in shop.deploy()} == {"unchanged"}
    shop.assert_undisturbed()
    assert read_secret(cluster, "kept", "reader") == secret_text("kept")

    for each in cluster.managers:
        each.stop()
    restore(cluster, "old")
    assert tokens_of(cluster) == tokens
