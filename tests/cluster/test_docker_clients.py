"""What the docker CLI, docker-py, Traefik and Prometheus do with Swarm, they do with us. They share one cluster."""

import json
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest
from docker_clients import needs_ansible, needs_docker_cli, needs_docker_py, needs_prometheus, needs_traefik
from images import Registry, needs_containers

from tools.rig.checked import checked_cluster
from tools.rig.cluster import PATIENCE_S, wait_for
from tools.rig.docker_api import Api, client_program

pytestmark = [needs_containers, needs_docker_cli]
STACK_LABEL = "com.docker.stack.namespace"
PORT = 8080
# The CLI watches a service for its monitor period before it returns.
QUICKLY = {"update_config": {"monitor": "1ms"}}
ROUTING = {"traefik.enable": "true", "traefik.http.routers.shop.rule": "Host(`shop.test`)",
           "traefik.http.services.shop.loadbalancer.server.port": "80"}


class Site(Api):
    """A cluster with the stack `shop`, whose `web` has two tasks and whose `probe` has one on each node."""

    def __init__(self, cluster, image):
        super().__init__(Api.of(cluster.managers[0]).path)
        self.cluster, self.image = cluster, image
        (cluster.root / "key").write_text("the key\n")
        (cluster.root / "motd").write_text("the motd\n")
        web = self.idle(replicas=2, labels={**ROUTING, "owner": "sales"}) | {
            "command": ["sh", "-c", "cat /run/secrets/key; cat /motd >&2; exec sleep 600"], "ports": [f"{PORT}:80"],
            "environment": {"COLOUR": "red"}, "labels": {"side": "inside"}, "networks": ["lan"],
            "secrets": ["key"], "configs": ["motd"]}
        self.shop = {"services": {"web": web, "probe": self.idle(mode="global") | {"networks": ["lan"]}},
                     "networks": {"lan": {}}, "secrets": {"key": {"file": str(cluster.root / "key")}},
                     "configs": {"motd": {"file": str(cluster.root / "motd")}}}

    def idle(self, **deploy):
        return {"image": self.image, "deploy": QUICKLY | deploy}

    def deploy(self, name, content, *flags):
        self.cli("stack", "deploy", "--detach=false", *flags, "-c", "-", name, stdin=json.dumps(content))

    def deploy_with_ctl(self, name, content):
        (self.cluster.root / "stack.yml").write_text(json.dumps(content))
        self.cluster.ctl("stack", "deploy", "-c", self.cluster.root / "stack.yml", name)

    def create(self, name, *flags, command=()):
        monitors = [] if "-job" in "".join(flags) else ["--update-monitor=1ms", "--rollback-monitor=1ms"]
        self.cli("service", "create", "--name", name, *monitors, *flags, self.image, *command)

    def lines(self, template, *arguments):
        return sorted(self.cli(*arguments, "--format", template).splitlines())

    def complaint(self, *arguments, stdin=""):
        result = self.try_cli(*arguments, stdin=stdin)
        assert result.returncode == 1, result.stdout
        return result.stderr

    def live(self, service):
        tasks = self.get("/tasks", filters={"service": [service], "desired-state": ["running"]})
        return {task["ID"]: task for task in tasks if task["Status"]["State"] == "running"}

    def addresses(self, port):
        return {f"{task['NetworksAttachments'][0]['Addresses'][0].split('/')[0]}:{port}"
                for task in self.live("shop_web").values()}

    @contextmanager
    def background(self, program, *arguments):
        """Yields a function that returns what the program has printed so far."""
        path = self.cluster.root / f"{program}.out"
        with path.open("w") as out, subprocess.Popen([client_program(program), *arguments], stdout=out, stderr=out,
                                                     stdin=subprocess.DEVNULL, env=self.environment()) as process:
            try:
                yield path.read_text
            finally:
                process.kill()


@pytest.fixture(scope="module")
def site(own_network):
    with checked_cluster() as cluster, Registry() as registry:
        made = Site(cluster.grow(managers=1, agents=1), registry.push_busybox())
        made.deploy("shop", made.shop)
        yield made


@pytest.fixture
def sdk(site):
    import docker
    client = docker.DockerClient(f"unix://{site.path}", version="auto", timeout=PATIENCE_S)
    yield client
    client.close()


