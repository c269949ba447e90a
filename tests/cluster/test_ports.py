"""Published ports on hosts of the test's own. Results are read from sockets and from the kernel."""

import errno
import os
import signal
import socket
from contextlib import closing, contextmanager
from pathlib import Path
from subprocess import Popen, check_output

import pytest
from background import repeating
from helpers import assert_sentence, cpus_of, create, needs_two_cpus, running, tasks
from hosts import Hosts, Namespace, entered
from images import needs_containers, write_layout
from mixed import NEW, wait_for_version
from names import name_servers
from overlay import deploy, service
from overlay import deploying as deploying_services
from test_networks import deploying, exchange, footprint

from tools.rig.cluster import is_alive, wait_for

pytestmark = needs_containers
NETLINK_NETFILTER = 12
SERVICE = """
  {name}:
    image: {image}
    command: [sh, -c, 'for p in 80 81; do mkdir /$$p; echo {name}$$p >/$$p/index.html; httpd -p $$p -h /$$p; done;
                       exec sleep 600']
    ports: {ports}
    deploy: {{placement: {{constraints: [{where}]}}, update_config: {{monitor: 1ms}}, restart_policy: {{delay: 10ms}}}}
"""


@pytest.fixture
def hosts(cluster):
    with closing(Hosts(cluster)) as made:
        yield made


@pytest.fixture
def old_hosts(clusters, old):
    with closing(Hosts(clusters(old))) as made:
        yield made


def stack(cluster, **services):
    """The arguments that deploy the stack s. Each service is its ports, or those and the name of its node."""
    folder = cluster.root / "image"
    image = f"oci:{folder}:latest" if folder.exists() else write_layout(folder, StopSignal="SIGKILL")
    text = ""
    for name, given in services.items():
        ports, node = given if isinstance(given, tuple) else (given, None)
        text += SERVICE.format(name=name, image=image, ports=ports, where=f"node.hostname=={node}" if node else "")
    return deploying(cluster, "s", "services:" + text)


def host_port(number, target=80, **more):
    return {"published": number, "target": target, "mode": "host", **more}


def add_pair(hosts):
    """A manager with an agent beside it. Returns their host."""
    manager = hosts.add(hosts.cluster.add_manager)
    with hosts.namespaces[manager].entered():
        hosts.cluster.add_agent(via=manager)
    return hosts.namespaces[manager]


def bound(host, address, port, kind=socket.SOCK_STREAM):
    """Binds as a server does. An IPv6 socket takes IPv4 too."""
    with host.entered():
        made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    try:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.settimeout(0.1)
        made.bind((address, port))
        if kind == socket.SOCK_STREAM:
            made.listen()
    except OSError:
        made.close()
        raise
    return made


def is_taken(host, *where):
    try:
        bound(host, *where).close()
    except OSError as error:
        assert error.errno == errno.EADDRINUSE
        return True
    return False


@contextmanager
def never_free(hosts, *ports):
    """Another program tries to bind each port on each host throughout, and must never succeed."""
    def try_all():
        tries.extend((number, port, is_taken(host, "", *port)) for number, host in enumerate(hosts) for port in ports)

    tries = []
    with repeating(try_all, every_s=0.002):
        yield
    assert tries and not {(number, *port) for number, port, taken in tries if not taken}


def wait_until_free(host, *where):
    wait_for(lambda: not is_taken(host, "", *where), f"port {where[0]} to be free")


def crash(cluster, task):
    """Returns once the slot has its next task, which may be waiting."""
    os.kill(task["pid"], signal.SIGKILL)
    wait_for(lambda: [each for each in tasks(cluster, task["service"]) if each["id"] != task["id"]], "a successor")


def update(cluster, *flags, name="s_web", **how):
    cluster.ctl("service", "update", name, *flags, **how)
    return wait_for(lambda: running(cluster, name), "a running task")


def lone(ports, node=None, delay="1h", **more):
    """A service of one task, which stops before its successor starts, and waits for `delay` after a crash."""
    return service(node, keys={"ports": ports}, **{"update_config": {"order": "stop-first", "monitor": "1ms"},
                                                   "restart_policy": {"delay": delay}, **more})


def restart_abruptly(hosts, agent):
    agent.stop()
    with hosts.namespaces[agent].entered():
        hosts.cluster.start_agent(agent)


def wait_for_page(client, address, port, page):
    with client.entered():
        wait_for(lambda: exchange(address, port) == page, f"{page} at {address}:{port}")


