"""Fixtures that every cluster test may use."""

import os
import signal
from contextlib import ExitStack

import pytest
from hosts import Namespace

from tools.rig import releases
from tools.rig.checked import checked_cluster
from tools.rig.cluster import BIN

# A shell starts background jobs with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# These take a long time, or need large programs.
SLOW_FILES = {f"test_{name}.py" for name in """
    clones digests docker_clients docker_roles docker_socket docker_tls faults gpus install limits log_drivers logins
    mounts names ports postgres pulls quiet renewal reservations rotate rotation rotation_traffic router service_run
    storage traefik trouble usage virtual_ips""".split()}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks tests for `make test-slow`. Building another release takes minutes, so a test that needs one is slow."""
    for item in items:
        if item.path.name in SLOW_FILES or {"old", "future"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module", autouse=True)
def own_network(request):
    """Runs container tests in a new network namespace, so that agents never change the machine's links or rules."""
    if not hasattr(request.module, "needs_containers") or os.geteuid() != 0:
        yield
        return
    try:
        namespace = Namespace()
        namespace.ip("link set lo up")
    except OSError as error:
        pytest.skip(f"containers are tested in a network namespace, and there is none to be had: {error}")
    with namespace.file, namespace.entered():
        yield


@pytest.fixture
def clusters():
    """Makes clusters, and afterwards stops their daemons and tasks whatever became of the test."""
    with ExitStack() as closers:
        yield lambda programs=BIN: closers.enter_context(checked_cluster(programs))


@pytest.fixture
def cluster(clusters):
    return clusters()


@pytest.fixture
def small(cluster):
    return cluster.grow(managers=1, agents=1)


@pytest.fixture(scope="session")
def old():
    """The programs of release 1.0.0."""
    try:
        return releases.build_released()
    except releases.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def future():
    """The programs of a made-up next release: this source, with a higher cluster version and the setting `trial`."""
    return releases.build_next()