def fetch(port, path):
    """The JSON of a client's own API on loopback, or None while it has none."""
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_S) as answer:
            return json.load(answer)
    except OSError:
        return None


def test_cli_sees_a_swarm_manager(site):
    assert site.cli("version", "--format", "{{.Server.APIVersion}}") == "1.44"
    assert {"Swarm: active", "Is Manager: true"} <= {line.strip() for line in site.cli("info").splitlines()}


def test_cli_shows_join_tokens(site):
    for role in ("worker", "manager"):
        assert site.cli("swarm", "join-token", "--quiet", role) == site.cluster.token(role)
    assert site.cluster.token("worker") in site.cli("swarm", "join-token", "worker")


def test_cli_lists_and_labels_nodes(site):
    assert site.lines("{{.Hostname}} {{.Status}} {{.Availability}} {{.ManagerStatus}}.", "node", "ls") == [
        "a1 Ready Active .", "m1 Ready Drain Leader."]
    assert "m1" in site.cli("node", "inspect", "--pretty", "self")
    site.cli("node", "update", "--label-add=rack=4", "a1")
    assert site.lines("{{.Hostname}}", "node", "ls", "--filter=node.label=rack=4") == ["a1"]
    assert {"shop_web.1", "shop_web.2"} <= set(site.lines("{{.Name}}", "node", "ps", "a1"))
    assert site.lines("{{.Name}}", "node", "ps") == []
    site.cli("node", "update", "--label-rm=rack", "a1")


def test_cli_manages_secrets(site):
    made = site.cli("secret", "create", "--label=a=b", "pin", "-", stdin="1234")
    assert json.loads(site.cli("secret", "inspect", made))[0]["Spec"] == {"Name": "pin", "Labels": {"a": "b"}}
    assert site.lines("{{.Name}}", "secret", "ls") == ["pin", "shop_key"]
    assert "already exists" in site.complaint("secret", "create", "pin", "-", stdin="5678")
    site.cli("secret", "rm", "pin")
    site.complaint("secret", "inspect", "pin")


def test_cli_manages_configs(site):
    site.cli("config", "create", "banner", "-", stdin="welcome")
    assert "welcome" in site.cli("config", "inspect", "--pretty", "banner")
    assert site.lines("{{.Name}}", "config", "ls", "--filter=name=ban") == ["banner"]
    site.cli("config", "rm", "banner")


def test_cli_manages_networks_and_lists_volumes(site):
    site.cli("network", "create", "--driver=overlay", "--internal", "--label=mine", "vault")
    assert site.lines("{{.Name}} {{.Driver}} {{.Scope}} {{.Internal}}", "network", "ls", "--filter=label=mine") == [
        "vault overlay swarm true"]
    assert site.cli("network", "inspect", "--format={{len .IPAM.Config}}", "vault") == "1"
    site.cli("network", "rm", "vault")
    assert site.lines("{{.Name}}", "volume", "ls", "--filter=name=shop") == []


def test_cli_lists_a_stack_that_it_deployed(site):
    assert len(site.live("shop_web")) == 2
    assert "shop 2" in site.lines("{{.Name}} {{.Services}}", "stack", "ls")
    assert site.lines("{{.Name}} {{.Mode}} {{.Replicas}} {{.Ports}}.", "stack", "services", "shop") == [
        "shop_probe global 1/1 .", f"shop_web replicated 2/2 *:{PORT}->80/tcp."]
    [node] = site.cluster.json("node", "ls")
    assert site.lines("{{.Name}} {{.Node}}", "stack", "ps", "shop", "--filter=desired-state=running") == [
        f"shop_probe.{node['id']} a1", "shop_web.1 a1", "shop_web.2 a1"]


def test_deploying_the_same_stack_again_keeps_its_tasks(site):
    before = site.live("shop_web").keys()
    site.deploy("shop", site.shop)
    assert site.live("shop_web").keys() == before
    assert len(site.cluster.json("service", "history", "shop_web")) == 1


