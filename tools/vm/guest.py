"""One running virtual machine."""

import shlex
import signal
import socket
import subprocess
import time
import warnings
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Optional

from tools.rig.cluster import PATIENCE_S
from tools.vm.channel import Channel, Job
from tools.vm.disk import drive_arguments
from tools.vm.errors import EmulatorFault, LabError
from tools.vm.host import find_program, run
from tools.vm.kernel import Kernel
from tools.vm.machine import QEMU, Machine
from tools.vm.network import Network
from tools.vm.switch import drain

BOOT_PATIENCE_S = 300
# A boot takes some seconds, and now and then one hangs without a word on the console.
SILENT_BOOT_S = 120
MOST_BOOT_CRASHES = 2
SHELL_SOCKET, DISK, CONSOLE = "shell.sock", "disk.img", "console.log"


class Guest:
    def __init__(self, directory: Path, machine: Machine, network: Network, kernel: Kernel, initramfs: Path,
                 image: Path) -> None:
        """Gives it a copy of the image as its disk, powers it on, and does not wait."""
        self.name, self.directory, self.machine, self.network = directory.name, directory, machine, network
        directory.mkdir(mode=0o700)
        self.kernel, self.initramfs = kernel, initramfs
        run("cp", "--sparse=always", image, directory / DISK)
        self.power_on()

    def power_on(self) -> None:
        """Does not wait."""
        drain(self.network.cable)
        (self.directory / CONSOLE).touch()
        self.boot_offset = (self.directory / CONSOLE).stat().st_size
        command_line = [f"lab_name={self.name}", *self.network.command_line(), *self.machine.command_line()]
        ours, theirs = socket.socketpair()
        # Paths within options are relative, so that a comma or a long name in the directory's does no harm.
        command = [str(find_program(QEMU)), "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
                   "-kernel", str(self.kernel.image), "-initrd", str(self.initramfs),
                   "-append", " ".join(command_line),
                   "-chardev", f"file,id=console,path={CONSOLE},append=on", "-serial", "chardev:console",
                   "-device", "virtio-serial-pci,max_ports=2",
                   "-chardev", f"socket,id=shell,path={SHELL_SOCKET},server=on,wait=off",
                   "-device", "virtconsole,chardev=shell,nr=0",
                   "-chardev", f"socket,id=jobs,fd={theirs.fileno()}", "-device", "virtserialport,chardev=jobs,nr=1",
                   *self.machine.qemu_arguments(), *self.network.qemu_arguments(), *drive_arguments("disk", DISK)]
        if self.kernel.modules:
            command += drive_arguments("modules", str(self.kernel.modules), read_only=True)
        with theirs, (self.directory / "qemu.log").open("wb") as log:
            # Ctrl-C is for the lab, which cleans up in order. If the lab is killed, QEMU goes with it.
            self.process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], cwd=self.directory,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            pass_fds=[theirs.fileno(), self.network.cable.fileno()],
                                            start_new_session=True)
        self.channel = Channel(self.name, ours)

    @property
    def is_on(self) -> bool:
        return self.process.poll() is None

    @property
    def wants_to_boot(self) -> bool:
        """Whether it is off because it rebooted. QEMU is made to exit then, so that a panic does not go unseen."""
        return self.process.poll() == 0 and b"reboot: Restarting system" in self.console_since_boot()

    def emulator_fault(self) -> Optional[str]:
        """What ended this boot, if it is one of QEMU's own races, which say nothing about the guest."""
        if self.process.poll() == -signal.SIGSEGV:
            return "QEMU crashed"
        # Linux patches its running code through a breakpoint. With a thread for each CPU, QEMU before 8.1 may keep
        # a translation of that after it has gone.
        if b" int3: 0000 [#1]" in self.console_since_boot():
            return "QEMU ran kernel code that had been replaced (int3)"
        return None

    def wait_until_booted(self, silent_s: float = SILENT_BOOT_S) -> None:
        began, crashes = time.monotonic(), 0
        while not self.channel.is_ready:
            was_on, fault, waited_s = self.is_on, self.emulator_fault(), time.monotonic() - began
            if was_on and waited_s > silent_s and not self.console_since_boot():
                fault = f"nothing happened for {silent_s:g} s"
            if fault and crashes < MOST_BOOT_CRASHES:
                began, crashes = time.monotonic(), crashes + 1
                warnings.warn(f"{fault} while {self.name} booted, so it boots again")
                self.end_emulator()
                self.power_on()
                continue
            if not was_on or waited_s > BOOT_PATIENCE_S:
                raise LabError(f"{self.name} did not boot (QEMU's status: {self.process.poll()}):\n{self.console()}")
            time.sleep(0.02)

    def start(self, command: str) -> Job:
        """Starts a shell command as root, in a session of its own, and does not wait."""
        return self.channel.start(command)

    def run(self, command: str, timeout_s: float = PATIENCE_S) -> "subprocess.CompletedProcess[str]":
        """Runs a shell command as root. What it leaves in the background goes on."""
        return self.finish(self.start(command), timeout_s)

    def finish(self, job: Job, timeout_s: float) -> "subprocess.CompletedProcess[str]":
        """Waits for the job, and kills it if it is late."""
        try:
            return job.outcome.result(timeout_s)
        except futures.TimeoutError:
            self.kill(job)
            raise subprocess.TimeoutExpired(job.script, timeout_s) from None

    def run_program(self, *words: object) -> "subprocess.CompletedProcess[str]":
        """With time for a `ctl` that waits."""
        return self.run(shlex.join(map(str, words)), BOOT_PATIENCE_S)

    def kill(self, job: Job) -> None:
        """Kills its process group. Does not wait, since the guest may be hanging."""
        def kill_group(leader: "futures.Future[int]") -> None:
            with suppress(LabError):
                self.start(f"kill -KILL {leader.result()} -{leader.result()}")

        job.pid.add_done_callback(kill_group)

    def output(self, command: str) -> str:
        """What a command that must succeed prints, without the blanks around it."""
        return self.checked(self.run(command))

    def checked(self, result: "subprocess.CompletedProcess[str]") -> str:
        if result.returncode != 0:
            raise LabError(f"`{result.args}` gave {result.returncode} in {self.name}: {result.stderr}")
        return result.stdout.strip()

    def shut_down(self) -> None:
        """Powers it off in order, and waits until it is."""
        self.start("poweroff")
        try:
            self.process.wait(BOOT_PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise LabError(f"{self.name} did not shut down:\n{self.console()}") from None

    def end_emulator(self) -> None:
        self.process.kill()
        self.process.wait()
        self.channel.reader.join(PATIENCE_S)

    def power_off(self) -> None:
        """Pulls the plug. What its kernel had not yet written to the disk is lost."""
        self.end_emulator()
        if fault := self.emulator_fault():
            warnings.warn(f"{self.name}: {fault}", EmulatorFault)

    def console_since_boot(self) -> bytes:
        return (self.directory / CONSOLE).read_bytes()[self.boot_offset:]

    def console(self) -> str:
        logs = (self.directory / "qemu.log", self.directory / CONSOLE)
        return "".join(log.read_text(errors="replace") for log in logs if log.exists())
