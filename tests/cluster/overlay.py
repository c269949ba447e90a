"""Containers on networks across hosts, and clients that use sockets inside the containers' namespaces."""

import json
import socket
from collections import Counter
from contextlib import contextmanager
from subprocess import check_output

from helpers import running, write_stack
from hosts import entered
from images import write_layout

from tools.rig.cluster import wait_for

# The page is the task's id. A health check can look for /tmp/well.
SERVE = "echo $$PADDOCK_TASK >/tmp/index.html; touch /tmp/well; exec httpd -f -h /tmp"


def service(node=None, networks=("default",), keys=None, **deploy):
    """A web server. `node` is a rule on the host name, such as ==a1, and `keys` are those outside `deploy`."""
    placement = {"constraints": [f"node.hostname{node}"] if node else []}
    return {"command": ["sh", "-c", SERVE], "networks": list(networks), **(keys or {}),
            "deploy": {"placement": placement, "update_config": {"order": "start-first", "monitor": "1ms"}, **deploy}}


def deploying(cluster, networks=None, **services):
    """The arguments that deploy the stack s."""
    folder = cluster.root / "image"
    image = f"oci:{folder}:latest" if folder.exists() else write_layout(folder, StopSignal="SIGKILL")
    stack = {"services": {name: {"image": image, **keys} for name, keys in services.items()},
             "networks": networks or {}}
    return "stack", "deploy", "-c", write_stack(cluster, json.dumps(stack)), "s"


def deploy(cluster, networks=None, **services):
    """Returns the running tasks of each service, in the order of their nodes."""
    cluster.ctl(*deploying(cluster, networks, **services))
    return [sorted(running(cluster, f"s_{name}"), key=lambda task: task["node"]) for name in services]


def virtual_ips(cluster, name):
    [view] = cluster.json("service", "inspect", f"s_{name}")
    return [each["address"].split("/")[0] for each in view["virtual_ips"]]


@contextmanager
def inside(task):
    with open(f"/proc/{task['pid']}/ns/net") as namespace, entered(namespace):
        yield


class Container:
    """A task's namespace, for the helpers that take a host's."""

    def __init__(self, task):
        self.entered = lambda: inside(task)


@contextmanager
def in_router(agent):
    with open(agent.directory / "net/router.ns") as namespace, entered(namespace):
        yield


def ip(*arguments):
    return json.loads(check_output(["ip", "-json", *arguments]))


def address_of(task):
    with inside(task):
        return ip("-4", "address", "show", "eth0")[0]["addr_info"][0]["local"]


def socket_in(task, kind=socket.SOCK_STREAM, port=0):
    """With a port, it is ready to be a server."""
    with inside(task):
        made = socket.socket(type=kind)
    made.settimeout(10)
    if port:
        made.bind(("", port))
        if kind == socket.SOCK_STREAM:
            made.listen()
    return made


def page(address, port=80, timeout_s=10):
    """The id of the task that answers, or the class of the error."""
    try:
        with socket.create_connection((address, port), timeout_s) as client:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return "".join(client.makefile().read().splitlines()[-1:])
    except OSError as error:
        return type(error)


def pages(address, count, port=80, timeout_s=10):
    return Counter(page(address, port, timeout_s) for _ in range(count))


def wait_for_rotation(address, replicas, port=80):
    """Waits until a run of requests is answered by these tasks, all equally often, and by nothing else."""
    wanted = {task["id"]: 3 for task in replicas}
    wait_for(lambda: pages(address, 3 * len(wanted), port, 0.5) == wanted, f"{address} to lead to {list(wanted)}")
