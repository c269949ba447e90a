"""Builds other releases to run beside this one. `python3 -m tools.rig.releases` does so ahead of the tests."""

import fcntl
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

REPOSITORY = Path(__file__).parents[2]
CACHE = Path(os.environ.get("PADDOCK_RELEASES", REPOSITORY / "build/releases")).resolve()
RELEASE, COMMIT = "1.0.0", "2f30aa8a886e610b55c695f5db9ff49bf5f863bd"
RELEASE_LIBRAFT = "0.15.0"

NEXT_RELEASE = "99.0.0"
PRODUCT_SOURCES = ("Makefile", "agent", "manager", "proto", "store", "tools")
# What turns this source into the next release: a new cluster version, and a service setting that comes with it. Each
# edit is a file, a pattern that must match once, and its replacement. The last two are all that a new setting takes.
NEXT_EDITS = [
    ("proto/base/formats.h", r"#define CLUSTER_VERSION (.+?)\n",
     r"enum { CLUSTER_NEXT = \1 + 1 };\n#define CLUSTER_VERSION CLUSTER_NEXT\n"),
    ("proto/base/version.h", r'#define PADDOCK_VERSION ".*?"', f'#define PADDOCK_VERSION "{NEXT_RELEASE}"'),
    ("proto/base/version.c", r"(releases\[CLUSTER_VERSION \+ 1\] = \{)", rf'\1 [CLUSTER_NEXT] = "{NEXT_RELEASE}",'),
    ("proto/model/service.h", r"(\nstruct service_spec \{.*?)\n\};", r"\1\nuint32_t trial;\n};"),
    ("proto/model/service_spec.c", r"(service_spec_fields\[\] = \{.*?)\n\};",
     r"""\1 FIELD(service_spec, 999, trial, KIND_U32, .since = CLUSTER_NEXT,
                  SETTING(.key = "x-paddock.trial", .flag = { "trial", .help = "a trial" }, .most = 100)),\n};"""),
]


class Unavailable(Exception):
    """The release cannot be built from this copy of the source, or on this machine."""


@contextmanager
def locked(name: str) -> Iterator[Path]:
    """A folder of the cache that no other process builds in meanwhile."""
    (CACHE / name).mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def make_programs(source: Path, *settings: str) -> Path:
    """Ignores the settings of a make that we run under, and CI, which would make every warning an error."""
    ignored = ("CI", "BUILD", "CFLAGS", "SANITIZE", "MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    environment = {key: value for key, value in os.environ.items() if key not in ignored}
    result = subprocess.run(["make", *settings], cwd=source, env=environment, text=True, capture_output=True)
    if result.returncode != 0:
        raise RuntimeError(f"{source} does not build:\n{result.stderr}")
    return source / "build/bin"


def archive_of_release() -> bytes:
    if not shutil.which("git") or not (REPOSITORY / ".git").exists():
        raise Unavailable(f"release {RELEASE} is built from git history, and this tree is exported or git is missing")
    result = subprocess.run(["git", "archive", COMMIT], cwd=REPOSITORY, capture_output=True)
    if result.returncode != 0:
        raise Unavailable(f"release {RELEASE} is built from commit {COMMIT[:7]}, which git cannot give; a shallow "
                          f"clone needs `git fetch --unshallow` ({result.stderr.decode().strip()})")
    return result.stdout


def settings_for_released(folder: Path) -> list[str]:
    """That release builds only with Debian 12's libraft and msgpack, so on another system those are unpacked for it."""
    if subprocess.run(["pkg-config", "--exists", f"raft = {RELEASE_LIBRAFT}", "msgpack"]).returncode == 0:
        return []
    if not shutil.which("dpkg"):
        raise Unavailable(f"release {RELEASE} builds only with Debian 12's libraries, which take apt to fetch")
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    unpacked = folder / "debian12"
    subprocess.run([REPOSITORY / "tools/make/unpack.sh", "bookworm", architecture, unpacked, "libraft-dev",
                    "libmsgpack-dev"], check=True)
    [libraries] = unpacked.glob("usr/lib/*-linux-gnu")
    return [f"PKG_CONFIG_PATH={libraries}/pkgconfig", f"CPPFLAGS=-isystem {unpacked}/usr/include",
            f"LDFLAGS=-L{libraries}"]


def build_released() -> Path:
    """The folder of the released programs, built once with that release's own flags."""
    with locked(RELEASE) as folder:
        if not (folder / "bin").exists():
            archive, source = archive_of_release(), folder / "source"
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            subprocess.run(["tar", "-xf", "-"], input=archive, cwd=source, check=True)
            make_programs(source, *settings_for_released(folder)).rename(folder / "bin")
            shutil.rmtree(source)
        return folder / "bin"


def next_sources() -> dict[str, bytes]:
    paths = [path for top in PRODUCT_SOURCES for path in (REPOSITORY / top, *(REPOSITORY / top).rglob("*"))]
    sources = {str(path.relative_to(REPOSITORY)): path.read_bytes() for path in paths
               if path.is_file() and path.suffix not in (".py", ".pyc")}
    for name, pattern, replacement in NEXT_EDITS:
        edited, count = re.subn(pattern, replacement, sources.get(name, b"").decode(), flags=re.DOTALL)
        if count != 1:
            raise RuntimeError(f"{name} matches {pattern} {count} times, not once; mend NEXT_EDITS in {__file__}")
        sources[name] = edited.encode()
    return sources


def build_next() -> Path:
    """The programs of a made-up next release. Only the files that have changed are copied, so make has little to do."""
    sources = next_sources()
    with locked("next") as folder:
        for top in PRODUCT_SOURCES:
            for path in (folder / top).rglob("*"):
                if path.is_file() and str(path.relative_to(folder)) not in sources:
                    path.unlink()
        for name, content in sources.items():
            path = folder / name
            if not path.exists() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                shutil.copymode(REPOSITORY / name, path)
        (folder / "tests").mkdir(exist_ok=True)  # the Makefile looks there for sources
        return make_programs(folder, "CFLAGS=-O0")


def main() -> None:
    print(f"A made-up next release is in {build_next()}")
    try:
        print(f"Release {RELEASE} is in {build_released()}")
    except Unavailable as reason:
        print(f"The tests of two releases will be skipped: {reason}")


if __name__ == "__main__":
    main()
