"""Steps that the tests of images, digests and logins share."""

import functools
import json
from pathlib import Path

from helpers import running, write_stack

from tools.rig.layered import archive
from tools.rig.registry import make_layer

QUICKLY = ["--update-monitor", "1ms", "--rollback-monitor", "1ms"]


@functools.cache
def base():
    return make_layer([], {})


def push(registry, name, which, **how):
    """An image of busybox and one more layer, in which the file /which has that text."""
    return registry.push(name, [base(), archive({"which": which})], **how)


def start(cluster, name, image, *flags):
    cluster.ctl("service", "create", "--name", name, *QUICKLY, *flags, image)
    return running(cluster, name)


def root_of(task):
    return Path(f"/proc/{task['pid']}/root")


def seen(cluster, service):
    return [(root_of(task) / "which").read_text() for task in running(cluster, service)]


def deploy(cluster, services, *flags, **top):
    services = {name: {"deploy": {"update_config": {"monitor": "1ms"}}, **service}
                for name, service in services.items()}
    path = write_stack(cluster, json.dumps({"services": services, **top}))
    return cluster.try_ctl("--timeout", "60s", "stack", "deploy", *flags, "-c", path, "s")


def deployed(cluster, services, *flags, **top):
    result = deploy(cluster, services, *flags, **top)
    assert result.returncode == 0, result.stderr
    return result
