from contextlib import ExitStack

import pytest

from tools.rig.cluster import Cluster


@pytest.fixture
def clusters():
    """Makes clusters, and afterwards stops their daemons and tasks whatever became of the test."""
    said = []
    with ExitStack() as closers:
        def make():
            made = Cluster()
            closers.callback(lambda: said.append(made.close()))
            return made

        yield make
    logs = "".join(said)
    print(logs)
    assert "Sanitizer" not in logs and "runtime error" not in logs and "Assertion" not in logs


@pytest.fixture
def cluster(clusters):
    return clusters()


@pytest.fixture
def small(cluster):
    return cluster.grow(managers=1, agents=1)