def test_services_that_the_cli_creates_one_by_one_become_a_gang(site):
    def member(replicas):
        return site.idle(replicas=replicas, labels={"x-paddock.gang": "{name: train}"}) | {
            "command": ["sh", "-c", "echo $$PADDOCK_GANG_RANK of $$PADDOCK_GANG_SIZE; exec sleep 600"],
            "stop_grace_period": "10ms"}

    def said():
        return set(site.cluster.ctl("stack", "logs", "--raw", "job").splitlines())

    site.deploy("job", {"services": {"a": member(1), "b": member(2)}})
    wait_for(lambda: said() >= {f"{rank} of 3" for rank in range(3)})
    creating = "service", "create", "--detach", "--name=late", "--replicas=0"
    assert "one service at a time" in site.try_cli(*creating, "--label=x-paddock.gang.name=g", site.image).stderr
    assert "min of 2" in site.complaint("service", "create", "--detach", "--label=x-paddock.gang.min=2", site.image)
    site.cli("service", "rm", "late")
    site.cli("stack", "rm", "--detach=false", "job")


def test_cli_prunes_and_removes_a_stack(site):
    site.deploy("brief", {"services": {"kept": site.idle(), "dropped": site.idle(replicas=0)}})
    site.deploy("brief", {"services": {"kept": site.idle()}}, "--prune")
    assert site.lines("{{.Name}}", "stack", "services", "brief") == ["brief_kept"]
    site.cli("stack", "rm", "--detach=false", "brief")
    for kind in ("service", "network"):
        assert site.lines("{{.Name}}", kind, "ls", f"--filter=label={STACK_LABEL}=brief") == []


@pytest.mark.parametrize("first", ["ctl", "docker"])
def test_a_stack_of_either_tool_is_changed_and_removed_by_the_other(site, first):
    app = site.idle(labels={"x-paddock.priority": "3"}) | {"configs": ["motd"], "cap_add": ["NET_ADMIN"]}
    stack = {"services": {"app": app}, "configs": site.shop["configs"]}
    deploys = [site.deploy_with_ctl, site.deploy][::1 if first == "ctl" else -1]
    deploys[0](first, stack)
    before = site.live(f"{first}_app").keys()
    app["environment"] = {"NEW": "yes"}
    deploys[1](first, stack)
    [view] = site.cluster.json("service", "inspect", f"{first}_app")
    assert (view["stack"], view["spec"]["environment"], view["spec"]["priority"]) == (first, {"NEW": "yes"}, 3)
    wait_for(lambda: site.live(f"{first}_app").keys() - before, "a new task")
    (site.cli if first == "ctl" else site.cluster.ctl)("stack", "rm", first)
    for kind in ("service", "network", "config"):
        assert [each for each in site.cluster.json(kind, "ls") if each["stack"] == first] == []


def test_the_cli_takes_over_a_stack_of_ctl_without_a_restart(site):
    app = site.idle() | {"environment": {"B": "2", "A": "1"}, "configs": ["motd"], "cap_add": ["NET_ADMIN"],
                         "networks": {"default": {"aliases": ["www"]}}, "healthcheck": {"disable": True}}
    stack = {"services": {"app": app | {"shm_size": "1m", "x-paddock": {"numa": "none"}}},
             "configs": site.shop["configs"]}
    site.deploy_with_ctl("taken", stack)
    before = site.live("taken_app").keys()
    site.deploy("taken", stack | {"services": {"app": app}})
    [view] = site.cluster.json("service", "inspect", "taken_app")
    assert (site.live("taken_app").keys(), view["spec"]["numa"]) == (before, "none")
    site.cli("stack", "rm", "taken")


def test_cli_inspects_services_and_tasks(site):
    [service] = json.loads(site.cli("service", "inspect", "shop_web"))
    container = service["Spec"]["TaskTemplate"]["ContainerSpec"]
    assert (container["Env"], container["Labels"]["side"]) == (["COLOUR=red"], "inside")
    assert service["Spec"]["Labels"]["owner"] == "sales" and "side" not in service["Spec"]["Labels"]
    assert f"PublishedPort = {PORT}" in site.cli("service", "inspect", "--pretty", service["ID"][:12])
    task = site.cli("service", "ps", "--quiet", "shop_web").split()[0]
    assert site.cli("inspect", "--format={{.ServiceID}}", task) == service["ID"]


def test_cli_reads_logs(site):
    def both_streams():
        result = site.try_cli("service", "logs", "--timestamps", "shop_web")
        return result.stdout.count("| the key\n") == result.stderr.count("| the motd\n") == 2

    wait_for(both_streams, "each task's two lines")
    task = next(iter(site.live("shop_web").values()))
    assert site.cli("service", "logs", task["ID"]).startswith(f"shop_web.{task['Slot']}.{task['ID'][:12]}@a1")
    assert site.cli("service", "logs", "--raw", task["ID"]) == "the key"


