"""Every route of Docker's API against every role and each level of docker_api. A new route fails until it has a row."""

import base64
import re
import time

import pytest
from docker_clients import NO_ENGINE, Context, add_manager_with_port
from helpers import REPOSITORY, create, output, running
from images import needs_containers, write_layout
from pulling import QUICKLY, root_of

from tools.rig.checked import checked_cluster
from tools.rig.docker_api import Api

LEVELS = DISCOVERY, READ_ONLY, DEPLOYER, ADMIN = "discovery", "read-only", "deployer", "admin"
ROUTES = {
    "GET /_ping": DISCOVERY,
    "HEAD /_ping": DISCOVERY,
    "GET /version": DISCOVERY,
    "GET /info": DISCOVERY,
    "GET /events": DISCOVERY,
    "GET /containers/json": DISCOVERY,
    "GET /containers/*/json": DISCOVERY,
    "GET /images/json": DISCOVERY,
    "GET /images/*/json": DISCOVERY,
    "GET /distribution/*/json": DEPLOYER,
    "GET /swarm": DISCOVERY,
    "POST /swarm/update": ADMIN,
    "POST /swarm/init": ADMIN,
    "POST /swarm/join": ADMIN,
    "GET /nodes": DISCOVERY,
    "GET /nodes/*": DISCOVERY,
    "POST /nodes/*/update": ADMIN,
    "DELETE /nodes/*": ADMIN,
    "GET /services": DISCOVERY,
    "GET /services/*": DISCOVERY,
    "GET /services/*/logs": READ_ONLY,
    "POST /services/create": DEPLOYER,
    "POST /services/*/update": DEPLOYER,
    "DELETE /services/*": DEPLOYER,
    "GET /tasks": DISCOVERY,
    "GET /tasks/*": DISCOVERY,
    "GET /tasks/*/logs": READ_ONLY,
    "GET /secrets": READ_ONLY,
    "GET /secrets/*": READ_ONLY,
    "POST /secrets/create": DEPLOYER,
    "POST /secrets/*/update": DEPLOYER,
    "DELETE /secrets/*": DEPLOYER,
    "GET /configs": READ_ONLY,
    "GET /configs/*": READ_ONLY,
    "POST /configs/create": DEPLOYER,
    "POST /configs/*/update": DEPLOYER,
    "DELETE /configs/*": DEPLOYER,
    "GET /networks": DISCOVERY,
    "GET /networks/*": DISCOVERY,
    "POST /networks/create": DEPLOYER,
    "DELETE /networks/*": DEPLOYER,
    "GET /volumes": READ_ONLY,
    "GET /volumes/*": READ_ONLY,
    "POST /volumes/create": DEPLOYER,
    "DELETE /volumes/*": DEPLOYER,
}
CALLERS = [("owner", ADMIN), ("context", ADMIN), ("context", READ_ONLY), ("context", DEPLOYER),
           *(pytest.param(("task", level), marks=needs_containers) for level in LEVELS if level != DEPLOYER)]
# No registry is asked about a name that no image can have.
ABSENT = "Absent%20Name"
SOCKET = "/var/run/docker.sock"


def test_the_table_has_every_route_and_so_has_the_manual():
    source = (REPOSITORY / "manager/docker/routes.c").read_text()
    rows = re.findall(r'\{\s*"(\w+)",\s*"(/[^"]*)"', source)
    assert len(rows) == len(re.findall(r"\bDOCKER_(?:DISCOVERY|READ_ONLY|DEPLOYER|ADMIN)\b", source))
    assert sorted(map(" ".join, rows)) == sorted(ROUTES)
    page = (REPOSITORY / "docs/docker-api.md").read_text().split("\n## Routes\n")[1].split("\n## ")[0]
    documented = {route.replace("NAME", "*"): level for line in page.splitlines() if line.startswith("|")
                  for level, cell in zip(LEVELS, line.split("|")[2:]) for route in re.findall("`([^`]+)`", cell)}
    assert documented == ROUTES


