"""Counts the stack files that a new cluster accepts, and says why it refuses the others.

Usage: python3 -m tools.parity.stacks FILE...

Each file gets a dry run, so nothing is pulled or started. What a file expects to find is supplied: its external
networks, secrets and configs, the files of its own secrets and configs, and a value for each variable that it requires.
The files are made in a copy of its folder.
"""

import json
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Optional

from tools.rig.cluster import Cluster

REQUIRED_VARIABLE = re.compile(r"\$\{(\w+):?\?")
PLACE = re.compile(r"^ctl: (\S+:\d+: )?((services|networks|volumes|secrets|configs)\.[^.:]+[.:] ?)?")


def supply(cluster: Cluster, config: Any) -> None:
    """Makes the external objects, and the files of secrets and configs that are missing from the copied folder."""
    content = cluster.root / "content"
    content.write_text("x")
    for noun in ("network", "secret", "config"):
        operands = [] if noun == "network" else [content]
        for declared in config.get(f"{noun}s", {}).values():
            file = Path(declared.get("file", content))
            if declared.get("external"):
                cluster.try_ctl(noun, "create", declared["name"], *operands)  # it may exist, or be `host`
            elif file.is_relative_to(cluster.root) and not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text("x")


def refusal(cluster: Cluster, *files: Path) -> Optional[str]:
    result = cluster.try_ctl("stack", "deploy", "--dry-run", *(f"--compose-file={file}" for file in files), "trial")
    errors = [line for line in result.stderr.splitlines() if not line.startswith("ctl: warning")]
    return PLACE.sub("", errors[-1]) if result.returncode != 0 and errors else None


def verdict(cluster: Cluster, original: Path) -> str:
    folder = Path(tempfile.mkdtemp(dir=cluster.root), original.parent.name)
    path = Path(shutil.copytree(original.parent, folder), original.name)
    cluster.environment.update(dict.fromkeys(REQUIRED_VARIABLE.findall(path.read_text()), "x"))
    printed = cluster.try_ctl("--format", "json", "stack", "config", "-c", path)
    config = json.loads(printed.stdout) if printed.returncode == 0 else {}
    supply(cluster, config)
    built = {name: {"image": "built"} for name, service in config.get("services", {}).items()
             if "build" in service and "image" not in service}
    if not built:
        return refusal(cluster, path) or "accepted"
    images = cluster.root / "images.json"
    images.write_text(json.dumps({"services": built}))
    return refusal(cluster, path, images) or "accepted once each `build` has an `image`"


def main() -> None:
    paths = [Path(name).resolve() for name in sys.argv[1:]]
    if not paths:
        sys.exit(__doc__)
    verdicts = defaultdict(list)
    cluster = Cluster()
    try:
        cluster.add_manager()
        environment = cluster.environment
        for path in paths:
            cluster.environment = dict(environment)
            verdicts[verdict(cluster, path)].append(path)
    finally:
        cluster.close()
    for words, files in sorted(verdicts.items(), key=lambda item: -len(item[1])):
        print(f"{len(files)} of {len(paths)}: {words}", *(f"    {path}" for path in files), sep="\n")


if __name__ == "__main__":
    main()