def test_cli_follows_logs(site):
    site.create("clock", command=["sh", "-c", "while sleep 0.1; do echo tock; done"])
    with site.background("docker", "service", "logs", "--follow", "--tail=0", "clock") as printed:
        wait_for(lambda: printed().count("| tock") > 2, "new lines")
    site.cli("service", "rm", "clock")


def test_cli_scales_and_labels_without_a_restart(site):
    site.create("elastic")
    first = site.live("elastic").keys()
    site.cli("service", "update", "--label-add=a=b", "elastic")
    assert site.live("elastic").keys() == first
    site.cli("service", "update", "--label-add=c=d", "--replicas=2", "elastic")
    assert len(site.live("elastic")) == 2
    site.cli("service", "scale", "elastic=3")
    assert site.lines("{{.Replicas}}", "service", "ls", "--filter=name=elastic") == ["3/3"]
    assert first < site.live("elastic").keys()
    site.cli("service", "scale", "elastic=0")
    assert site.live("elastic") == {}


def test_cli_updates_and_rolls_back(site):
    def environments():
        return [task["Spec"]["ContainerSpec"]["Env"] for task in site.live("moving").values()]

    site.create("moving", "--env=STEP=1")
    site.cli("service", "update", "--env-add=STEP=2", "moving")
    assert environments() == [["STEP=2"]]
    wait_for(lambda: site.get("/services/moving")["UpdateStatus"]["State"] == "completed", "the update's end")
    assert site.get("/services/moving")["PreviousSpec"]["TaskTemplate"]["ContainerSpec"]["Env"] == ["STEP=1"]
    site.cli("service", "rollback", "moving")
    assert environments() == [["STEP=1"]]
    wait_for(lambda: site.get("/services/moving")["UpdateStatus"]["State"] == "rollback_completed", "its end")


def test_cli_waits_for_a_scaling_that_follows_an_update(site):
    site.create("slow", "--health-cmd=true", "--health-interval=700ms")
    before = site.live("slow").keys()
    site.cli("service", "update", "--force", "slow")
    assert site.live("slow").keys().isdisjoint(before)
    wait_for(lambda: site.get("/services/slow")["UpdateStatus"]["State"] == "completed", "the update's end")
    site.cli("service", "scale", "slow=2")
    assert len(site.live("slow")) == 2
    site.cli("service", "update", "--force", "--update-parallelism=0", "--replicas=3", "slow")
    assert len(site.live("slow")) == 3
    site.cli("service", "rm", "slow")


def test_cli_reports_a_failed_update(site):
    site.create("doomed")
    assert "update paused" in site.complaint("service", "update", "--update-monitor=1m", "--args=sh -c 'exit 42'",
                                             "doomed")
    assert any("42" in error for error in site.lines("{{.Error}}", "service", "ps", "--no-trunc", "doomed"))
    site.cli("service", "rm", "doomed")


def test_cli_waits_for_jobs(site):
    site.create("batch", "--mode=replicated-job", "--replicas=3", "--max-concurrent=2", command=["true"])
    assert site.lines("{{.Replicas}}", "service", "ls", "--filter=name=batch") == ["0/0 (3/3 completed)"]
    site.create("sweep", "--mode=global-job", command=["true"])
    site.cli("service", "update", "--force", "sweep")
    assert [state.split()[0] for state in site.lines("{{.CurrentState}}", "service", "ps", "sweep")] == ["Complete"] * 2


def test_cli_is_told_why_not(site):
    assert "already exists" in site.complaint("service", "create", "--detach", "--name=shop_web", site.image)
    assert "no such service" in site.complaint("service", "inspect", "nowhere")
    assert "shop_web" in site.complaint("secret", "rm", "shop_key")
    site.complaint("network", "rm", "shop_lan")


def test_cli_follows_events(site):
    with site.background("docker", "events", "--since=1m", "--filter=type=service",
                         "--format={{.Actor.Attributes.name}}:{{.Action}}") as printed:
        site.create("watched", "--detach", "--replicas=0")
        site.cli("service", "update", "--detach", "--label-add=a=b", "watched")
        site.cli("service", "rm", "watched")
        wait_for(lambda: {"watched:create", "watched:update", "watched:remove"} <= set(printed().split()), "events")


