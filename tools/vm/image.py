"""The initramfs, which is all that a guest has of the host's files."""

import re
import shutil
import stat
import subprocess
from pathlib import Path, PurePosixPath
from typing import Mapping

from tools.rig.cluster import BIN
from tools.vm import systemd
from tools.vm.errors import LabError

PROGRAMS = ("paddock", "ctl", "paddock-shim")
# For --metrics, sd_notify and `task cp`; ldd does not see them.
LOADED_LATER = ("libmicrohttpd.so.12", "libsystemd.so.0", "libarchive.so.13")
SCRIPTS = Path(__file__).resolve().with_name("guest")
ACCOUNTS = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\nnobody:x:65534:\n",
}


class Archive:
    """A cpio archive in the kernel's format, in which root owns everything whoever writes it."""

    def __init__(self) -> None:
        self.entries: dict[PurePosixPath, tuple[int, bytes]] = {}

    def add(self, path: str, mode: int, content: bytes = b"") -> None:
        place = PurePosixPath(path)
        if not place.is_absolute() or ".." in place.parts:
            raise LabError(f"expected an absolute path in the guest, not {path!r}")
        for parent in reversed(place.parents):
            self.entries.setdefault(parent, (stat.S_IFDIR | 0o755, b""))
        self.entries[place] = (mode, content)

    def copy(self, path: str, source: Path) -> None:
        """Adds a file, and the shared libraries that it needs."""
        try:
            content = source.read_bytes()
        except OSError as error:
            raise LabError(f"cannot put {source} in the guests: {error.strerror}") from error
        self.add(path, stat.S_IFREG | (0o755 if source.stat().st_mode & 0o111 else 0o644), content)
        if content.startswith(b"\x7fELF"):
            for place, library in libraries_of(source).items():
                self.add(place, stat.S_IFREG | 0o755, library.read_bytes())

    def write(self, target: Path) -> None:
        named = [(str(path.relative_to("/")), *entry) for path, entry in self.entries.items()]
        with target.open("wb") as file:
            for inode, (name, mode, content) in enumerate([*named, ("TRAILER!!!", 0, b"")], 1):
                encoded = name.encode() + b"\0"
                fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(encoded), 0)
                for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + encoded, content):
                    file.write(part + b"\0" * (-len(part) % 4))


def libraries_of(program: Path) -> dict[str, Path]:
    """By their place in the guest, which has no ld.so.cache. A static program has none."""
    listing = subprocess.run(["ldd", str(program.resolve())], capture_output=True, text=True).stdout
    missing = re.findall(r"(\S+) => not found", listing)
    if missing:
        raise LabError(f"{program} needs {', '.join(missing)}, which this machine lacks")
    found = re.findall(r"^\s*(?:(\S+) => )?(/.*) \(0x", listing, re.MULTILINE)
    return {str(PurePosixPath("/lib", name or path)): Path(path) for name, path in found}


def write_image(target: Path, extra_files: Mapping[str, Path], with_systemd: bool) -> None:
    busybox = shutil.which("busybox")
    if not busybox:
        raise LabError("there is no busybox: run `tools/make/provide.sh vm`")
    archive = Archive()
    for directory in ("/proc", "/sys", "/dev", "/run", "/root", "/var/lib", "/var/log"):
        archive.add(directory, stat.S_IFDIR | 0o755)
    archive.add("/tmp", stat.S_IFDIR | 0o1777)
    for applet in subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split():
        archive.add(f"/bin/{applet}", stat.S_IFLNK | 0o777, b"busybox")
    archive.add("/usr/bin", stat.S_IFLNK | 0o777, b"../bin")
    archive.copy("/bin/busybox", Path(busybox))
    for path, text in {**ACCOUNTS, **(systemd.written_files() if with_systemd else {})}.items():
        archive.add(path, stat.S_IFREG | 0o644, text.encode())
    archive.add("/init", stat.S_IFREG | 0o755, (SCRIPTS / "init.sh").read_bytes())
    archive.add("/sbin/serve", stat.S_IFREG | 0o755, (SCRIPTS / "serve.sh").read_bytes())
    for program in PROGRAMS:
        if not (BIN / program).is_file():
            raise LabError(f"there is no {BIN / program}: run `make`, or set PADDOCK_BIN")
        archive.copy(f"/usr/local/bin/{program}", BIN / program)
    for library in LOADED_LATER:
        found = subprocess.run(["cc", f"-print-file-name={library}"], capture_output=True, text=True, check=True)
        archive.copy(f"/lib/{library}", Path(found.stdout.strip()))
    for file in systemd.copied_files() if with_systemd else []:
        archive.copy(str(file), file)
    for path, source in extra_files.items():
        archive.copy(path, source)
    archive.write(target)
