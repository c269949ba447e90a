import random
import ssl
import stat
import struct
import subprocess

import pytest
import wire
from helpers import assert_sentence, create, node_states
from wire import Connection

from tools.rig.cluster import wait_for

JOIN, SERVICES_PUT, SERVICES_REMOVE, CLUSTER_TOKEN = 1, 9, 11, 22
WORKER_METHODS = {2, 3, 4}
ALL_METHODS = set(range(1, 29))


def join_as_agent(cluster, address, token, name="new", directory="new"):
    return cluster.run("paddock", "agent", "--data-dir", cluster.root / directory, "--name", name,
                       "--join", address, "--token", token)


def self_signed(cluster, role):
    """A certificate that claims a role in this very cluster, which its CA never signed."""
    path = cluster.root / f"self-{role}.pem"
    subject = f"/O={cluster.json('cluster', 'status')['id']}/OU={role}/CN={'1' * 16}"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", subject, "-keyout", path, "-out", f"{path}.crt"], check=True, capture_output=True)
    authority = wire.unpack((cluster.managers[0].directory / "identity").read_bytes()[20:])[4]
    path.write_text(path.read_text() + (cluster.root / f"{path.name}.crt").read_text() + authority)
    return path


def test_bad_tokens_and_foreign_clusters_get_one_sentence(clusters):
    ours, theirs = clusters().grow(managers=1, agents=1), clusters().grow(managers=1, agents=0)
    address, token = ours.managers[0].address, ours.token("worker")
    wrong_secret = token[:-1] + ("0" if token[-1] != "0" else "1")
    assert_sentence(join_as_agent(ours, address, "nonsense"), 2, "not a join token")
    assert_sentence(join_as_agent(ours, address, wrong_secret), 1, "the token is not valid for this cluster")
    assert_sentence(join_as_agent(ours, address, theirs.token("worker")), 1, "belongs to another cluster")
    assert_sentence(join_as_agent(ours, address, token, name="a1"), 1, "a ready node is named a1 already")
    assert_sentence(ours.run("paddock", "manager", "--data-dir", ours.root / "m", "--listen", f"{ours.host}:7009",
                             "--join", address, "--token", token), 1, "that is the worker token")
    ours.agents[0].stop()
    assert_sentence(join_as_agent(ours, theirs.managers[0].address, theirs.token("worker"), "a1", "a1"), 1,
                    "belongs to another cluster than the token")
    assert list(node_states(ours)) == ["a1"] and list(ours.roles()) == ["m1"] and node_states(theirs) == {}


def test_what_is_in_use_or_missing_gets_one_sentence(small):
    [manager], [agent] = small.managers, small.agents
    free = f"{small.host}:7009"

    def run_manager(directory, listen, *more):
        return small.run("paddock", "manager", "--data-dir", directory, "--listen", listen, *more)

    assert_sentence(run_manager(small.root / "x", manager.address, "--init"), 1, "the port is already in use")
    assert_sentence(run_manager(manager.directory, free), 1, f"is in use by process {manager.pid}")
    assert_sentence(small.run("paddock", "agent", "--data-dir", agent.directory), 1, "is in use by process")
    assert_sentence(run_manager(small.root / "x", free), 2, "belongs to no cluster yet")
    assert_sentence(run_manager(small.root / "x", "0.0.0.0:7009", "--init"), 2, "give --advertise")
    agent.stop()
    assert_sentence(run_manager(agent.directory, free, "--init"), 2, "belongs to an agent")
    assert_sentence(small.run("paddock", "agent", "--data-dir", agent.directory, "--reserved-cpus", "8000"), 2,
                    "--reserved-cpus 8000: this node has only the CPUs")


def test_a_joiner_waits_for_a_manager(cluster):
    manager = cluster.add_manager()
    agent = cluster.new_agent()
    manager.stop()
    agent.start()
    wait_for(lambda: "trying again until a manager answers" in agent.log())
    manager.start()
    cluster.wait_until_answering(manager)
    wait_for(lambda: node_states(cluster) == {"a1": "ready"})


def test_the_manager_token_gives_an_agent_a_role_and_no_rights(cluster):
    manager = cluster.grow(managers=1, agents=1).managers[0]
    agent = cluster.add_agent(role="manager")
    assert {task["node"] for task in create(cluster, "web", "--replicas", 2, "--constraint", "node.role==manager")} == {
        agent.name}
    connection = Connection.over_tls(manager, wire.credentials_of(agent))
    connection.hello()
    for method in ALL_METHODS - WORKER_METHODS:
        assert connection.call(method, {})[0][wire.STATUS] == wire.DENIED


