"""`endpoint_mode` and the virtual IPs that managers allot, also beside release 1.0.0."""

from helpers import write_stack
from mixed import NEW, wait_for_version

STACK = """
services:
  plain: {image: app, deploy: {replicas: 0}}
  vip: {image: app, deploy: {replicas: 0, endpoint_mode: vip}}
  rr: {image: app, deploy: {replicas: 0, endpoint_mode: dnsrr}}
"""
NAMES = ("plain", "vip", "rr")


def addresses(cluster):
    views = cluster.json("service", "inspect", *(f"s_{name}" for name in NAMES), programs=NEW)
    assert {view["version"] for view in views} == {1}
    return {view["name"][2:]: each["address"] for view in views for each in view["virtual_ips"]}


def deploy(cluster, programs=NEW, text=STACK):
    result = cluster.try_ctl("stack", "deploy", "-c", write_stack(cluster, text), "s", programs=programs)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_the_flag_and_the_defaults_choose_who_has_an_address(cluster):
    cluster.grow(1, 0)
    assert deploy(cluster) == ""
    first = addresses(cluster)
    assert set(first) == {"plain", "vip"}
    assert cluster.json("network", "inspect", "s_default")[0]["virtual_ips"] == 2
    preview = cluster.ctl("cluster", "update", "--defaults", "1.0", "--dry-run")
    assert "s_plain" in preview and "s_vip" not in preview and addresses(cluster) == first
    cluster.ctl("service", "update", "s_rr", "--endpoint-mode", "vip")
    cluster.ctl("service", "update", "s_vip", "--endpoint-mode", "default")
    cluster.ctl("cluster", "update", "--defaults", "1.0")
    assert set(addresses(cluster)) == {"rr"}
    refused = cluster.try_ctl("service", "update", "s_rr", "--endpoint-mode", "round-robin")
    assert refused.returncode == 2 and "dnsrr" in refused.stderr


def test_a_file_that_release_1_0_deployed_gets_its_address_after_the_upgrade(clusters, old):
    cluster = clusters(old).grow(2, 0)
    deploy(cluster, old)
    assert "s_vip gets no virtual IP yet" in deploy(cluster)
    cluster.restart(cluster.managers[0], NEW)
    assert deploy(cluster).count("s_vip gets no virtual IP yet") == 1
    cluster.restart(cluster.managers[1], NEW)
    wait_for_version(cluster, 2)
    assert deploy(cluster) == ""
    allotted = addresses(cluster)
    assert set(allotted) == {"vip"}
    cluster.ctl("service", "update", "s_vip", "--replicas", "0", programs=old)
    deploy(cluster, old)
    assert addresses(cluster) == allotted
    cluster.ctl("cluster", "update", "--defaults", "1.1", programs=NEW)
    assert set(addresses(cluster)) == {"plain", "vip"}


def test_a_networks_mtu_waits_for_the_upgrade(clusters, old):
    cluster = clusters(old).grow(1, 0)
    text = STACK + "networks: {default: {driver_opts: {com.docker.network.driver.mtu: 1200}}}"
    deploy(cluster, old, text)
    cluster.add_manager(programs=NEW)
    assert "MTU of the network s_default is ignored" in deploy(cluster, text=text)
    cluster.restart(cluster.managers[0], NEW)
    wait_for_version(cluster, 2)
    # The old ctl cannot send an MTU, so it must not take one away.
    for programs, given, mtu in (NEW, text, 1200), (old, text, 1200), (NEW, STACK, 0):
        deploy(cluster, programs, given)
        assert cluster.json("network", "inspect", "s_default", programs=NEW)[0]["mtu"] == mtu
    assert set(addresses(cluster)) == {"vip"}
