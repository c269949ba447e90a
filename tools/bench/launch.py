"""The time from starting a command line until the processes that it asks for exist."""

import itertools
import os
import random
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator, NamedTuple

from tools.bench.product import Launcher
from tools.rig.cluster import proc_field

PATIENCE_S = 300
SHORTEST_PAUSE_S = 0.0005
PAUSE_SHARE = 0.02  # the pause between looks, as a share of the time so far; it bounds the error and the CPU used
TAGS = itertools.count(random.randrange(10**8, 10**9))  # each launch sleeps for a time of its own


class Launch(NamedTuple):
    seconds: float
    tasks: set[int]


def arguments_of(pid: int) -> list[bytes]:
    try:
        file = os.open(f"/proc/{pid}/cmdline", os.O_RDONLY)
        try:
            return os.read(file, 256).split(b"\0")[:-1]
        finally:
            os.close(file)
    except OSError:
        return []


def parent_of(pid: int) -> int:
    return int(proc_field(pid, "PPid"))


class Sleepers:
    """Finds the `sleep TAG` processes that start after it is made. It rereads only those that may yet become one."""

    def __init__(self, tag: int) -> None:
        self.tag = str(tag).encode()
        self.settled = set(os.listdir("/proc"))
        self.found: set[int] = set()
        self.ever_found = 0

    def look(self) -> int:
        """Returns how many such processes there are now."""
        present = set(os.listdir("/proc"))
        self.settled &= present  # the id of one that has gone may be used again
        self.found = {pid for pid in self.found if str(pid) in present}
        for pid in map(int, present - self.settled):
            arguments = arguments_of(pid)
            if arguments[1:] == [self.tag] and arguments[0].endswith(b"sleep"):
                self.found.add(pid)
                self.ever_found += 1
                self.settled |= {str(pid), str(parent_of(pid))}
        return len(self.found)


@contextmanager
def launched(launcher: Launcher, count: int) -> Iterator[Launch]:
    tag = next(TAGS)
    command, sleepers = launcher.start_command(tag, count), Sleepers(tag)
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as process:
        while sleepers.look() < count:
            waited_s = time.perf_counter() - start
            if process.poll() or waited_s > PATIENCE_S:
                process.kill()
                break
            time.sleep(max(SHORTEST_PAUSE_S, PAUSE_SHARE * waited_s))
        taken_s = time.perf_counter() - start
        _, complaint = process.communicate()
    if process.returncode != 0 or len(sleepers.found) < count:
        raise RuntimeError(f"{command} exited with {process.returncode} and started {len(sleepers.found)} processes, "
                           f"for {count} wanted, in {taken_s:.1f} s. {complaint}")
    yield Launch(taken_s, sleepers.found)
    if sleepers.look() != count or sleepers.ever_found != count:
        print(f"Disturbed run: {os.path.basename(command[0])} asked for {count} processes; {sleepers.ever_found} "
              f"started and {len(sleepers.found)} remain. Is the machine overloaded?", flush=True)
    launcher.remove(tag)


def launch_s(launcher: Launcher, count: int) -> float:
    with launched(launcher, count) as launch:
        return launch.seconds
