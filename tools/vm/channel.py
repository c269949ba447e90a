"""Runs shell scripts in a guest, any number at once, over one virtio serial port. See guest/serve.sh."""

import re
import socket
import subprocess
import threading
import uuid
from concurrent.futures import Future
from contextlib import suppress
from typing import BinaryIO

from tools.vm.errors import LabError


class Job:
    def __init__(self, script: str) -> None:
        self.script = script
        self.pid: Future[int] = Future()
        self.outcome: Future[subprocess.CompletedProcess[str]] = Future()


def escape(script: str) -> bytes:
    if "\0" in script:
        raise LabError("a shell command cannot hold a NUL")
    return re.sub(rb"[^!-\[\]-~]", lambda byte: b"\\0%03o" % ord(byte[0]), script.encode(errors="surrogateescape"))


def read_until(stream: BinaryIO, end: bytes) -> str:
    lines = []
    for line in stream:
        lines.append(line)
        if line.endswith(end):
            return b"".join(lines)[:-len(end)].decode(errors="replace")
    raise EOFError


class Channel:
    def __init__(self, name: str, port: socket.socket) -> None:
        self.name, self.port = name, port
        self.is_ready = False
        self.is_open = True
        self.jobs: dict[str, Job] = {}
        self.jobs_lock, self.send_lock = threading.Lock(), threading.Lock()
        self.reader = threading.Thread(target=self.read_replies, daemon=True)
        self.reader.start()

    def start(self, script: str) -> Job:
        job, key, escaped = Job(script), uuid.uuid4().hex, escape(script)
        with self.jobs_lock:
            if not self.is_open:
                raise LabError(f"{self.name} is off")
            self.jobs[key] = job
        # If the guest has just gone, the reader fails the job.
        with self.send_lock, suppress(OSError):
            self.port.sendall(key.encode() + b" " + escaped + b"\n")
        return job

    def read_replies(self) -> None:
        try:
            with self.port, self.port.makefile("rb") as stream, suppress(OSError, EOFError):
                read_until(stream, b"ready\n")
                self.is_ready = True
                while True:
                    self.read_reply(stream)
        finally:
            with self.jobs_lock:
                self.is_open = False
            for job in self.jobs.values():
                error = LabError(f"{self.name} went off during: {job.script}")
                if not job.pid.done():
                    job.pid.set_exception(error)
                job.outcome.set_exception(error)

    def read_reply(self, stream: BinaryIO) -> None:
        key, event, number = read_until(stream, b"\n").split()
        job = self.jobs[key]
        if event == "started":
            job.pid.set_result(int(number))
            return
        output, errors = (read_until(stream, key.encode() + b"\n") for _ in range(2))
        del self.jobs[key]
        job.outcome.set_result(subprocess.CompletedProcess(job.script, int(number), output, errors))
