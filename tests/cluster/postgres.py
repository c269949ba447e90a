"""An image of Debian's PostgreSQL that starts as the official one does: as root, which it drops before it reads its
password."""

import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tools.rig.registry import write_layout

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
DATA = "/var/lib/postgresql/data"
USER = 999
ENTRYPOINT = f"""#!/bin/sh
set -e
if [ "$(id -u)" = 0 ]; then
    exec /usr/bin/setpriv --reuid {USER} --regid {USER} --clear-groups "$0"
fi
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initdb --no-sync --no-locale --auth scram-sha-256 --pwfile "$POSTGRES_PASSWORD_FILE"
fi
exec postgres -k /tmp -c shared_buffers=8MB -c jit=off
"""


def layer():
    programs = [PROGRAMS / name for name in ("postgres", "initdb", "psql", "pg_isready")] + ["/usr/bin/setpriv"]
    modules = [path for name in ("plpgsql.so", "dict_snowball.so") for path in PROGRAMS.parent.glob(f"lib/{name}")]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        def add(name, text="", **more):
            entry = tarfile.TarInfo(name)
            for key, value in {"size": len(text), **more}.items():
                setattr(entry, key, value)
            tar.addfile(entry, io.BytesIO(text.encode()))

        for path in [*programs, *modules, *sorted(set(libraries)), "/usr/share/zoneinfo/UTC"]:
            tar.add(path)
        tar.add(f"/usr/share/postgresql/{PROGRAMS.parent.name}",
                filter=lambda entry: None if re.search(r"/man$|/extension/(?!plpgsql)", entry.name) else entry)
        add("etc/passwd", f"root:x:0:0::/root:/bin/sh\npostgres:x:{USER}:{USER}::/tmp:/bin/sh\n")
        add("entrypoint", ENTRYPOINT, mode=0o755)
        add(DATA[1:], type=tarfile.DIRTYPE, mode=0o700, uid=USER, gid=USER)
    return archive.getvalue()


def write_postgres(folder):
    if not PROGRAMS or not shutil.which("setpriv"):
        pytest.skip("the image is made from Debian's postgresql and util-linux")
    return write_layout(folder, more_layers=[layer()], Entrypoint=["/entrypoint"], StopSignal="SIGINT",
                        Volumes={DATA: {}}, Env=[f"PATH={PROGRAMS}:/bin", f"PGDATA={DATA}"])
