"""Counts the stack files that a new cluster accepts, and says why it refuses the others.

Usage: python3 -m tools.parity.stacks FILE...

Each file gets a dry run, so nothing is pulled or started. What a file expects to find is supplied: its external networks,
secrets and configs, and a value for each variable that it requires.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Optional

from tools.rig.cluster import Cluster

REQUIRED_VARIABLE = re.compile(r"\$\{(\w+):?\?")
PLACE = re.compile(r"^ctl: (\S+:\d+: )?((services|networks|volumes|secrets|configs)\.[^.:]+[.:] ?)?")


def create_externals(cluster: Cluster, path: Path) -> None:
    printed = cluster.try_ctl("--format", "json", "stack", "config", "-c", path)
    config = json.loads(printed.stdout) if printed.returncode == 0 else {}
    content = cluster.root / "content"
    content.write_text("x")
    for noun, operands in [("network", []), ("secret", [content]), ("config", [content])]:
        for declared in config.get(f"{noun}s", {}).values():
            if declared.get("external"):
                cluster.try_ctl(noun, "create", declared["name"], *operands)  # it may exist, or be `host`


def refusal(cluster: Cluster, path: Path) -> Optional[str]:
    cluster.environment.update(dict.fromkeys(REQUIRED_VARIABLE.findall(path.read_text()), "x"))
    create_externals(cluster, path)
    result = cluster.try_ctl("stack", "deploy", "--dry-run", "-c", path, "trial")
    errors = [line for line in result.stderr.splitlines() if not line.startswith("ctl: warning")]
    return PLACE.sub("", errors[-1]) if result.returncode != 0 and errors else None


def main() -> None:
    paths = [Path(name).resolve() for name in sys.argv[1:]]
    if not paths:
        sys.exit(__doc__)
    refused = defaultdict(list)
    cluster = Cluster()
    try:
        cluster.add_manager()
        environment = cluster.environment
        for path in paths:
            cluster.environment = dict(environment)
            if reason := refusal(cluster, path):
                refused[reason].append(path)
    finally:
        cluster.close()
    print(f"{len(paths) - sum(map(len, refused.values()))} of {len(paths)} files are accepted")
    for reason, files in sorted(refused.items(), key=lambda item: -len(item[1])):
        print(f"{len(files)}: {reason}", *(f"    {path}" for path in files), sep="\n")


if __name__ == "__main__":
    main()