def test_a_joiner_may_only_ask_to_join(cluster):
    manager = cluster.add_manager()
    connection = Connection.over_tls(manager, self_signed(cluster, "joiner"))
    connection.hello()
    for method in ALL_METHODS:
        header, _ = connection.call(method, {})
        assert header[wire.STATUS] == wire.DENIED and ("token" in header[wire.MESSAGE] or method != JOIN)
    connection.stream.sendall(struct.pack(">I", 1 << 20))
    assert "above the limit of 256 KiB" in connection.receive()[0][wire.MESSAGE]


def test_only_our_certificates_over_tls_1_3_are_let_in(clusters):
    ours, theirs = clusters().grow(managers=1, agents=1), clusters().grow(managers=1, agents=1)
    [manager], good = ours.managers, wire.credentials_of(ours.agents[0])
    assert Connection.over_tls(manager, good).hello()[wire.VERSION] == 1
    for arguments in ([None], [wire.credentials_of(theirs.agents[0])], [self_signed(ours, "manager")],
                      [self_signed(ours, "worker")], [good, ssl.TLSVersion.TLSv1_2]):
        with pytest.raises(OSError):
            Connection.over_tls(manager, *arguments).hello()
    refusal = Connection.over_tls(manager, good).hello(version=99)
    assert refusal[wire.STATUS] == wire.UNSUPPORTED and "99" in refusal[wire.MESSAGE]


def test_garbage_closes_that_connection_only(small):
    [manager], [agent] = small.managers, small.agents
    generator = random.Random(1)
    bystander = Connection.over_socket(manager)
    bystander.hello()
    samples = [b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 64, b"\0\0\0\x09\0\0\0\x05\xdd\xff\xff\xff\xff", b"\0" * 64]
    for garbage in samples + [b"\0\0\0\x40" + generator.randbytes(64) for _ in range(10)]:
        for connection in (Connection(wire.dial(manager)), Connection.over_socket(manager),
                           Connection.over_tls(manager, wire.credentials_of(agent))):
            try:
                connection.stream.sendall(garbage * 8)
                connection.file.read()  # returns only once the manager has hung up
            except (ConnectionError, ssl.SSLError):
                pass
    assert bystander.call(CLUSTER_TOKEN, {})[1][1] == small.token("worker")
    assert agent.log().count("connected to") == 1
    create(small, "web")


def test_a_change_sent_twice_takes_effect_once(cluster):
    first, second = cluster.grow(managers=2, agents=0).managers
    create(cluster, "web", "--replicas", 0)
    answers = []
    for manager in (first, second):
        connection = Connection.over_socket(manager)
        connection.hello()
        answers.append(connection.call(SERVICES_REMOVE, {1: ["web"]}, once=1234))
        create(cluster, "web" if manager is first else "other", "--replicas", 0)
    assert answers[0] == answers[1] and wire.STATUS not in answers[0][0]
    assert [service["name"] for service in cluster.json("service", "ls")] == ["other", "web"]


def test_a_manager_checks_what_ctl_would_have(cluster):
    connection = Connection.over_socket(cluster.add_manager())
    connection.hello()
    header, _ = connection.call(SERVICES_PUT, {3: [{1: "web", 5: {2: ["true"], 13: {1: ["nonsense"]}}}]})
    assert header[wire.STATUS] == wire.INVALID and "expected KEY==VALUE" in header[wire.MESSAGE]
    padded = [{1: f"s{number}", 5: {2: ["x" * 400000]}} for number in range(20)]
    assert "at most 6 MiB" in connection.call(SERVICES_PUT, {1: "big", 3: padded})[0][wire.MESSAGE]
    assert cluster.json("service", "ls") == []


def test_data_is_its_owners_and_the_log_holds_no_secret(small):
    create(small, "web", script="echo hello; exec sleep 600")
    for daemon in small.managers + small.agents:
        for path in [daemon.directory, *daemon.directory.rglob("*")]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 or path.name == "tasks", path
    log = (small.managers[0].directory / "raft/log.mdb").read_bytes()
    assert b"echo hello" in log
    assert b"PRIVATE KEY" not in log and bytes.fromhex(small.token("manager").split("-")[2]) not in log