@needs_docker_py
def test_sdk_manages_a_service(site, sdk):
    from docker.errors import NotFound
    service = sdk.services.create(site.image, "sleep", args=["600"], labels={"by": "sdk"})
    [first] = wait_for(lambda: site.live(service.id), "a task")
    assert sdk.services.list(filters={"label": "by=sdk"}) == [service]
    service.reload()
    service.scale(2)
    wait_for(lambda: len(site.live(service.id)) == 2, "another")
    assert first in site.live(service.id)
    service.remove()
    with pytest.raises(NotFound):
        service.reload()


@needs_docker_py
def test_sdk_posts_a_spec_back_once(site, sdk):
    from docker.errors import APIError
    before, history = sdk.api.inspect_service("shop_web"), site.cluster.json("service", "history", "shop_web")
    spec = before["Spec"]
    members = {"task_template": spec["TaskTemplate"], "name": spec["Name"], "labels": spec["Labels"],
               "mode": spec["Mode"], "update_config": spec["UpdateConfig"], "endpoint_spec": spec["EndpointSpec"]}
    sdk.api.update_service("shop_web", before["Version"]["Index"], **members)
    assert sdk.api.inspect_service("shop_web")["Spec"] == spec
    assert site.cluster.json("service", "history", "shop_web") == history
    with pytest.raises(APIError, match="update out of sequence"):
        sdk.api.update_service("shop_web", before["Version"]["Index"], **members)


@needs_docker_py
def test_sdk_gets_dockers_statuses(site, sdk):
    from docker.errors import APIError

    def status_of(call, *arguments, **more):
        with pytest.raises(APIError) as caught:
            call(*arguments, **more)
        assert caught.value.response.json()["message"]
        return caught.value.status_code

    for kind in ("service", "task", "node", "secret", "config", "network"):
        assert status_of(getattr(sdk.api, f"inspect_{kind}"), "nowhere") == 404
    assert status_of(sdk.services.create, site.image, name="shop_web", labels={STACK_LABEL: "shop"}) == 409
    assert status_of(sdk.services.create, site.image, name="two words") == 400
    assert status_of(sdk.api.services, {"colour": "red"}) == 400


@needs_docker_py
def test_sdk_reads_logs(site, sdk):
    wait_for(lambda: set(sdk.services.get("shop_web").logs(stdout=True)) == {b"the key\n"}, "the lines")


@needs_traefik
def test_traefik_routes_by_labels_and_follows_scaling(site):
    def servers():
        service = fetch(9080, "/api/http/services/shop@swarm") or {"loadBalancer": {}}
        return {server["url"].removeprefix("http://") for server in service["loadBalancer"].get("servers", [])}

    with site.background("traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
                         "--api.insecure", "--entryPoints.traefik.address=127.0.0.1:9080",
                         "--entryPoints.web.address=127.0.0.1:9081", f"--providers.swarm.endpoint=unix://{site.path}",
                         "--providers.swarm.exposedByDefault=false", "--providers.swarm.refreshSeconds=200ms",
                         "--providers.providersThrottleDuration=10ms"):
        router = wait_for(lambda: fetch(9080, "/api/http/routers/shop@swarm"), "the router")
        assert (router["rule"], router["status"]) == ("Host(`shop.test`)", "enabled")
        for count in (3, 2):
            site.cli("service", "scale", f"shop_web={count}")
            assert len(site.addresses(80)) == count
            wait_for(lambda: servers() == site.addresses(80), f"{count} servers")


