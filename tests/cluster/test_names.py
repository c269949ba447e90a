"""Names, as the programs in containers find them. Each node has a resolv.conf of the test's own."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from background import beside
from helpers import assert_sentence, running, tasks
from hosts import Hosts
from images import needs_containers, write_layout
from names import (AAAA, GATEWAY, LARGE_COUNT, LOOPBACK, MX, NXDOMAIN, PTR, SERVFAIL, TCP, UDP, Upstream, answers, ask,
                   ask_at_once, connect, inside, name_servers, query, receive, send)
from test_networks import addresses, deploying, shell

from tools.rig.cluster import BIN, proc_field, wait_for

pytestmark = needs_containers
OUTSIDE, ELSEWHERE = {"203.0.113.7"}, {"203.0.113.8"}
NODE_RESOLV_CONF = "# the node's\nnameserver 192.0.2.1\nsearch node.test\noptions edns0 timeout:9\n"
EVERY_WAY = [{"server": server, "over": over} for server in (GATEWAY, LOOPBACK) for over in (UDP, TCP)]
SOURCES = Path(__file__).parent / "resolvers"


class Node:
    """A manager, an upstream name server beside it, and an agent in a mount namespace with its own resolv.conf."""

    def __init__(self, hosts, mounts, closers, programs=BIN):
        self.hosts, self.cluster = hosts, hosts.grow(managers=1, agents=0)
        self.mounts, self.resolv_conf = mounts
        self.outside = hosts.namespaces[self.cluster.managers[0]]
        with self.outside.entered():
            self.upstream = closers.enter_context(Upstream("192.0.2.1", *OUTSIDE))
        self.agent = hosts.add(lambda: self.cluster.add_agent(programs=self.wrapped(programs)))
        self.image = write_layout(self.cluster.root / "image", Cmd=["sleep", "600"], StopSignal="SIGKILL")

    def wrapped(self, programs):
        folder = self.cluster.root / f"wrapped-{len(list(self.cluster.root.glob('wrapped-*')))}"
        folder.mkdir()
        (folder / "paddock").write_text(f'#!/bin/sh\nexec nsenter -m -t {self.mounts} "{programs}/paddock" "$@"\n')
        (folder / "paddock").chmod(0o755)
        return folder

    def restart_agent(self, programs=BIN):
        with self.hosts.namespaces[self.agent].entered():
            self.cluster.restart(self.agent, self.wrapped(programs))

    def deploy(self, stack, services, *flags, **more):
        for service in services.values():
            service.setdefault("image", self.image)
            service.setdefault("deploy", {})["update_config"] = {"monitor": "1ms"}
        self.cluster.ctl(*deploying(self.cluster, stack, json.dumps({"services": services, **more})), *flags)

    def task(self, service, slot=1):
        return wait_for(lambda: [task for task in running(self.cluster, service) if task["slot"] == slot], service)[0]

    def virtual_ip(self, service, network):
        [found] = self.cluster.json("service", "inspect", service)
        return {each["address"].split("/")[0] for each in found["virtual_ips"] if each["network"] == network}

    def only_server(self, but=None):
        return wait_for(lambda: len(pids := name_servers(self.agent)) == 1 and but not in pids and pids[0], "a server")


@pytest.fixture
def mounts(tmp_path):
    """A pid in a mount namespace, and its resolv.conf. Ask for it before `clusters`, so that it outlasts them."""
    file = tmp_path / "resolv.conf"
    file.write_text(NODE_RESOLV_CONF)
    file.chmod(0o644)
    script = 'mount --bind "$0" /etc/resolv.conf && echo ready && exec cat'
    with subprocess.Popen(["unshare", "--mount", "--propagation", "private", "sh", "-c", script, file],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("cannot mount a file on /etc/resolv.conf in a new mount namespace")
        yield holder.pid, file


@pytest.fixture
def nodes(mounts, clusters):
    with ExitStack() as closers:
        def make(programs=BIN):
            return Node(closers.enter_context(closing(Hosts(clusters(programs)))), mounts, closers, programs)

        yield make


@pytest.fixture
def node(nodes):
    return nodes()


def test_names_are_as_docker_has_them(node):
    node.deploy("s", {"app": {}, "db": {"hostname": "db-{{.Task.Slot}}", "deploy": {"replicas": 2},
                                        "networks": {"default": {"aliases": ["store"]}}},
                      "each": {"deploy": {"endpoint_mode": "dnsrr"}}, "idle": {"deploy": {"replicas": 0}}})
    app, second = node.task("s_app"), node.task("s_db", 2)
    replicas, virtual_ip = addresses(node.cluster, "s_default", "s_db"), node.virtual_ip("s_db", "s_default")
    [own] = addresses(node.cluster, "s_default", "s_db.2")
    assert len(replicas) == 2 and len(virtual_ip - replicas) == 1
    expected = {"db": virtual_ip, "S_Db": virtual_ip, "store": virtual_ip, "db.s_default": virtual_ip,
                "tasks.db": replicas, "tasks.s_db.s_default": replicas, "db-2": {own}, "db-2.s_default": {own},
                f"s_db.2.{second['id']}": {own}, second["id"]: {own}, "tasks.idle": NXDOMAIN,
                "idle": node.virtual_ip("s_idle", "s_default"), "each": addresses(node.cluster, "s_default", "s_each")}
    # The task's own server on port 53 takes nothing from ours.
    with inside(app):
        own_server = Upstream("0.0.0.0", *ELSEWHERE)
    with own_server:
        for way in EVERY_WAY:
            assert {name: ask(app, name, **way) for name in expected} == expected
            assert ask(app, own, PTR, **way) == {f"s_db.2.{second['id']}.s_default"}
            assert ask(app, own.rsplit(".", 1)[0] + ".250", PTR, **way) == NXDOMAIN
            assert ask(app, "db", AAAA, **way) == ask(app, "db-2", MX, **way) == set()
        assert ask(app, "www.test", server="127.0.0.1") == ELSEWHERE
    assert node.upstream.asked == []
    assert [ask(app, "www.test", **way) for way in EVERY_WAY] == [OUTSIDE] * 4


def test_a_gangs_members_find_each_other_before_they_are_healthy(node):
    member = {"x-paddock": {"gang": {"name": "train"}}, "healthcheck": {"test": ["CMD", "false"], "start_period": "1h"}}
    node.deploy("s", {"master": dict(member), "worker": {**member, "deploy": {"replicas": 2}}, "app": {}}, "--detach")
    app = node.task("s_app")
    [worker] = wait_for(lambda: [task for task in tasks(node.cluster, "s_worker")
                                 if task["slot"] == 2 and task["state"] == "starting"])
    [view] = node.cluster.json("network", "inspect", "s_default")
    ranks = [next(each["address"].split("/")[0] for each in view["tasks"] if each["task"] == name)
             for name in ("s_master.1", "s_worker.1", "s_worker.2")]
    said = shell(node.cluster, worker["id"], "echo $PADDOCK_GANG_RANK $PADDOCK_GANG_SIZE $PADDOCK_GANG_LEADER")
    assert said == "2 3 train-0"
    assert ranks[0] in shell(node.cluster, worker["id"], "nslookup -type=a $PADDOCK_GANG_LEADER.")
    assert [ask(worker, name) for name in ("train-1", "master", "tasks.worker")] == [
        {ranks[1]}, {ranks[0]}, set(ranks[1:])]
    assert (ask(app, "tasks.worker"), ask(app, "master")) == (NXDOMAIN, node.virtual_ip("s_master", "s_default"))


def test_a_client_never_gets_another_stacks_db(node):
    def stack(name, **db):
        on_proxy = {"networks": ["default", "proxy"]}
        node.deploy(name, {"app": dict(on_proxy), "db": {**on_proxy, **db}}, "--detach",
                    networks={"proxy": {"external": True}})

    node.cluster.ctl("network", "create", "proxy")
    stack("a", deploy={"endpoint_mode": "dnsrr"})
    stack("b", deploy={"endpoint_mode": "dnsrr"}, healthcheck={"test": ["CMD", "false"], "start_period": "1h"})
    ours, theirs = node.task("b_app"), node.task("a_app")
    other = wait_for(lambda: addresses(node.cluster, "proxy", "a_db"), "the other stack's db")
    wait_for(lambda: ask(ours, "a_db") == other, "its name")
    assert ask(theirs, "db.proxy") == other
    assert [ask(ours, name) for name in ("db", "tasks.db", "db.proxy")] == [NXDOMAIN] * 3
    node.cluster.ctl("service", "update", "--detach", "--endpoint-mode", "vip", "b_db")
    wait_for(lambda: ask(ours, "db") != NXDOMAIN, "its virtual IP")
    assert ask(ours, "db") == node.virtual_ip("b_db", "b_default") and ask(ours, "tasks.db") == NXDOMAIN
    node.cluster.ctl("service", "update", "--detach", "--endpoint-mode", "dnsrr", "b_db")
    for change in (["scale", "b_db=0"], ["rm", "b_db"]):
        node.cluster.ctl("service", *change)
        wait_for(lambda: not addresses(node.cluster, "proxy", "b_db") and ask(ours, "db") == NXDOMAIN, "no answer")
    wait_for(lambda: ask(ours, "b_db") == NXDOMAIN and "b_db" in node.upstream.asked, "the service to be forgotten")
    assert ask(ours, "db") == NXDOMAIN


def test_a_service_that_is_joining_a_network_keeps_its_answers_on_the_old_one(node):
    node.deploy("s", {"app": {"networks": ["a", "b"]}, "web": {"networks": ["b"]}}, networks={"a": {}, "b": {}})
    app, old = node.task("s_app"), addresses(node.cluster, "s_b", "s_web")
    node.cluster.ctl("service", "update", "--detach", "s_web", "--update-order", "start-first", "--network-add",
                     "name=s_a,alias=web", "--health-cmd", "test -e /tmp/well", "--health-start-period", "1h",
                     "--health-start-interval", "100ms")
    [new] = wait_for(lambda: [task for task in tasks(node.cluster, "s_web") if task["state"] == "starting"])
    wait_for(lambda: ask(app, "web.s_a") == node.virtual_ip("s_web", "s_a"), "its name on the new network")
    assert ask(app, "web") == node.virtual_ip("s_web", "s_b") and ask(app, "tasks.web") == old
    Path(f"/proc/{new['pid']}/root/tmp/well").touch()
    wait_for(lambda: ask(app, "web") == node.virtual_ip("s_web", "s_a"), "the first network to count again")


def test_names_outlive_the_agent_and_the_server_leaves_with_the_last_task(node):
    def ask_once():
        way = EVERY_WAY[len(replies) % 4]
        try:
            replies.append(ask(app, "app", **way) == expected and ask(app, "after-20.test", **way) == OUTSIDE)
        except Exception as error:  # a thread's exception would not fail the test
            replies.append(f"{way}: {error!r}")

    def wait_for_replies():
        goal = len(replies) + 8
        wait_for(lambda: len(replies) >= goal, "more replies")

    assert name_servers(node.agent) == []
    node.deploy("s", {"app": {}})
    app, expected, replies = node.task("s_app"), node.virtual_ip("s_app", "s_default"), []
    server = node.only_server()
    with beside(node.outside, ask_once):
        for number in (signal.SIGTERM, signal.SIGKILL):
            wait_for_replies()
            node.agent.stop(number)
            wait_for_replies()
            node.restart_agent()
            server = node.only_server(but=server)
        wait_for_replies()
    assert set(replies) == {True}
    assert proc_field(server, "Uid").split()[1] != "0" and int(proc_field(server, "CapPrm"), 16) == 0

    # Queries wait for the successor of a server that has died or hangs.
    for number in (signal.SIGKILL, signal.SIGSTOP):
        os.kill(server, number)
        wait_for(lambda: proc_field(server, "State")[:1] in "ZT", "the signal to arrive")
        assert ask(app, "app", server=LOOPBACK) == expected
        server = node.only_server(but=server)

    # With both gone, the next agent makes new sockets.
    node.agent.stop()
    os.kill(server, signal.SIGKILL)
    node.restart_agent()
    node.only_server(but=server)
    assert [ask(app, "app", **way) for way in EVERY_WAY] == [expected] * 4
    node.cluster.ctl("stack", "rm", "s")
    wait_for(lambda: name_servers(node.agent) == [] and not list(node.agent.directory.glob("net/dns*")), "it to go")


def test_the_server_leaves_with_its_data_directory_or_its_node(node):
    node.deploy("s", {"app": {}})
    wait_for((node.agent.directory / "net/dns.sock").exists, "the server's socket")
    node.agent.stop()
    (node.agent.directory / "net/dns.sock").unlink()
    wait_for(lambda: name_servers(node.agent) == [], "the server to go")
    node.restart_agent()
    node.only_server()
    node.cluster.ctl("node", "rm", "--force", "a1")
    node.agent.wait()
    wait_for(lambda: name_servers(node.agent) == [], "the server to go")


def test_containers_of_release_1_0_keep_their_names_up_and_down(nodes, old):
    def answers_at(server):
        try:
            return all(ask(ours, "db", server=server, over=over) == expected for over in (TCP, UDP))
        except (ConnectionError, IndexError):
            return False

    node = nodes(old)
    node.cluster.ctl("network", "create", "proxy")
    for stack in "ab":
        node.deploy(stack, {name: {"networks": ["proxy"]} for name in ("app", "db")},
                    networks={"proxy": {"external": True}})
    ours, expected = node.task("b_app"), addresses(node.cluster, "proxy", "b_db")
    node.restart_agent()
    wait_for(lambda: answers_at(GATEWAY) and answers_at(LOOPBACK), "answers at both addresses")
    node.cluster.ctl("service", "scale", "b_db=0")
    wait_for(lambda: ask(ours, "b_db") == NXDOMAIN and "b_db" in node.upstream.asked, "the db's task to be forgotten")
    assert ask(ours, "db") == NXDOMAIN

    node.restart_agent(old)
    expected = addresses(node.cluster, "proxy", "a_db")
    wait_for(lambda: name_servers(node.agent) == [] and answers_at(GATEWAY), "the old agent to answer")
    assert node.task("b_app")["pid"] == ours["pid"]


def test_no_forwarded_look_up_fails(node):
    node.deploy("s", {"app": {}, "greedy": {}, "sealed": {"networks": ["back"]}}, networks={"back": {"internal": True}})
    app, greedy = node.task("s_app"), node.task("s_greedy")
    for count, way in [(1000, EVERY_WAY[0]), (1000, EVERY_WAY[2]), (100, EVERY_WAY[1])]:
        assert ask_at_once(app, [f"after-200.{n}.test" for n in range(count)], **way) == [OUTSIDE] * count
    with connect(app) as datagrams, connect(app, LOOPBACK, TCP) as stream, connect(greedy) as flood:
        for client in (datagrams, stream):
            send(client, query("after-2500.test"))
        for number in range(3000):
            send(flood, query("never.test", number=number))
        assert answers(receive(flood)) == SERVFAIL
        assert ask(app, "www.test") == OUTSIDE
        assert answers(receive(datagrams)) == answers(receive(stream)) == OUTSIDE
    assert [len(ask(app, "large.test", server=server, over=TCP)) for server in (GATEWAY, LOOPBACK)] == [LARGE_COUNT] * 2
    assert ask(node.task("s_sealed"), "secret.test") == NXDOMAIN and "secret.test" not in node.upstream.asked

    # The node's first server is now one that refuses connections, and its second is on its own loopback.
    with node.hosts.namespaces[node.agent].entered():
        stub = Upstream("127.0.0.53", *ELSEWHERE)
    with stub:
        node.resolv_conf.write_text("nameserver 127.0.0.54\nnameserver 127.0.0.53\n")
        wait_for(lambda: ask(app, "www.test") == ELSEWHERE, "the new server to be used")


def test_a_dns_server_may_be_a_task_or_on_the_containers_own_loopback(node):
    node.deploy("s", {"server": {"dns": ["127.0.0.11", "127.0.0.1"]}})
    [address] = addresses(node.cluster, "s_default", "s_server")
    node.deploy("s", {"server": {"dns": ["127.0.0.11", "127.0.0.1"]}, "app": {"dns": address}})
    with inside(node.task("s_server")):
        server = Upstream("0.0.0.0", *ELSEWHERE)
    with server:
        for task in (node.task("s_app"), node.task("s_server")):
            for count, over in [(200, UDP), (20, TCP)]:
                names = [f"after-50.{number}.test" for number in range(count)]
                assert ask_at_once(task, names, over=over) == [ELSEWHERE] * count
    assert node.upstream.asked == []


def test_resolver_settings_hold_in_every_network_mode(node):
    def read(service, script):
        return shell(node.cluster, f"s_{service}.1", script).splitlines()

    modes = {"own": {}, "host": {"network_mode": "host"}, "none": {"network_mode": "none"}}
    settings = {"dns": "192.0.2.9", "dns_search": ".", "dns_opt": ["ndots:2"], "extra_hosts": ["far:203.0.113.9"],
                "hostname": "box", "domainname": "shop.test"}
    node.deploy("s", {**{name: dict(mode) for name, mode in modes.items()},
                      **{f"{name}-set": {**mode, **settings} for name, mode in modes.items()}})
    assert read("own", "cat /etc/resolv.conf") == [f"nameserver {GATEWAY}", "search node.test",
                                                   "options edns0 timeout:9 ndots:0"]
    assert read("host", "cat /etc/resolv.conf") == NODE_RESOLV_CONF.splitlines()
    assert read("none", "cat /etc/resolv.conf") == NODE_RESOLV_CONF.splitlines()[1:]
    for name in modes:
        server = GATEWAY if name == "own" else "192.0.2.9"
        assert read(f"{name}-set", "cat /etc/resolv.conf /etc/hostname /proc/sys/kernel/domainname") == [
            f"nameserver {server}", "options ndots:2", "box", "shop.test"]
        hosts = read(f"{name}-set", "cat /etc/hosts")
        assert "203.0.113.9\tfar" in hosts and hosts[-1].endswith("\tbox.shop.test box")

    # The settings stay through a change of network, and flags change them on the host's too.
    node.cluster.ctl("service", "update", "--network", "host", "--dns-search", "flag.test", "--host", "six:[::2]",
                     "s_own-set")
    assert read("own-set", "cat /etc/resolv.conf; head -1 /etc/hosts") == [
        "nameserver 192.0.2.9", "search flag.test", "options ndots:2", "::2\tsix"]


def test_a_host_name_cannot_add_to_the_hosts_file(nodes, old):
    def try_deploy(**service):
        text = json.dumps({"services": {"web": {"image": node.image, **service}}})
        return node.cluster.try_ctl(*deploying(node.cluster, "s", text), programs=BIN)

    node, bank = nodes(old), "a\n6.6.6.6 bank"
    assert_sentence(try_deploy(hostname=bank), 2, "hostname", "without blanks")
    assert_sentence(try_deploy(hostname="{{.Service.Labels.x}}", labels={"x": bank}), 2, "hostname", "without blanks")
    assert_sentence(try_deploy(domainname=bank), 2, "domainname", "without blanks")
    # An older manager lets one through, and the agent rejects the task.
    node.restart_agent()
    node.deploy("s", {"web": {"hostname": bank}}, "--detach")
    [task, *_] = wait_for(lambda: [task for task in tasks(node.cluster, "s_web", "--all") if task["ended"]], "an end")
    assert task["state"] == "rejected" and "host name without blanks" in json.dumps(task)


@pytest.mark.parametrize("compiler, source", [("gcc", "look_up.c"), ("musl-gcc", "look_up.c"), ("go", "look_up.go")],
                         ids=["glibc", "musl", "go"])
def test_real_resolvers_agree(nodes, tmp_path, compiler, source):
    def look_up(task, names):
        lines = [line.split() for line in shell(node.cluster, task, f"look-up {' '.join(names)}").splitlines()]
        return {name: set(found) for name, *found in lines}

    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    program = tmp_path / "look-up"
    flags = {"go": ["build", "-buildvcs=false"], "musl-gcc": ["-static"], "gcc": []}[compiler]
    subprocess.run([compiler, *flags, "-o", program, SOURCES / source], check=True,
                   env={**os.environ, "CGO_ENABLED": "0", "GOPROXY": "off", "GOCACHE": str(tmp_path / "cache")})
    node = nodes()
    image = write_layout(node.cluster.root / "tools", [str(program)], Cmd=["sleep", "600"], StopSignal="SIGKILL")
    node.deploy("s", {"app": {"image": image, "dns_opt": ["ndots:1"], "extra_hosts": ["far:203.0.113.9"]},
                      "db": {"image": image, "hostname": "db-{{.Task.Slot}}", "deploy": {"replicas": 2}}})
    second, virtual_ip = node.task("s_db", 2), node.virtual_ip("s_db", "s_default")
    [own] = addresses(node.cluster, "s_default", "s_db.2")
    expected = {"db": virtual_ip, "s_db": virtual_ip, "DB.s_default": virtual_ip, "db-2": {own},
                "tasks.db": addresses(node.cluster, "s_default", "s_db"), f"s_db.2.{second['id']}": {own},
                "www.test": OUTSIDE, "nobody.invalid.": set()}
    if compiler != "musl-gcc":  # before 1.2.4 it never asks again over TCP
        expected["large.test"] = {f"198.51.100.{number}" for number in range(LARGE_COUNT)}
    of_app = {"db-2.s_default": {own}, own: {f"s_db.2.{second['id']}.s_default"}, "far": {"203.0.113.9"},
              "www": OUTSIDE}
    assert look_up("s_db.2", expected) == expected and look_up("s_app.1", of_app) == of_app

    # With ndots:2 the search domain comes before the name itself, so the server never hears `www.test`.
    settings = {"image": image, "dns": "192.0.2.9", "dns_search": "own.test", "dns_opt": ["ndots:2"],
                "extra_hosts": ["far:203.0.113.9"], "hostname": "box", "domainname": "shop.test"}
    modes = {"own": {}, **{mode: {"network_mode": mode} for mode in ("bridge", "host", "none")}}
    node.deploy("t", {name: {**settings, **mode} for name, mode in modes.items()})
    node.outside.ip("address add 192.0.2.9/24 dev eth0")
    for name in modes:
        with node.outside.entered():
            server = Upstream("192.0.2.9", *ELSEWHERE)
        with server:
            found = look_up(f"t_{name}.1", ["www.test", "far", "box.shop.test"])
        is_connected = name != "none"
        own = {"own": "t_default", "bridge": "default"}.get(name)
        assert found == {"www.test": ELSEWHERE if is_connected else set(), "far": {"203.0.113.9"},
                         "box.shop.test": addresses(node.cluster, own, f"t_{name}") if own else {"127.0.0.1"}}, name
        assert set(server.asked) == ({"www.test.own.test"} if is_connected else set()), name
