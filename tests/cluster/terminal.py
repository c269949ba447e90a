"""`ctl task exec` and `ctl service run` as programs of their own, on pipes or on a terminal."""

import fcntl
import os
import select
import struct
import subprocess
import termios
from contextlib import contextmanager

from tools.rig.cluster import BIN, PATIENCE_S, wait_for

EXEC, RUN = ("task", "exec"), ("service", "run")


@contextmanager
def executing(cluster, *arguments, via=None, verb=EXEC, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([BIN / "ctl", "--socket", cluster.socket(via), *verb, *arguments],
                          env={**cluster.environment, "TERM": "vt100"}, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def execute(cluster, *arguments, given=b"", via=None, verb=EXEC):
    with executing(cluster, *arguments, via=via, verb=verb) as process:
        output, errors = process.communicate(given, PATIENCE_S)
        return process.returncode, output, errors


class Terminal:
    def __init__(self):
        self.master, self.slave = os.openpty()
        self.seen = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text):
        os.write(self.master, text.encode())

    def shows(self, text):
        while select.select([self.master], [], [], 0)[0]:
            self.seen += os.read(self.master, 65536)
        return text.encode() in self.seen

    def expect(self, text, asking=""):
        wait_for(lambda: self.shows(text) or self.type(asking), text, every_s=0.1)


def check_a_shell_on_a_terminal(cluster, task, verb=EXEC):
    terminal = Terminal()
    terminal.resize(31, 97)
    before = termios.tcgetattr(terminal.slave)
    with executing(cluster, "-it", task, "--", "sh", verb=verb, stdin=terminal.slave, stdout=terminal.slave,
                   stderr=terminal.slave, start_new_session=True,
                   preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
        wait_for(lambda: termios.tcgetattr(terminal.slave) != before, "raw mode")
        terminal.expect("vt100 31 97", asking="echo $TERM $(stty size)\r")
        terminal.resize(40, 120)
        terminal.expect("40 120", asking="stty size\r")
        terminal.type("sh -c 'echo asl\"\"eep; exec sleep 600'\r")
        terminal.expect("asleep")
        terminal.type("\x03")
        terminal.expect("awake", asking="echo aw''ake\r")
        terminal.type("exit 5\r")
        assert process.wait(PATIENCE_S) == 5
    assert termios.tcgetattr(terminal.slave) == before
    os.close(terminal.master)
    os.close(terminal.slave)