@needs_prometheus
def test_prometheus_discovers_nodes_tasks_and_services(site):
    def targets(job, **wanted):
        answer = fetch(9090, "/api/v1/targets") or {"data": {"droppedTargets": []}}
        found = [target["discoveredLabels"] for target in answer["data"]["droppedTargets"]]
        return sorted(labels["__address__"] for labels in found if labels["job"] == job and
                      all(labels.get(f"__meta_dockerswarm_{key}") == value for key, value in wanted.items()))

    # The targets are dropped, so that nothing is scraped.
    jobs = [{"job_name": role, "relabel_configs": [{"action": "drop"}],
             "dockerswarm_sd_configs": [{"host": f"unix://{site.path}", "role": role, "port": 9100}]}
            for role in ("nodes", "tasks", "services")]
    config = site.cluster.root / "prometheus.yml"
    config.write_text(json.dumps({"scrape_configs": jobs}))
    with site.background("prometheus", f"--config.file={config}", f"--storage.tsdb.path={site.cluster.root}/tsdb",
                         "--web.listen-address=127.0.0.1:9090"):
        wait_for(lambda: all(targets(job["job_name"]) for job in jobs), "targets of each role")
        for node in site.get("/nodes"):
            assert targets("nodes", node_hostname=node["Description"]["Hostname"], node_role=node["Spec"]["Role"]) == [
                f"{node['Status']['Addr']}:9100"]
        web = {"service_name": "shop_web", "network_name": "shop_lan", "service_label_owner": "sales"}
        assert targets("tasks", **web, task_desired_state="running", container_label_side="inside",
                       node_status="ready") == sorted(site.addresses(PORT))
        [view] = site.cluster.json("service", "inspect", "shop_web")
        assert targets("services", **web, service_mode="replicated") == [
            f"{view['virtual_ips'][0]['address'].split('/')[0]}:{PORT}"]


@needs_ansible
@needs_docker_py
def test_ansible_changes_nothing_the_second_time(site):
    def changed_steps():
        play = [{"hosts": "localhost", "connection": "local", "gather_facts": False,
                 "vars": {"ansible_python_interpreter": "/usr/bin/python3"},
                 "tasks": [{"name": module, f"community.docker.{module}": {"docker_host": f"unix://{site.path}", **how}}
                           for module, how in steps.items()]}]
        (site.cluster.root / "play.yml").write_text(json.dumps(play))
        result = subprocess.run([client_program("ansible-playbook"), "--inventory=localhost,", "play.yml"], text=True,
                                cwd=site.cluster.root, stdin=subprocess.DEVNULL, capture_output=True,
                                env=site.environment() | {"ANSIBLE_STDOUT_CALLBACK": "json", "LC_ALL": "C.UTF-8",
                                                          "HOME": str(site.cluster.root), "ANSIBLE_PIPELINING": "1"})
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr
        return [task["task"]["name"] for task in json.loads(result.stdout)["plays"][0]["tasks"]
                if task["hosts"]["localhost"]["changed"]]

    steps = {
        "docker_network": {"name": "managed", "driver": "overlay", "attachable": True, "labels": {"a": "b"}},
        "docker_secret": {"name": "managed", "data": "hush"},
        "docker_config": {"name": "managed", "data": "plain"},
        "docker_node": {"hostname": "a1", "labels": {"managed": "yes"}},
        "docker_swarm_service": {
            "name": "managed", "image": site.image, "command": "sleep", "args": ["600"], "env": ["Z=1", "A=2"],
            "replicas": 1, "labels": {"a": "b"}, "container_labels": {"c": "d"}, "user": "1000", "read_only": True,
            "networks": [{"name": "managed", "aliases": ["b", "a"]}], "hosts": {"db": "192.0.2.9"}, "init": False,
            "secrets": [{"secret_name": "managed"}], "configs": [{"config_name": "managed", "filename": "/c"}],
            "publish": [{"published_port": 8123, "target_port": 80}], "cap_add": ["NET_ADMIN"],
            "mounts": [{"type": "volume", "source": "managed", "target": "/v"},
                       {"type": "tmpfs", "target": "/t", "tmpfs_size": "1M"}],
            "healthcheck": {"test": ["CMD", "/bin/sh", "-c", "true"], "interval": "30s"}, "stop_grace_period": "10s",
            "restart_config": {"condition": "any", "delay": "5s"}, "placement": {"constraints": ["node.role==worker"]},
            "update_config": {"parallelism": 1, "monitor": "5s", "max_failure_ratio": 0.1},
            "logging": {"driver": "json-file", "options": {"max-size": "1m"}}, "dns_search": ["example.org"]},
        # This module fails on jobs and on tasks that have no node, with Swarm too.
        "docker_swarm_info": {"nodes": True, "services": True, "services_filters": {"name": "shop"},
                              "tasks": True, "tasks_filters": {"service": "shop_probe"}},
    }
    assert changed_steps() == list(steps)[:-1]
    assert changed_steps() == []
