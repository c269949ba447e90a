"""What a peer needs of this machine: its programs, root, and a network with no route out."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, Optional, Sequence

CLONE_NEWNET = 0x40000000
OWN_NETWORK = "/proc/thread-self/ns/net"
LIBC = ctypes.CDLL(None, use_errno=True)


def lacking(programs: Sequence[str]) -> Optional[str]:
    """Why these programs cannot be run in a private network, or None."""
    absent = [name for name in (*programs, "ip", "setpriv") if not shutil.which(name)]
    if absent:
        return f"{', '.join(absent)} not on PATH"
    return None if os.geteuid() == 0 else "needs root"


def new_network() -> IO[bytes]:
    """A network namespace with only loopback. It lasts while the file is open or something runs in it."""
    with open(OWN_NETWORK, "rb") as home, inside(home):
        if LIBC.unshare(CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return open(OWN_NETWORK, "rb")


@contextmanager
def inside(network: IO[bytes]) -> Iterator[None]:
    """Sockets, threads and processes that this thread makes meanwhile belong to that network for good."""
    def enter(namespace: IO[bytes]) -> None:
        if LIBC.setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot enter a network namespace")

    with open(OWN_NETWORK, "rb") as home:
        try:
            enter(network)
            yield
        finally:
            enter(home)


@contextmanager
def running(command: Sequence[str], log: Path, pass_fds: Sequence[int] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    """A daemon that is killed afterwards, or if this program is."""
    with log.open("wb") as file:
        process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL, stdout=file,
                                   stderr=file, pass_fds=pass_fds, start_new_session=True)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
