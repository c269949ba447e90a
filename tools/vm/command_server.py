"""
Takes requests for a guest from other processes. Each is a line of JSON, [VERB, TEXT], and is answered by
[status, output, errors]. The verb is `run`, with a quoted command, or one of POWER_VERBS.
"""

import json
import select
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Queue

from tools.rig.sockets import short_path
from tools.vm.errors import LabError
from tools.vm.guest import Guest

COMMAND_SOCKET = "command.sock"
POWER_VERBS = {"off": "cut the power, which loses what was not synced", "on": "boot, and wait until that is done",
               "reboot": "shut down in order, and boot again"}


@dataclass
class PowerRequest:
    """For the main thread, since QEMU is killed when the thread that started it ends."""

    guest: Guest
    verb: str
    done: "Future[None]" = field(default_factory=Future)


def run_for(connection: socket.socket, guest: Guest, command: str) -> tuple[int, str, str]:
    job = guest.start(f"cd; exec {command}")
    while not job.outcome.done():
        has_left = select.select([connection], [], [], 0.02)[0]
        if has_left:
            guest.kill(job)
            raise ConnectionResetError
    result = job.outcome.result()
    return result.returncode, result.stdout, result.stderr


def answer(guest: Guest, connection: socket.socket, power_requests: "Queue[PowerRequest]") -> None:
    with suppress(OSError, ValueError), connection, connection.makefile("rb") as requests:
        verb, text = json.loads(requests.readline())
        reply = (0, "", "")
        try:
            if verb in POWER_VERBS:
                request = PowerRequest(guest, verb)
                power_requests.put(request)
                request.done.result()
            else:
                reply = run_for(connection, guest, text)
        except (LabError, TimeoutError) as error:
            reply = (1, "", f"lab: {error}\n")
        connection.sendall(json.dumps(reply).encode() + b"\n")


def serve_commands(guest: Guest, power_requests: "Queue[PowerRequest]") -> None:
    """In the background, for as long as this process lives."""
    listener = socket.socket(socket.AF_UNIX)
    with short_path(guest.directory / COMMAND_SOCKET) as address:
        listener.bind(address)
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=(guest, listener.accept()[0], power_requests), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
