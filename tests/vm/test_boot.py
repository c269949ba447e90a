"""What the lab makes of the ways in which a boot ends. A script stands in for QEMU, whose races cannot be ordered."""

import os
import socket
from pathlib import Path

import pytest

from tools.rig.cluster import wait_for
from tools.vm.errors import EmulatorFault, LabError
from tools.vm.guest import MOST_BOOT_CRASHES, Guest
from tools.vm.kernel import Kernel
from tools.vm.machine import QEMU, Machine
from tools.vm.network import Network

READY = """echo ready >&"$(grep -oP 'id=jobs,fd=\\K\\d+' <<<"$*")" """
STAY = "exec sleep 600"


def prints(line):
    return f"echo '[    4.2] {line}' >>console.log"


INT3 = prints("Oops: int3: 0000 [#1] PREEMPT SMP NOPTI")


@pytest.fixture
def guest_with(tmp_path, monkeypatch):
    """Gives a guest whose boots run these scripts in turn."""
    guests, cable = [], socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)

    def start(*boots):
        cases = "".join(f"{number}) {script};;\n" for number, script in enumerate(boots, 1))
        (tmp_path / QEMU).write_text(f"#!/bin/bash\nulimit -c 0\necho >>boots\ncase $(wc -l <boots) in\n{cases}esac\n")
        (tmp_path / QEMU).chmod(0o755)
        (tmp_path / "image").touch()
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        network = Network("127.0.0", 1, [], None, cable, [])
        guests.append(Guest(tmp_path / "g1", Machine(), network, Kernel(Path()), Path(), tmp_path / "image"))
        return guests[-1]

    with cable:
        yield start
        for guest in guests:
            guest.power_off()


@pytest.mark.parametrize("fault, cause", [
    ("kill -SEGV $$", "QEMU crashed"), (INT3, "int3"), (f"{INT3}; {STAY}", "int3")], ids=["crash", "panic", "hang"])
def test_a_boot_that_the_emulator_spoils_is_repeated(guest_with, fault, cause):
    guest = guest_with(fault, f"{READY}; {STAY}")
    with pytest.warns(UserWarning, match=cause) as warnings:
        guest.wait_until_booted()
    assert guest.is_on and [each.category for each in warnings] == [UserWarning]


def test_a_boot_that_hangs_in_silence_is_repeated(guest_with):
    guest = guest_with(STAY, *[f"{READY}; {STAY}"] * MOST_BOOT_CRASHES)
    wait_for((guest.directory / "boots").exists, "the first boot")
    with pytest.warns(UserWarning, match="nothing happened"):
        guest.wait_until_booted(silent_s=0.5)
    assert guest.is_on


@pytest.mark.filterwarnings("ignore:g1")
def test_it_is_not_repeated_for_ever(guest_with):
    guest = guest_with(*[INT3] * (MOST_BOOT_CRASHES + 1), f"{READY}; {STAY}")
    with pytest.warns(UserWarning), pytest.raises(LabError, match="int3"):
        guest.wait_until_booted()


@pytest.mark.filterwarnings("ignore:g1")
def test_a_later_fault_is_told_when_the_power_goes(guest_with):
    guest = guest_with(f"{READY}; {INT3}")
    guest.process.wait()
    with pytest.warns(EmulatorFault, match="int3"):
        guest.power_off()


def test_another_panic_is_reported(guest_with):
    guest = guest_with(prints("Kernel panic - not syncing: Attempted to kill init!"), f"{READY}; {STAY}")
    with pytest.raises(LabError, match="kill init"):
        guest.wait_until_booted()


def test_a_guest_that_powers_off_after_a_reboot_stays_off(guest_with):
    guest = guest_with(prints("reboot: Restarting system"), prints("reboot: Power down"))
    guest.process.wait()
    assert guest.wants_to_boot
    guest.power_on()
    guest.process.wait()
    assert not guest.wants_to_boot