def arrives(sender, receiver, destination):
    sender.sendto(b"hello", destination)
    try:
        return receiver.recv(10) == b"hello"
    except TimeoutError:
        return False


def udp_server_in(task, port):
    with open(f"/proc/{task['pid']}/ns/net") as namespace, entered(namespace):
        made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind(("", port))
    made.settimeout(0.1)
    return made


def conditions(cluster, node="a1"):
    [view] = cluster.json("node", "inspect", node, programs=NEW)
    return {condition["name"]: condition["message"] for condition in view["conditions"]}


def holders(agent):
    def is_ours(path):
        try:
            return path.read_bytes().startswith(f"paddock-ports\0{agent.directory}/".encode())
        except OSError:
            return False

    return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/cmdline") if is_ours(path)]


@contextmanager
def router_changes(agent):
    """Afterwards, the list has a line for each rule, chain or element that the kernel added or deleted meanwhile."""
    def is_listening(pid):
        sockets = [line.split() for line in Path(f"/proc/{pid}/net/netlink").read_text().splitlines()]
        return any(fields[1:3] == [str(NETLINK_NETFILTER), str(pid)] and int(fields[3], 16) for fields in sockets)

    nft = ["nsenter", f"--net={agent.directory}/net/router.ns", "nft"]
    log, lines = agent.directory.parent / "changes", []
    with log.open("w") as file, Popen(["stdbuf", "-oL", *nft, "monitor"], stdout=file) as monitor:
        try:
            wait_for(lambda: is_listening(monitor.pid), "nft to listen")
            yield lines
            wait_for(lambda: "new generation" in log.read_text(), "nft to print the changes")
        finally:
            monitor.terminate()
    lines += log.read_text().splitlines()


def forwarding(host, value=None):
    with host.entered():
        path = Path("/proc/sys/net/ipv4/ip_forward")
        return path.write_text(value) if value else path.read_text().strip()


def test_a_managers_port_is_refused_and_its_other_addresses_are_not(hosts):
    cluster, host = hosts.cluster, add_pair(hosts)
    host.ip("address add 192.0.2.101/24 dev eth0")
    for ports in (["7001:80"], ["192.0.2.1:7001:80"], [host_port(7001)]):
        for flags in ([], ["--dry-run"]):
            assert_sentence(cluster.try_ctl(*stack(cluster, web=ports), *flags), 1, "s_web", "7001/tcp", "m1")
    cluster.ctl(*stack(cluster, web=[]))
    assert_sentence(cluster.try_ctl("service", "update", "s_web", "--publish-add", "7001:80"), 1, "7001/tcp", "m1")
    cluster.ctl(*stack(cluster, web=["192.0.2.101:7001:80", "7001:80/udp", {"target": 81, "published": "7000-7002"},
                                     {"target": 80, "published": "7000-7002"}]))
    wait_for_page(host, "192.0.2.101", 7001, "web80")
    wait_for_page(host, "192.0.2.1", 7002, "web80")

    with host.entered():
        late = cluster.new_manager()
        late.start()
    assert late.wait() == 1 and "192.0.2.1:7002" in late.log() and "published port" in late.log()


@pytest.mark.parametrize("reboots", [False, True])
def test_a_bad_view_of_release_1_0_0_does_not_keep_the_quorum_away(old_hosts, reboots):
    def is_hijacked():
        with host.entered():
            return "refused" in exchange("192.0.2.1", 7001)

    cluster, host = old_hosts.cluster, add_pair(old_hosts)
    [manager], [agent] = cluster.managers, cluster.agents
    bad = dict(web=["8080:81"], db=["7001:80"])
    cluster.ctl(*stack(cluster, web=bad["web"]))
    [web] = running(cluster, "s_web")
    cluster.ctl(*stack(cluster, **bad), "--detach")
    wait_for(is_hijacked, "release 1.0.0 to take its manager's port")
    agent.stop(signal.SIGTERM)
    manager.stop(signal.SIGTERM)
    if reboots:
        os.kill(web["pid"], signal.SIGKILL)
        host.run(["nft", "flush", "ruleset"], "")
        router = agent.directory / "net/router.ns"
        host.run(["nsenter", f"--net={router}", "ip", "-batch", "-"], "link delete mesh\nlink delete uplink\n")
        check_output(["umount", "--lazy", router])
    with host.entered():
        agent.programs = NEW
        agent.start()
        wait_for(lambda: "kept for the manager at 192.0.2.1:7001" in agent.log(), "the agent to leave the port alone")
        cluster.restart(manager)
        wait_for(lambda: agent.log().count("connected to") == 2, "the agent to reach the old manager")
        wait_for_page(host, "192.0.2.1", 8080, "web81")
        cluster.restart(manager, NEW)
    wait_for(lambda: "7001/tcp" in conditions(cluster).get("port-unavailable", ""), "the condition")

    # The same file can still be deployed. Once the port has been given up, it is refused like any other.
    cluster.ctl(*stack(cluster, **bad), programs=NEW)
    assert not is_hijacked()
    cluster.ctl(*stack(cluster, web=bad["web"], db=[]), programs=NEW)
    assert_sentence(cluster.try_ctl("service", "rollback", "s_db", "--to", 1, programs=NEW), 1, "7001/tcp", "m1")
    wait_for(lambda: not conditions(cluster), "the condition to go")


