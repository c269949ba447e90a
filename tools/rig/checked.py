"""Clusters whose daemons must have logged no report of a sanitizer and no failed assertion."""

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from tools.rig.cluster import BIN, Cluster

FAULTS = ("Sanitizer", "runtime error", "Assertion")


def check_logs(logs: str) -> None:
    if any(fault in logs for fault in FAULTS):
        raise AssertionError(f"a daemon logged a fault:\n{logs}")


@contextmanager
def checked_cluster(programs: Path = BIN) -> Iterator[Cluster]:
    """An empty cluster. Its daemons and tasks are stopped whatever happens, and their logs are printed."""
    cluster = Cluster(programs)
    try:
        yield cluster
    finally:
        logs = cluster.close()
        print(logs)
    check_logs(logs)
