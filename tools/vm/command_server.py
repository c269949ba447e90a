"""Takes commands for a guest from other processes: a line of JSON, answered by [status, output, errors]."""

import json
import os
import select
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from tools.vm.errors import LabError
from tools.vm.guest import Guest

COMMAND_SOCKET = "command.sock"


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """The address of a Unix socket holds only 107 bytes."""
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)


def answer(guest: Guest, connection: socket.socket) -> None:
    with suppress(LabError, OSError, ValueError), connection, connection.makefile("rb") as requests:
        job = guest.start(str(json.loads(requests.readline())))
        while not job.outcome.done():
            has_left = select.select([connection], [], [], 0.02)[0]
            if has_left:
                guest.kill(job)
                return
        result = job.outcome.result()
        connection.sendall(json.dumps([result.returncode, result.stdout, result.stderr]).encode() + b"\n")


def serve_commands(guest: Guest) -> None:
    """In the background, for as long as this process lives."""
    listener = socket.socket(socket.AF_UNIX)
    with short_path(guest.directory / COMMAND_SOCKET) as address:
        listener.bind(address)
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=(guest, listener.accept()[0]), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