def test_ports_need_newer_peers_only_to_be_told_apart_by_address(old_hosts):
    cluster, host = old_hosts.cluster, add_pair(old_hosts)
    other = old_hosts.add(cluster.add_manager)
    with host.entered():
        cluster.restart(cluster.managers[0], NEW)
    in_one = dict(web=["192.0.2.1:80:80", "127.0.0.1:80:81"])
    in_two = dict(web=["192.0.2.1:80:80"], api=["127.0.0.1:80:81"])
    for ports in (["7001:80"], [{"target": 80, "published": "7001-7003"}]):
        for flags in ([], ["--dry-run"]):
            assert_sentence(cluster.try_ctl(*stack(cluster, web=ports), *flags, programs=NEW), 1, "7001/tcp", "m1")
    on_host = [host_port(80, host_ip=address) for address in ("192.0.2.1", "127.0.0.1")]
    assert_sentence(cluster.try_ctl(*stack(cluster, web=on_host), programs=NEW), 1, "several addresses", "m2")
    assert_sentence(cluster.try_ctl(*stack(cluster, **in_two), programs=NEW), 1, "80/tcp")
    with old_hosts.namespaces[other].entered():
        cluster.restart(other, NEW)
    wait_for_version(cluster, 2)
    for services in (in_one, in_two):
        assert_sentence(cluster.try_ctl(*stack(cluster, **services), programs=NEW), 1, "1.1.0", "a1")


