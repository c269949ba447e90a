"""Runs a shell, or one command, as root in a guest of a running lab."""

import json
import os
import select
import shlex
import socket
import sys
import termios
import tty
from pathlib import Path

from tools.rig.sockets import short_path
from tools.vm.command_server import COMMAND_SOCKET
from tools.vm.guest import SHELL_SOCKET

LEAVE = b"\x1d"


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with short_path(path) as address:
            connection.connect(address)
    except OSError as error:
        sys.exit(f"lab: no guest answers at {path.parent}: {error.strerror}")
    return connection


def ask(guest: Path, verb: str, text: str = "") -> int:
    with connect(guest / COMMAND_SOCKET) as connection, connection.makefile("rb") as replies:
        connection.sendall(json.dumps([verb, text]).encode() + b"\n")
        reply = replies.readline()
    if not reply:
        sys.exit("lab: the lab has stopped")
    status, output, errors = json.loads(reply)
    sys.stdout.write(output)
    sys.stderr.write(errors)
    return int(status)


def relay_terminal(connection: socket.socket) -> None:
    connection.sendall(b"\n")  # for a prompt
    while True:
        readable = select.select([0, connection.fileno()], [], [])[0]
        source, target = (0, connection.fileno()) if 0 in readable else (connection.fileno(), 1)
        data = os.read(source, 4096)
        if not data or (source == 0 and LEAVE in data):
            return
        while data:
            data = data[os.write(target, data):]


def run_shell(guest: Path) -> int:
    if not os.isatty(0):
        sys.exit("lab: a shell needs a terminal; give a command instead")
    with connect(guest / SHELL_SOCKET) as connection:
        print(f"The console of {guest.name}. Ctrl-] leaves it.")
        settings = termios.tcgetattr(0)
        try:
            tty.setraw(0)
            relay_terminal(connection)
        finally:
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
    print()
    return 0


def enter(guest: Path, command: list[str]) -> int:
    # Asking first tells a guest that is off from a lab that has stopped.
    return ask(guest, "run", shlex.join(command)) if command else ask(guest, "run", "true") or run_shell(guest)
