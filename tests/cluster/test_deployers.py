"""Two teams' deployers on one cluster, through ctl, the protocol itself and Docker's API."""

import base64
import json
import time

import pytest
import wire
from docker_clients import NO_ENGINE, Context, add_manager_with_port, assert_refused, needs_docker_cli
from helpers import assert_sentence, output, running
from images import needs_containers
from pulling import push, root_of

from tools.rig.checked import checked_cluster
from tools.rig.cluster import wait_for
from tools.rig.docker_api import Api
from tools.rig.layered import FakeRegistry

pytestmark = needs_containers
SOCKET = "/var/run/docker.sock"
EXEC_READ = 1
QUICK = {"update_config": {"monitor": "1ms"}, "rollback_config": {"monitor": "1ms"}}


class Deployer:
    def __init__(self, cluster, team):
        self.cluster, self.file = cluster, cluster.root / f"{team}.context"
        cluster.ctl("team", "create", team)
        self.api = Context(cluster, f"{team}-ci", "deployer", "--team", team, "--output", self.file)

    def try_ctl(self, *arguments):
        return self.cluster.run("ctl", "--context", self.file, "--timeout", "60s", *arguments)

    def ctl(self, *arguments):
        result = self.try_ctl(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def names(self, *arguments, key="name"):
        return {row[key] for row in json.loads(self.ctl("--format", "json", *arguments))}

    def connect(self):
        credentials = wire.credentials_in(self.file, self.file.with_suffix(".pem"))
        return wire.Connection.over_tls(self.cluster.managers[0], credentials).greeted()


def stack_file(cluster, name, **keys):
    """A stack with one of everything. Its environment, log and config hold words that only its team may read."""
    (cluster.root / "key").write_text("sesame")
    web = {"image": cluster.image, "command": ["sh", "-c", f"echo {name}-log | tr l L; exec sleep 600"],
           "environment": {"WORD": f"{name}-environment"}, "stop_signal": "SIGKILL", "deploy": QUICK,
           "secrets": ["key"], "configs": ["page"], "volumes": ["data:/data", f"{NO_ENGINE}:{SOCKET}"], **keys}
    path = cluster.root / f"{name}.json"
    path.write_text(json.dumps({"services": {"web": web}, "volumes": {"data": {}}, "secrets": {"key": {"file": "key"}},
                                "configs": {"page": {"content": f"{name}-config"}}}))
    return path


@pytest.fixture(scope="module")
def cluster(own_network):
    """The team red has the stack `shop`, and the team blue has `bank`."""
    with FakeRegistry() as registry, checked_cluster() as made:
        add_manager_with_port(made)
        made.add_agent()
        made.image = push(registry, "web", "one")
        made.red, made.blue = Deployer(made, "red"), Deployer(made, "blue")
        for deployer, name in ((made.red, "shop"), (made.blue, "bank")):
            deployer.ctl("stack", "deploy", "-c", stack_file(made, name), name)
            output(made, f"{name}_web")
        yield made


def test_a_deployer_works_in_its_own_stack(cluster):
    red = cluster.red
    assert cluster.json("service", "inspect", "shop_web")[0]["team"] == "red"
    assert "shop-Log" in red.ctl("service", "logs", "shop_web")
    assert red.ctl("task", "exec", "shop_web.1", "cat", "/run/secrets/key") == "sesame"
    red.ctl("task", "cp", cluster.root / "key", "shop_web.1:/data/copy")
    assert red.ctl("service", "run", "shop_web", "--", "cat", "/data/copy") == "sesame"
    red.ctl("service", "update", "--env-add", "MORE=1", "shop_web")
    red.ctl("service", "rollback", "shop_web")
    red.ctl("task", "restart", "shop_web.1")
    red.ctl("service", "scale", "shop_web=2")
    assert len(running(cluster, "shop_web")) == 2
    red.ctl("service", "scale", "shop_web=1")
    for verb in ("history", "explain", "rebalance"):
        red.ctl("service", verb, "shop_web")
    red.ctl("stack", "deploy", "--dry-run", "--resolve-image", "always", "-c", stack_file(cluster, "shop"), "shop")
    for noun, arguments in (("secret", [cluster.root / "key"]), ("network", []), ("volume", ["--node", "a1"])):
        red.ctl(noun, "create", "shop_extra", *arguments)
        assert "shop_extra" in red.names(noun, "ls") - cluster.blue.names(noun, "ls")
        assert red.try_ctl(noun, "create", "shop_extra", *arguments).returncode == 1
        assert_sentence(red.try_ctl(noun, "create", "bank_extra", *arguments), 1, "does not belong to team red")
        red.ctl(noun, "rm", "shop_extra")


def test_it_lists_only_its_own(cluster):
    red = cluster.red
    own = {"stack": {"shop"}, "service": {"shop_web"}, "secret": {"shop_key"}, "config": {"shop_page"},
           "network": {"shop_default"}, "volume": {"shop_data"}, "team": {"red"}}
    assert {noun: red.names(noun, "ls") for noun in own} == own
    assert red.names("task", "ls", key="service") == red.names("task", "stats", key="service") == {"shop_web"}
    events = red.ctl("cluster", "events")
    assert "shop_web" in events and "bank" not in events and "blue" not in events


@pytest.mark.parametrize("command", [
    "service inspect bank_web", "service logs bank_web", "service history bank_web", "service explain bank_web",
    "service ps bank_web", "service scale bank_web=0", "service update --force bank_web", "service rm bank_web",
    "service rollback bank_web", "service rebalance bank_web", "service run bank_web -- true", "stack ps bank",
    "stack rm bank", "task inspect bank_web.1", "task logs bank_web.1", "task exec bank_web.1 true",
    "task restart bank_web.1", "task verify bank_web.1", "config inspect bank_page", "secret rm bank_key",
    "network inspect bank_default", "volume rm bank_data"])
def test_another_team_s_objects_are_refused(cluster, command):
    result = cluster.red.try_ctl(*command.split())
    assert result.returncode != 0 and "does not belong to team red" in result.stderr and result.stdout == ""


def test_requests_that_name_a_task_by_its_id_are_checked_too(cluster):
    task = int(running(cluster, "bank_web")[0]["id"], 16)
    requests = {"task-log": {1: task}, "task-verify": {1: task}, "task-exec": {1: task, 2: 7, 4: ["true"]},
                "log-page": {5: {1: [{1: task}], 2: True}}}
    for name, body in requests.items():
        assert cluster.red.connect().call(wire.METHODS[name], body)[0].get(wire.STATUS) == wire.DENIED, name
        assert wire.STATUS not in cluster.blue.connect().call(wire.METHODS[name], body)[0], name


def test_an_exec_s_session_is_reached_only_through_its_own_task(cluster):
    def ask(deployer, service, body):
        task = int(running(cluster, service)[0]["id"], 16)
        return deployer.connect().call(wire.METHODS["task-exec"], {1: task, 2: 8, **body})

    assert wire.STATUS not in ask(cluster.blue, "bank_web", {4: ["printenv", "WORD"]})[0]
    # The session is kept for 10 s. If that has passed, the read fails too.
    answer = ask(cluster.red, "shop_web", {3: EXEC_READ})
    assert wire.STATUS in answer[0] and "bank-environment" not in str(answer)


def test_a_command_s_id_is_the_deployer_s_own(cluster):
    def scale(deployer, service):
        return deployer.connect().call(wire.METHODS["services-scale"], {1: [{1: service, 2: 1}]}, once=99)[1]

    first = scale(cluster.blue, "bank_web")
    assert "bank_web" in str(first) and scale(cluster.blue, "absent") == first
    assert "bank_web" not in str(scale(cluster.red, "shop_web"))


def test_a_grant_opens_one_thing_and_its_revocation_closes_the_task(cluster):
    red, shown = cluster.red, cluster.root / "shown"
    shown.write_text("of the host")
    deploy = ["stack", "deploy", "-c", stack_file(cluster, "lab", volumes=[f"{shown}:/shown:ro"]), "lab"]
    for flags in ([], ["--dry-run"]):
        result = red.try_ctl(*deploy, *flags)
        assert result.returncode == 1 and "`ctl team update red --grant binds`" in result.stderr
    assert_sentence(red.try_ctl("team", "update", "red", "--grant", "binds"), 1, "may not call")
    assert_sentence(cluster.try_ctl("team", "update", "red", "--grant", "bind"), 2, "--grant", "binds")
    cluster.ctl("team", "update", "red", "--grant", "binds", "--priority-limit", "5")
    [team] = json.loads(red.ctl("--format", "json", "team", "inspect", "red"))
    assert (team["grants"], team["priority_limit"]) == (["binds"], 5)
    red.ctl(*deploy)
    assert red.ctl("task", "exec", "lab_web.1", "cat", "/shown") == "of the host"
    cluster.ctl("team", "update", "red", "--revoke", "binds")
    for command in (["task", "exec", "lab_web.1", "true"], ["task", "cp", "lab_web.1:/shown", cluster.root / "out"],
                    ["service", "run", "lab_web", "--", "true"], ["service", "update", "--env-add", "A=b", "lab_web"]):
        assert "--grant binds" in red.try_ctl(*command).stderr, command
    red.ctl("stack", "rm", "lab")


def test_what_only_an_admin_may_do(cluster):
    red = cluster.red
    assert_sentence(red.try_ctl("service", "create", "--name", "lone", cluster.image), 1, "only in its team's stacks")
    assert_sentence(red.try_ctl("service", "explain", "--save", cluster.root / "scenario", "shop_web"), 1, "scenario")
    result = red.try_ctl("stack", "deploy", "--team", "none", "-c", stack_file(cluster, "shop"), "shop")
    assert "only for team red" in result.stderr
    create = ["context", "create", "bad", "--output", cluster.root / "bad"]
    assert_sentence(cluster.try_ctl(*create, "--role", "deployer"), 2, "--team")
    assert_sentence(cluster.try_ctl(*create, "--role", "admin", "--team", "red"), 2, "--role deployer")
    assert_sentence(cluster.try_ctl(*create, "--role", "deployer", "--team", "green"), 1, "no team")


def test_refusals_are_audited(cluster):
    """One is refused by `apply`, one by the manager that answers, and one by Docker's API."""
    cluster.blue.try_ctl("service", "rm", "shop_web")
    cluster.blue.try_ctl("service", "history", "shop_web")
    cluster.blue.api.ask("GET", "/configs/shop_page")

    def denied():
        return {each["action"] for each in cluster.json("cluster", "audit")
                if (each["actor"], each["role"], each["outcome"]) == ("blue-ci", "deployer", "denied")}

    wait_for(lambda: denied() >= {"services-remove", "service-history", "GET /configs/*"}, "three records")


def test_an_admin_is_warned_of_what_a_team_can_reach(cluster):
    result = cluster.try_ctl("stack", "deploy", "--detach", "-c", stack_file(cluster, "bank"), "bank")
    assert "the stack bank belongs to team blue" in result.stderr
    result = cluster.try_ctl("service", "create", "--name", "backup", "--replicas", 0, "--mount",
                             "src=bank_data,dst=/data", cluster.image)
    cluster.ctl("service", "rm", "backup")
    assert "which the deployers of team blue can read" in result.stderr


def read_everything(cluster, api, stack):
    """All that Docker's API gives, in its listings and when asked for that stack's objects by name."""
    task = running(cluster, f"{stack}_web")[0]["id"]
    paths = ["/services", "/tasks", "/secrets", "/configs", "/networks", "/volumes", f"/services/{stack}_web",
             f"/services/{stack}_web/logs", f"/tasks/{task}", f"/tasks/{task[:8]}", f"/tasks/{task}/logs",
             f"/secrets/{stack}_key", f"/configs/{stack}_page", f"/networks/{stack}_default", f"/volumes/{stack}_data"]
    answers = [api.ask("GET", path, stdout=1) for path in paths]
    answers.append(api.ask("GET", "/events", since=1, until=time.time()))
    return "".join(answer.body.decode(errors="replace") for answer in answers if answer.status == 200)


def test_docker_s_api_shows_a_deployer_only_its_team(cluster):
    output(cluster, "shop_web")
    own = read_everything(cluster, cluster.red.api, "shop")
    assert all(word in own for word in ("shop-environment", "shop-Log", base64.b64encode(b"shop-config").decode()))
    assert "bank" not in own + read_everything(cluster, cluster.red.api, "bank")


def test_a_task_s_socket_discovers_only_its_team(cluster):
    api = Api(root_of(running(cluster, "shop_web")[0]) / SOCKET[1:])
    seen = read_everything(cluster, api, "bank")
    assert "shop_web" in seen and "bank" not in seen and "shop-environment" not in seen
    cluster.ctl("team", "update", "red", "--grant", "docker-discovery")
    seen = read_everything(cluster, api, "bank")
    cluster.ctl("team", "update", "red", "--revoke", "docker-discovery")
    assert "bank_web" in seen and "bank-environment" not in seen


def test_docker_s_api_changes_only_what_is_the_team_s(cluster):
    api = cluster.red.api
    for path in ("/services/bank_web", "/secrets/bank_key", "/configs/bank_page", "/networks/bank_default",
                 "/volumes/bank_data"):
        assert_refused(api.ask("DELETE", path), 403, "does not belong to team red")
    service = api.get("/services/shop_web")
    spec, version = service["Spec"], service["Version"]["Index"]
    assert_refused(api.ask("POST", "/services/bank_web/update", spec, version=version), 403)
    for label, words in (({"x-paddock.docker_api": "admin"}, "docker-admin"), ({"x-paddock.team": "blue"}, "only for")):
        changed = {**spec, "Labels": spec["Labels"] | label}
        assert_refused(api.ask("POST", "/services/shop_web/update", changed, version=version), 403, words)
    for stack in ({}, {"com.docker.stack.namespace": "bank"}):
        assert_refused(api.ask("POST", "/services/create", {**spec, "Name": "bank_new", "Labels": stack}), 403)


@needs_docker_cli
def test_the_docker_cli_deploys_and_removes_a_stack(cluster):
    api, path = cluster.red.api, cluster.root / "cli.yml"
    path.write_text(json.dumps({
        "version": "3.8", "secrets": {"key": {"file": "key"}}, "volumes": {"data": {}},
        "services": {"web": {"image": cluster.image, "command": ["sh", "-c", "echo begun; exec sleep 600"],
                             "stop_signal": "SIGKILL", "secrets": ["key"], "volumes": ["data:/data"],
                             "deploy": QUICK}}}))
    for _ in range(2):
        api.cli("stack", "deploy", "--detach=true", "-c", path, "cli")
    assert cluster.json("service", "inspect", "cli_web")[0]["team"] == "red"
    assert set(api.cli("stack", "ls", "--format", "{{.Name}}").split()) == {"shop", "cli"}
    api.cli("service", "ps", "cli_web")
    api.cli("service", "scale", "--detach", "cli_web=2")
    wait_for(lambda: api.cli("service", "logs", "--raw", "cli_web").split() == ["begun"] * 2, "both tasks' logs")
    api.cli("stack", "rm", "cli")
    assert cluster.red.names("stack", "ls") == {"shop"}