def test_whoever_had_a_port_keeps_it_and_nobody_takes_one_of_ours(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    [agent], outside = cluster.agents, hosts.namespaces[cluster.managers[0]]
    host, udp = hosts.namespaces[agent], socket.SOCK_DGRAM
    with (bound(host, "127.0.0.53", 53, udp) as stub, bound(host, "::", 8080) as server,
          bound(host, "127.0.0.1", 0, udp) as local, bound(outside, "192.0.2.1", 4000, udp) as client):
        client.sendto(b"early", ("192.0.2.2", 5000))
        cluster.ctl(*stack(cluster, web=["53:53/udp", "8080:80", "8081:81", "5000:53/udp"]))
        message = wait_for(lambda: conditions(cluster).get("port-unavailable"), "the condition")
        assert "53/udp" in message and "8080/tcp" in message and "8081" not in message
        assert message in cluster.ctl("node", "ls")
        wait_for_page(outside, "192.0.2.2", 8081, "web81")
        assert arrives(local, stub, ("127.0.0.53", 53))
        with outside.entered(), socket.create_connection(("192.0.2.2", 8080)) as caller:
            server.accept()[0].close()
            assert caller.recv(1) == b""  # the server's end now waits out TIME_WAIT on the port
        with udp_server_in(running(cluster, "s_web")[0], 53) as inside:
            wait_for(lambda: arrives(client, inside, ("192.0.2.2", 5000)), "the early client to be heard")
            stub.close()
            server.close()
            wait_for(lambda: arrives(client, inside, ("192.0.2.2", 53)), "the freed port to open", patience_s=30)
        wait_for_page(outside, "192.0.2.2", 8080, "web80")
        wait_for(lambda: not conditions(cluster), "the condition to go")
        events = cluster.ctl("cluster", "events")
        assert "has the condition port-unavailable: " in events and "no longer has the condition" in events

        first = holders(agent)
        os.kill(*first, signal.SIGKILL)
        wait_for(lambda: holders(agent) not in ([], first) and is_taken(host, "", 8081), "another holder")
        assert "the process that holds ports has ended" in agent.log()  # as an event, and not in a round of repairs
        agent.stop()
        for where in [("", 8080), ("192.0.2.2", 8081), ("::", 8081), ("127.0.0.53", 53, udp)]:
            assert is_taken(host, *where), where
        with host.entered():
            cluster.start_agent(agent)
        cluster.ctl("stack", "rm", "s")
        wait_for(lambda: not holders(agent), "the holder to go")
        with bound(host, "", 5000, udp) as successor:
            wait_for(lambda: arrives(client, successor, ("192.0.2.2", 5000)), "the port's next owner", patience_s=20)


def test_an_ingress_port_is_held_on_every_node_for_as_long_as_it_is_published(hosts):
    def assert_refused():
        for address in "192.0.2.2", "192.0.2.3":
            with outside.entered():
                wait_for(lambda: "refused" in exchange(address, 8080), "a refusal")
            with bound(outside, "", 0, udp) as client, pytest.raises(ConnectionRefusedError):
                client.connect((address, 5000))
                wait_for(lambda: arrives(client, client, (address, 5000)), "a refusal")

    cluster, udp = hosts.grow(managers=1, agents=2), socket.SOCK_DGRAM
    [manager], nodes = cluster.managers, [hosts.namespaces[agent] for agent in cluster.agents]
    outside, ports = hosts.namespaces[manager], ["8080:80", "5000:53/udp"]
    deploy(cluster, web=lone(ports, replicas=0))
    wait_for(lambda: all(is_taken(node, "", 8080) and is_taken(node, "", 5000, udp) for node in nodes), "both ports")
    with never_free(nodes, [8080], [5000, udp]):
        assert_refused()
        deploy(cluster, web=lone(ports, replicas=1))
        [task] = update(cluster, "--force")
        wait_for_page(outside, "192.0.2.3", 8080, task["id"])
        crash(cluster, task)
        assert_refused()
        with outside.entered():
            cluster.restart(manager)
        for agent in cluster.agents:
            restart_abruptly(hosts, agent)
        [task] = update(cluster, "--force")
        wait_for_page(outside, "192.0.2.2", 8080, task["id"])
        cluster.ctl("service", "scale", "s_web=0")
        wait_for(lambda: not is_alive(task["pid"]), "the task to end")
        assert_refused()
    with never_free(nodes, [8080]):
        deploy(cluster, web=lone(ports[:1], replicas=0))
        for node in nodes:
            wait_until_free(node, 5000, udp)
    cluster.ctl("service", "rm", "s_web")
    for node in nodes:
        wait_until_free(node, 8080)


@pytest.mark.parametrize("mode, history", [("replicated", 1), ("global", 5)])
def test_a_host_port_is_held_between_the_tasks_of_its_slot(hosts, mode, history):
    cluster = hosts.grow(managers=1, agents=1)
    [manager], [agent] = cluster.managers, cluster.agents
    outside, host = hosts.namespaces[manager], hosts.namespaces[agent]
    cluster.ctl("cluster", "update", "--task-history-limit", history)
    [[task]] = deploy(cluster, web=lone([host_port(8080), host_port(8081)], delay="10ms", mode=mode))
    with never_free([host], [8080]):
        for _ in range(2):
            crash(cluster, task)
            [task] = wait_for(lambda: running(cluster, "s_web"), "the restart")
        [[task]] = deploy(cluster, web=lone([host_port(8080), host_port(8081)], mode=mode))
        [task] = update(cluster, "--force")
        agent.stop()
        os.kill(task["pid"], signal.SIGKILL)
        with host.entered():
            cluster.start_agent(agent)
        wait_for(lambda: [each["state"] for each in tasks(cluster, "s_web")] == ["pending"], "the restart delay")
        with outside.entered():
            assert "refused" in exchange("192.0.2.2", 8080)
            cluster.restart(manager)
        restart_abruptly(hosts, agent)
        assert is_taken(host, "", 8081)
        [[task]] = deploy(cluster, web=lone([host_port(8080)], mode=mode))
        wait_until_free(host, 8081)
        wait_for_page(outside, "192.0.2.2", 8080, task["id"])
    wait_for(lambda: len(tasks(cluster, "s_web", "--all")) <= history, "the history to be trimmed")
    assert "port-unavailable" not in cluster.ctl("cluster", "events")


def test_a_host_port_is_let_go_when_its_slot_will_not_come_back(hosts):
    def hold_with_no_task(**more):
        [[task]] = deploy(cluster, web=lone([host_port(8080)], "==a1", **more))
        with never_free([host], [8080]):
            crash(cluster, task)

    cluster = hosts.grow(managers=1, agents=2)
    host = hosts.namespaces[cluster.agents[0]]
    for command in (["service", "scale", "s_web=0"], ["node", "update", "--availability", "drain", "a1"],
                    ["service", "update", "--detach", "s_web", "--constraint-rm", "node.hostname==a1",
                     "--constraint-add", "node.hostname==a2"], ["service", "rm", "s_web"]):
        hold_with_no_task()
        cluster.ctl(*command)
        wait_until_free(host, 8080)
        cluster.ctl("node", "update", "--availability", "active", "a1")
        cluster.try_ctl("service", "rm", "s_web")

    [[task]] = deploy(cluster, web=lone([host_port(8080)], "==a1", restart_policy={"condition": "none"}))
    os.kill(task["pid"], signal.SIGKILL)
    wait_until_free(host, 8080)

    # The node still suits the service, but the successor is placed on the other one.
    cluster.ctl("service", "rm", "s_web")
    cluster.ctl("node", "update", "--availability", "pause", "a2")
    deploy(cluster, web=lone([host_port(8080)]))
    cluster.ctl("node", "update", "--availability", "active", "a2")
    [task] = update(cluster, "--update-order", "start-first", "--force")
    assert task["node"] == "a2"
    wait_until_free(host, 8080)


def test_a_kept_host_port_gives_way_to_a_task_that_the_scheduler_gave_it(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    outside, host = hosts.namespaces[cluster.managers[0]], hosts.namespaces[cluster.agents[0]]
    [[task]] = deploy(cluster, web=lone([host_port(8080)]))
    crash(cluster, task)
    (cluster.root / "index.html").write_text("process")
    once = {"restart_policy": {"condition": "none"}}
    process = {"image": None, "runtime": "process", "ports": [host_port(8080, 8080)], "deploy": once,
               "command": ["busybox", "httpd", "-f", "-p", "8080", "-h", str(cluster.root)]}
    for rival in process, lone([host_port(8080, host_ip="192.0.2.2")], **once), lone([host_port(8080)], **once):
        wait_for(lambda: is_taken(host, "127.0.0.1", 8080), "the port to be kept")
        cluster.ctl(*deploying_services(cluster, rival=rival))
        [task] = tasks(cluster, "s_rival", "--all")
        wait_for_page(outside, "192.0.2.2", 8080, "process" if rival is process else task["id"])
        cluster.ctl("service", "rm", "s_rival")
        wait_for(lambda: not is_alive(task["pid"]), "the rival to end")


def test_an_ingress_port_that_only_old_tasks_have_gives_way_to_a_process(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    outside, host = hosts.namespaces[cluster.managers[0]], hosts.namespaces[cluster.agents[0]]
    slow = {"stop_signal": "SIGWINCH", "stop_grace_period": "1h"}
    [[old]] = deploy(cluster, web=service(keys={"ports": ["8080:80", "8081:80"], **slow}))
    try:
        cluster.ctl("service", "rm", "--detach", "s_web")
        (cluster.root / "index.html").write_text("process")
        cluster.ctl(*deploying_services(cluster, heir={
            "image": None, "runtime": "process", "ports": [host_port(8080, 8080)],
            "deploy": {"restart_policy": {"condition": "none"}},
            "command": ["busybox", "httpd", "-f", "-p", "8080", "-h", str(cluster.root)]}))
        wait_for_page(outside, "192.0.2.2", 8080, "process")
        assert is_alive(old["pid"]) and is_taken(host, "", 8081)
        assert "port-unavailable" not in cluster.ctl("cluster", "events")
    finally:
        os.kill(old["pid"], signal.SIGKILL)
    wait_until_free(host, 8081)


def test_ports_are_held_without_a_task_once_an_agent_and_its_manager_are_upgraded(old_hosts):
    cluster = old_hosts.grow(managers=1, agents=2)
    [manager], [new, old] = cluster.managers, cluster.agents
    outside, upgraded = old_hosts.namespaces[manager], old_hosts.namespaces[new]

    def assert_both_serve():
        [task] = update(cluster, "--force", programs=NEW)
        for address, port in ("192.0.2.2", 8080), ("192.0.2.3", 8080), ("192.0.2.2", 8081):
            wait_for_page(outside, address, port, task["id"])

    deploy(cluster, web=lone(["8080:80", host_port(8081)], "==a1"), idle=lone(["8082:80"], replicas=0))
    with upgraded.entered():
        cluster.restart(new, NEW)
    assert_both_serve()
    with outside.entered():
        cluster.restart(manager, NEW)
    wait_for(lambda: is_taken(upgraded, "", 8082), "the idle service's port")
    with never_free([upgraded], [8080], [8081], [8082]):
        assert_both_serve()
    # Release 1.0.0 holds no port, so it must not redirect one that leads nowhere.
    with bound(old_hosts.namespaces[old], "", 8082), outside.entered():
        socket.create_connection(("192.0.2.3", 8082), 10).close()


def test_a_task_whose_host_port_is_busy_goes_elsewhere_or_waits(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    first, second = (hosts.namespaces[agent] for agent in cluster.agents)
    with bound(first, "127.0.0.1", 8080), bound(second, "", 8080) as server:
        cluster.ctl(*stack(cluster, web=[host_port(8080)]), "--detach")
        wait_for(lambda: any(task["node"] is None and "2 nodes: host port 8080/tcp is in use" in (task["message"] or "")
                             for task in tasks(cluster, "s_web")), "the task to say what it waits for")
        server.close()
        wait_for_page(first, "192.0.2.3", 8080, "web80")


@needs_two_cpus
def test_the_port_holder_and_the_name_server_keep_off_exclusive_cpus(hosts):
    def helpers():
        return [cpus_of(pid) for pid in holders(agent) + name_servers(agent)]

    cluster = hosts.grow(managers=1, agents=1)
    [agent] = cluster.agents
    cluster.ctl(*stack(cluster, web=["8080:80"]))
    pool = cpus_of(agent.pid)
    for _ in "the holder that it started", "an earlier agent's":
        wait_for(lambda: helpers() == [pool] * 2, "both to have the whole pool")
        [pinned] = create(cluster, "pinned", "--exclusive-cpus", 1)
        assert helpers() == [pool - {int(pinned["cpus"])}] * 2
        cluster.ctl("service", "rm", "pinned")
        with hosts.namespaces[agent].entered():
            cluster.restart(agent)


def test_one_port_on_several_addresses(hosts):
    cluster = hosts.grow(managers=1, agents=2)
    outside, first = hosts.namespaces[cluster.managers[0]], hosts.namespaces[cluster.agents[0]]
    first.ip(*(f"address add 192.0.2.{number}/24 dev eth0" for number in range(101, 107)))
    services = dict(far=(["192.0.2.101:80:80", "192.0.2.102:80:81"], "a2"),
                    near=([host_port(80, host_ip="192.0.2.103"), host_port(80, 81, host_ip="192.0.2.104")], "a1"))
    cluster.ctl(*stack(cluster, **services))
    cluster.ctl(*stack(cluster, **services, mesh=(["192.0.2.105:80:80"], "a2"),
                       local=([host_port(80, host_ip="192.0.2.106")], "a1")))
    for number, page in enumerate(["far80", "far81", "near80", "near81", "mesh80", "local80"], 101):
        wait_for_page(outside, f"192.0.2.{number}", 80, page)
        with first.entered():
            assert [exchange(f"192.0.2.{number}", 80) for _ in range(3)] == [page] * 3
    assert not is_taken(first, "192.0.2.2", 80) and not conditions(cluster) and not conditions(cluster, "a2")
    assert_sentence(cluster.try_ctl(*stack(cluster, **services, every=["80:80"])), 1, "80/tcp")


def test_a_port_that_changes_its_address_opens_once_the_old_tasks_have_ended(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    outside, host = hosts.namespaces[cluster.managers[0]], hosts.namespaces[cluster.agents[0]]
    for port in "8080:80", "192.0.2.2:8080:80":
        [[task]] = deploy(cluster, web=service(keys={"ports": [port]}))
        wait_for_page(outside, "192.0.2.2", 8080, task["id"])
    wait_for(lambda: not conditions(cluster), "the condition to go")
    assert not is_taken(host, "127.0.0.1", 8080)
    events = cluster.ctl("cluster", "events")
    assert "192.0.2.2:8080/tcp waits for the tasks that have port 8080/tcp to end" in events, events


def test_four_thousand_ports_make_no_more_rules_than_a_few_hundred(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    [agent], outside = cluster.agents, hosts.namespaces[cluster.managers[0]]
    services = {f"w{n}": [f"1{n}000-1{n}999:80-1079"] for n in range(4)}
    cluster.ctl(*stack(cluster, **services))
    for n in range(4):
        wait_for_page(outside, "192.0.2.2", 10001 + 1000 * n, f"w{n}81")
    assert is_taken(hosts.namespaces[agent], "", 13999) and not conditions(cluster)
    assert len(os.listdir(f"/proc/{agent.pid}/fd")) < 100
    rules = check_output(["nsenter", f"--net={agent.directory}/net/router.ns", "nft", "--terse", "list", "ruleset"])
    assert rules.count(b"chain ") < 200 and "writing all the rules again" not in agent.log()
    assert "is down" not in cluster.ctl("cluster", "events") + cluster.managers[0].log()

    with router_changes(agent) as changes:
        cluster.ctl(*stack(cluster, **services, one=["8080:80"]))
        wait_for_page(outside, "192.0.2.2", 8080, "one80")
    assert any("8080" in line for line in changes) and len(changes) < 100, changes[:100]


def test_only_our_traffic_is_forwarded_and_the_host_is_mended(hosts):
    cluster = hosts.grow(managers=1, agents=1)
    [agent], outside, beyond = cluster.agents, hosts.namespaces[cluster.managers[0]], Namespace()
    host, udp = hosts.namespaces[agent], socket.SOCK_DGRAM
    host.ip(f"link add eth1 up type veth peer name eth0 netns {beyond.path}", "address add 198.51.100.1/24 dev eth1")
    beyond.ip("link set eth0 up", "address add 198.51.100.2/24 dev eth0", "route add default via 198.51.100.1")
    outside.ip("route add 198.51.100.0/24 via 192.0.2.2")
    forwarding(host, "0")
    untouched = footprint(host)

    def assert_works_and_routes(routes):
        wait_for_page(outside, "192.0.2.2", 8080, "web80")
        assert any(arrives(sender, receiver, ("198.51.100.2", 9)) for _ in range(3)) == routes

    def restart_with(damage):
        agent.stop()
        damage()
        with host.entered():
            cluster.start_agent(agent)

    with beyond.file, bound(outside, "192.0.2.1", 0, udp) as sender, bound(beyond, "", 9, udp) as receiver:
        cluster.ctl(*stack(cluster, web=["8080:80"]))
        assert_works_and_routes(False)
        node = cluster.json("node", "ls")[0]["id"]
        restart_with(lambda: host.run(["nft", "flush", "ruleset"], ""))
        assert_works_and_routes(False)
        table = f"ip paddock_{node}"
        for script in ["flush ruleset", f"flush chain {table} published", f"flush map {table} ports"]:
            host.run(["nft", "-f", "-"], script)
            assert_works_and_routes(False)
        link = f"pdk{node[:12]}"
        for command in ["address flush dev {}", "route flush dev {}", "link set {} down", "link delete {}"]:
            host.ip(command.format(link))
            wait_for(lambda: link.encode() in footprint(host)[2], f"the route, after `ip {command}`")
            assert_works_and_routes(False)
        with host.entered():
            Path(f"/proc/sys/net/ipv4/conf/{link}/route_localnet").write_text("0")
        wait_for_page(host, "127.0.0.1", 8080, "web80")
        forwarding(host, "0")
        host.run(["nft", "-f", "-"],
                 "table ip filter { chain FORWARD { type filter hook forward priority 0; policy drop; }; }")
        assert "FORWARD" in wait_for(lambda: conditions(cluster).get("forwarding-blocked"), "the condition")
        host.run(["nft", "-f", "-"], "delete table ip filter")
        wait_for(lambda: not conditions(cluster), "the condition to go")
        assert_works_and_routes(False)
        cluster.ctl("stack", "rm", "s")
        wait_for(lambda: footprint(host) == untouched and forwarding(host) == "0", "the host to be as it was")

        forwarding(host, "1")
        cluster.ctl(*stack(cluster, web=["8080:80"]))
        assert_works_and_routes(True)
        cluster.ctl("stack", "rm", "s")
        wait_for(lambda: footprint(host) == untouched, "the host to be as it was")
        assert forwarding(host) == "1"