@pytest.fixture(scope="module")
def cluster(own_network):
    """It has one object of each kind, named `known`, and things in them that not everyone may see."""
    with checked_cluster() as made:
        api = Api.of(add_manager_with_port(made))
        made.add_agent()
        made.ctl("team", "create", "red")
        for kind in ("secret", "config"):
            api.post(f"/{kind}s/create", {"Name": "known", "Data": base64.b64encode(f"in-{kind}".encode()).decode()})
        api.post("/networks/create", {"Name": "known"})
        api.post("/volumes/create", {"Name": "known"})
        create(made, "known", "--env", "WORD=in-old-environment", "--secret", "known", "--config", "known",
               "--health-cmd", "true in-health-test", "--health-interval", "100ms", *QUICKLY,
               script="echo in-log | tr l L; exec sleep 600 # in-command")
        made.ctl("service", "update", "--env-add", "WORD=in-environment", "known")
        output(made, "known")
        yield made


@pytest.fixture(scope="module", params=CALLERS, ids="-".join)
def caller(request, cluster):
    kind, level = request.param
    if kind == "owner":
        return Api.of(cluster.managers[0]), kind, level
    if kind == "context":
        return Context(cluster, f"context-{level}", level, *["--team", "red"] * (level == DEPLOYER)), kind, level
    image = write_layout(cluster.root / level, Cmd=["sleep", "600"], StopSignal="SIGKILL")
    cluster.ctl("service", "create", "--name", level, *QUICKLY, "--mount", f"type=bind,src={NO_ENGINE},dst={SOCKET}",
                *([] if level == DISCOVERY else ["--docker-api", level]), image)
    return Api(root_of(running(cluster, level)[0]) / SOCKET[1:]), kind, level


def test_every_route(caller):
    """Rights are checked first, so a body that is no JSON and a name that nothing has get an answer and do nothing."""
    api, kind, level = caller
    for route, needed in ROUTES.items():
        method, path = route.replace("*", ABSENT).split()
        answer = api.ask(method, path, b"{" if method == "POST" else None, stdout=1, until=1)
        assert b"only the Swarm part" not in answer.body, route
        if LEVELS.index(level) >= LEVELS.index(needed):
            assert answer.status in ((400,) if method == "POST" else (400, 404) if "*" in route else (200,)), route
        else:
            assert answer.status == 403, route
            setting = ADMIN if needed == DEPLOYER else needed
            assert (f"x-paddock.docker_api: {setting}" if kind == "task" else level) in answer.json["message"]


def test_what_each_can_read(caller, cluster):
    api, _, level = caller
    names = {"nodes": "a1", "tasks": running(cluster, "known")[0]["id"], "distribution": ABSENT}
    paths = [route.split()[1] for route in ROUTES if route.startswith("GET")]
    read = "".join(api.ask("GET", path.replace("*", names.get(path.split("/")[1], "known")), stdout=1, since=1,
                           **({"until": time.time()} if path == "/events" else {})).body.decode(errors="replace")
                   for path in paths)
    hidden = {"in-environment": READ_ONLY, "in-old-environment": READ_ONLY, "in-command": READ_ONLY,
              "in-health-test": READ_ONLY, "in-Log": READ_ONLY, base64.b64encode(b"in-config").decode(): READ_ONLY,
              cluster.token("worker"): ADMIN, cluster.token("manager"): ADMIN}
    assert {text for text in hidden if text in read} == {
        text for text, needed in hidden.items() if level != DEPLOYER and LEVELS.index(level) >= LEVELS.index(needed)}
    # Nothing here is the deployer's, so a new route that lists objects must leave them out for it.
    assert ("known" in re.sub(r'{"message".*', "", read)) == (level != DEPLOYER)
    assert "in-secret" not in read and base64.b64encode(b"in-secret").decode() not in read
