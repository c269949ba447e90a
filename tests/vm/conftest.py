import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from repeating import pytest_runtest_protocol  # noqa: F401

from tools.rig.checked import check_logs
from tools.rig.cluster import wait_for
from tools.vm.kernel import STOCK
from tools.vm.lab import AGENT_FLAGS, Lab
from tools.vm.machine import Machine
from tools.vm.package import find_package

GUEST_BIN = Path(os.environ.get("PADDOCK_GUEST_BIN", "build/guest"))
GUEST_PROGRAMS = {f"/usr/local/bin/{source.stem}": GUEST_BIN / source.stem
                  for source in Path(__file__).parent.glob("*.c")}
open_labs = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [("Consoles and logs of the lab", lab.report()) for lab in open_labs]


def open_lab(closers, files=None, kind=Lab, **options):
    lab = kind(files={**GUEST_PROGRAMS, **(files or {})}, **options)
    open_labs.append(lab)
    closers.callback(close_lab, lab)
    return lab


def close_lab(lab):
    open_labs.remove(lab)
    check_logs(lab.close())


@pytest.fixture
def labs():
    """Boots labs for this test alone, from the arguments of Lab. Their agents are not started."""
    with ExitStack() as closers:
        yield lambda **options: open_lab(closers, **options)


@pytest.fixture(scope="module")
def module_labs():
    """As `labs`, for a fixture that the tests of one file share."""
    with ExitStack() as closers:
        yield lambda **options: open_lab(closers, **options)


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return find_package(tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session", params=STOCK)
def kernel(request):
    """Each of Debian's kernels in turn, for Machine(kernel=kernel)."""
    return request.param


@pytest.fixture(scope="session", params=[("6.12", "v2"), ("6.1", "v1")], ids="-".join)
def shared_lab(request):
    kernel, cgroup = request.param
    with ExitStack() as closers:
        yield open_lab(closers, machine=Machine(kernel=kernel, cgroup=cgroup))


def ensure_usual_agent(lab):
    agent = lab.agent(lab.guests[0])
    if not agent.is_running or agent.flags != list(AGENT_FLAGS) or agent.cgroups:
        agent.cgroups = []
        lab.start_agents(*AGENT_FLAGS)


@pytest.fixture
def lab(shared_lab):
    """One guest, whose agent runs with AGENT_FLAGS, and no services. What else a test changes, it must undo."""
    ensure_usual_agent(shared_lab)
    yield shared_lab
    services = [service["name"] for service in shared_lab.json("service", "ls")]
    if services:
        ensure_usual_agent(shared_lab)
        shared_lab.ctl("service", "rm", *services)
    wait_for(lambda: not shared_lab.json("task", "ls"), "the test's tasks to end")


@pytest.fixture
def guest(lab):
    return lab.guests[0]


@pytest.fixture
def agent(lab, guest):
    return lab.agent(guest)
