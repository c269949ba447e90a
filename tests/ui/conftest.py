"""One browser for all tests, and one cluster for those that leave its managers alone."""

from contextlib import closing

import pytest

from tools.rig.browser import Browser, serving
from tools.rig.checked import checked_cluster
from tools.rig.fleet import start_fleet, write_machine

NIC = {"resource": "acme.io/nic", "address": "0000:3b:00.1", "numa": 0}
# Or a machine that is short of disk or memory would give the overview something that needs attention.
NO_CONDITIONS = ("--min-free-disk", "0", "--min-free-memory", "0")


@pytest.fixture(scope="session")
def browser():
    with closing(Browser()) as started:
        yield started


@pytest.fixture
def page(browser):
    """Whatever a test does, no script may fail, and nothing may be loaded from elsewhere."""
    browser.emulate()
    yield browser
    # The next test begins from a view that shows nothing. To load the page anew would cost much more.
    if browser.texts(".top"):
        browser.evaluate("location.hash = '/nothing'")
        browser.see("title", "No such page")
    errors, requested = browser.errors, browser.requested
    browser.errors, browser.requested = [], []
    assert errors == []
    assert [url for url in requested if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture(scope="session")
def cluster():
    """Two agents, a1 and a2, and simulated nodes of 8 and of 384 CPUs, `small` and `large`."""
    with checked_cluster() as made:
        made.add_manager()
        for zone in "ab":
            made.add_agent("--label", "kind=real", "--label", f"zone={zone}", *NO_CONDITIONS)
        start_fleet(made, [
            {"name": "small", "topology": write_machine(made, 1, 4), "reserved_cpus": "0,4", "isolated_cpus": "3,7",
             "quiet": True, "devices": [NIC], "labels": {"kind": "small", "zone": "a"}},
            {"name": "large", "topology": write_machine(made, 2, 96), "labels": {"kind": "large"}}])
        yield made


@pytest.fixture(scope="session")
def url(cluster):
    with serving(cluster, "--socket", cluster.socket()) as (printed, _):
        yield printed


@pytest.fixture
def create(cluster):
    """Creates a service on the nodes of one kind, for the length of a test."""
    names = []

    def make(name, *flags, on="real", script="exec sleep 600"):
        cluster.ctl("service", "create", "--name", name, "--constraint", f"node.labels.kind=={on}", *flags,
                    "--update-monitor", "100ms", "--rollback-monitor", "100ms", "--process", "--", "sh", "-c", script)
        names.append(name)

    yield make
    if names:
        cluster.ctl("service", "rm", *names)


@pytest.fixture
def own_cluster():
    with checked_cluster() as made:
        yield made
