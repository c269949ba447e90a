"""Docker's API for the swarm, nodes, secrets, configs, networks and volumes, checked against what `ctl` sees."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from docker_clients import assert_refused, needs_docker_cli
from helpers import create, output

from tools.rig.checked import checked_cluster
from tools.rig.docker_api import Api

STACK = "com.docker.stack.namespace"
MTU = "com.docker.network.driver.mtu"


@pytest.fixture(scope="module")
def cluster():
    with checked_cluster() as made:
        made.add_manager()
        made.add_agent("--label", "rack=7")
        yield made


@pytest.fixture
def api(cluster):
    return Api.of(cluster.managers[0])


def encoded(content):
    return base64.b64encode(content).decode()


def names(api, kind, **filters):
    return sorted(each.get("Name") or each["Spec"]["Name"] for each in api.get(f"/{kind}", filters=filters))


def hosts(api, filters):
    return sorted(node["Description"]["Hostname"] for node in api.get("/nodes", filters=filters))


def test_the_manager_is_a_node(api, cluster):
    swarm = api.get("/info")["Swarm"]
    assert (swarm["ControlAvailable"], swarm["Nodes"], swarm["Managers"]) == (True, 2, 1)
    node = api.get(f"/nodes/{swarm['NodeID']}")
    assert node["ManagerStatus"] == {"Leader": True, "Reachability": "reachable", "Addr": cluster.managers[0].address}
    assert node["Spec"] == {"Labels": {}, "Role": "manager", "Availability": "drain"}
    assert node["Status"] == {"State": "ready", "Addr": cluster.host}
    assert api.get("/nodes/m1") == node
    assert_refused(api.ask("POST", "/nodes/m1/update", {"Availability": "active"}, version=0), 400, "runs no tasks")
    assert_refused(api.ask("DELETE", "/nodes/m1", force=1), 400, "ctl manager rm")


def test_each_manager_shows_when_it_joined(clusters):
    cluster = clusters()
    api = Api.of(cluster.add_manager())
    cluster.add_manager()
    first, second = (api.get(f"/nodes/{name}")["CreatedAt"] for name in ("m1", "m2"))
    assert api.get("/swarm")["CreatedAt"] == first < second <= api.get("/info")["SystemTime"]


def test_an_agent_with_a_managers_name_is_one_node_with_it(clusters):
    cluster = clusters()
    api = Api.of(cluster.add_manager())
    agent = cluster.new_agent()
    agent.name = "m1"
    cluster.start_agent(agent)
    [node] = api.get("/nodes")
    assert node["ID"] == api.get("/info")["Swarm"]["NodeID"] == cluster.json("node", "ls")[0]["id"]
    assert node["ManagerStatus"]["Leader"] and node["Spec"]["Availability"] == "active"


def test_nodes_are_updated_and_filtered(api, cluster):
    def update(spec, version=None):
        return api.ask("POST", "/nodes/a1/update", spec, version=version or api.get("/nodes/a1")["Version"]["Index"])

    before = api.get("/nodes/a1")
    assert before["Description"]["Engine"]["Labels"]["rack"] == "7"
    assert update({"labels": {"a": "1", "b": "2"}, "availability": "pause", "Role": "worker"}).status == 200
    assert_refused(update({"Labels": {}}, before["Version"]["Index"]), 500, "update out of sequence")
    assert update({"Labels": {"b": "3"}}).status == 200
    [seen] = cluster.json("node", "inspect", "a1")
    assert (seen["availability"], seen["labels"].get("a"), seen["labels"]["b"]) == ("pause", None, "3")
    for filters, found in (({"node.label": ["b=3"]}, ["a1"]), ({"node.label": ["b", "c"]}, []),
                           ({"label": {"rack=7": True}}, ["a1"]), ({"role": ["manager"]}, ["m1"]),
                           ({"name": ["a", "m"]}, ["a1", "m1"]), ({"id": [before["ID"][:12]]}, ["a1"])):
        assert hosts(api, filters) == found
    assert_refused(update({"Role": "manager"}), 400, "cannot be promoted")
    assert_refused(update({"Availability": "asleep"}), 400, "Availability")
    assert_refused(update({"Labels": {"a": 1}}), 400, "Labels")
    assert_refused(update({}, "x"), 400, "invalid version")
    assert update({"Availability": "active"}).status == 200


def test_a_ready_node_is_removed_only_by_force(api, cluster):
    name = cluster.add_agent().name
    assert_refused(api.ask("DELETE", f"/nodes/{name}"), 400, "is not down")
    api.delete(f"/nodes/{name}", force="True")
    assert_refused(api.ask("GET", f"/nodes/{name}"), 404, f"node {name} not found")


def test_the_swarm_is_updated(api, cluster):
    before = api.get("/swarm")
    version, spec = before["Version"]["Index"], before["Spec"]
    assert before["JoinTokens"] == {"Worker": cluster.token("worker"), "Manager": cluster.token("manager")}
    api.post("/swarm/update", spec, version=version)
    assert api.get("/swarm") == before
    for unwanted in ({"EncryptionConfig": {"AutoLockManagers": True}}, {"Raft": {"SnapshotInterval": 5}},
                     {"CAConfig": {"NodeCertExpiry": 1}}, {"Orchestration": {"TaskHistoryRetentionLimit": 0}}):
        assert_refused(api.ask("POST", "/swarm/update", spec | unwanted, version=version, rotateWorkerToken=1), 400)
    assert api.get("/swarm") == before
    api.post("/swarm/update", spec | {"Orchestration": {"TaskHistoryRetentionLimit": 9}}, version=version,
             rotateWorkerToken=True, rotateManagerToken=False)
    assert cluster.json("cluster", "status")["settings"]["task_history_limit"] == 9
    assert [cluster.token(role.lower()) == old for role, old in before["JoinTokens"].items()] == [False, True]
    assert_refused(api.ask("POST", "/swarm/update", spec, version=version), 500, "update out of sequence")
    later = api.get("/swarm")
    assert later["Version"]["Index"] > version and later["UpdatedAt"] > later["CreatedAt"] == before["CreatedAt"]
    assert_refused(api.ask("POST", "/swarm/init", {}), 503, "already part of a swarm")


@pytest.mark.parametrize("kind", ["secret", "config"])
def test_documents(api, cluster, kind):
    def update(**changes):
        return api.ask("POST", f"{path}/update", spec | changes, version=api.get(path)["Version"]["Index"])

    spec = {"Name": "word", "Labels": {"k": "v\n\"é"}, "Data": encoded(b"\xfb\xff\0 hidden")}
    path = f"/{kind}s/" + api.post(f"/{kind}s/create", spec)["ID"]
    first = api.get(path)
    assert first["Spec"] == {key: value for key, value in spec.items() if key != "Data" or kind == "config"}
    assert_refused(api.ask("POST", f"/{kind}s/create", spec), 409, "already exists")
    assert update().status == 200 and api.get(path) == first
    assert_refused(update(Data=encoded(b"other")), 400, "only updates to Labels")
    assert_refused(update(Name="other"), 400, "only updates to Labels")
    assert update(Labels={"new": ""}, Data=None).status == 200
    assert cluster.json(kind, "ls")[0]["labels"] == {"new": ""}
    assert_refused(api.ask("POST", f"{path}/update", spec, version=first["Version"]["Index"]), 500, "out of sequence")
    assert [names(api, f"{kind}s", **each) for each in ({"name": ["wo"]}, {"names": ["wo"]}, {"label": ["k"]})] == [
        ["word"], [], []]
    create(cluster, "user", f"--{kind}", "word")
    assert_refused(api.ask("DELETE", path), 400, "used by user")
    cluster.ctl("service", "rm", "user")
    assert api.ask("DELETE", path).status == 204
    assert_refused(api.ask("GET", f"/{kind}s/word"), 404, f"{kind} word not found")


def test_a_task_gets_the_bytes_that_were_posted(api, cluster):
    content = b"\xfb\xff\xfe\0\x01"
    api.post("/secrets/create", {"name": "bytes", "data": base64.urlsafe_b64encode(content).decode()})
    create(cluster, "reader", "--secret", "bytes", script="od -An -tx1 /run/secrets/bytes; sleep 600")
    assert bytes.fromhex(output(cluster, "reader")[0]) == content


def test_bad_documents_are_refused(api):
    good = {"Name": "bad", "Data": "eA=="}
    for changes in ({"Name": "a b"}, {"Name": None}, {"Data": "%%"}, {"Data": ""}, {"Data": 5}, {"Labels": {"": "x"}},
                    {"Data": encoded(bytes(513000))}, {"Driver": {"Name": "vault"}}, {"Templating": {"Name": "golang"}},
                    {"Labels": {STACK: "a b"}}):
        assert_refused(api.ask("POST", "/secrets/create", good | changes), 400)
    assert names(api, "secrets", name=["bad"]) == []


def test_a_stacks_label_makes_objects_the_stacks(api, cluster):
    labels = {STACK: "shop", "k": "v"}
    api.post("/secrets/create", {"Name": "shop_key", "Labels": labels, "Data": "eA=="})
    api.post("/networks/create", {"Name": "shop_front", "Labels": labels})
    assert api.get("/networks/shop_front")["Labels"] == api.get("/secrets/shop_key")["Spec"]["Labels"] == labels
    assert_refused(api.ask("POST", "/networks/create", {"Name": "shop_front", "Labels": labels}), 409, "already exists")
    assert names(api, "secrets", label=[f"{STACK}=shop"]) == ["shop_key"]
    cluster.ctl("stack", "rm", "shop")
    assert names(api, "secrets", label=[STACK]) == names(api, "networks", label=[STACK]) == []


def test_a_network_is_encrypted_however_that_is_asked(api, cluster):
    assert api.post("/networks/create", {"Name": "a", "Options": {"encrypted": "true"}})["Warning"] == ""
    api.post("/networks/create", {"Name": "b", "Options": {"encrypted": "false"}})
    cluster.ctl("network", "create", "--opt", "encrypted", "c")
    assert [api.get(f"/networks/{name}")["Options"] for name in "abc"] == [
        {"encrypted": value} for value in ("true", "false", "")]
    assert [each["encrypted"] for each in cluster.json("network", "inspect", *"abc")] == [True, False, True]
    cluster.ctl("network", "rm", *"abc")


def test_networks(api, cluster):
    given = {"Name": "back-end", "Driver": "overlay", "Internal": True, "Attachable": True, "Labels": {"k": "v"},
             "Options": {MTU: "1400", "odd": "1"},
             "IPAM": {"Driver": "default", "Options": {"a": "b"}, "Config": [
                 {"Subnet": "10.9.0.0/24", "Gateway": "10.9.0.1", "AuxiliaryAddresses": {"nas": "10.9.0.5"}}]}}
    made = api.post("/networks/create", given)
    assert made["Warning"] == "Paddock ignores odd, Gateway, AuxiliaryAddresses, the IPAM driver"
    assert given.items() <= api.get(f"/networks/{made['Id'][:12]}").items()
    [seen] = cluster.json("network", "inspect", "back-end")
    assert (seen["subnet"], seen["mtu"], seen["internal"]) == ("10.9.0.0/24", 1400, True)
    for name, count in (("k-e", 1), ("^back-end$", 1), ("^back$", 0), ("^end", 0), ("end$", 1)):
        assert len(names(api, "networks", name=[name], scope=["swarm"], driver=["overlay"])) == count
    assert names(api, "networks", scope=["local"]) == []
    for changes in ({"Driver": "macvlan"}, {"Options": {MTU: "1"}}, {"Ingress": True},
                    {"Name": "host"}, {"Name": ""}, {"IPAM": {"Config": [{"Subnet": "fd00::/64"}]}},
                    {"IPAM": {"Config": [{"Gateway": "there"}]}}, {"IPAM": {"Config": [{}, {}]}}):
        assert_refused(api.ask("POST", "/networks/create", {"Name": "bad"} | changes), 400)
    assert api.get("/networks/host")["Driver"] == "host"
    assert_refused(api.ask("DELETE", "/networks/host"), 403, "pre-defined")
    assert [api.ask("GET", "/networks/back-end", scope=scope).status for scope in ("swarm", "local")] == [200, 404]
    assert api.ask("DELETE", "/networks/back-end").status == 204
    assert_refused(api.ask("GET", "/networks/back-end"), 404, "network back-end not found")


def test_volumes(api, cluster):
    other = cluster.add_agent().name
    assert_refused(api.ask("POST", "/volumes/create", {"Name": "data"}), 400, "node=NAME")
    for node in ("a1", "a1", other):
        made = api.ask("POST", "/volumes/create", {"Name": "data", "Labels": {"k": "v"}, "DriverOpts": {"node": node}})
        assert made.status == 201
    assert api.get("/volumes", filters={"label": ["k=v"]}) == {"Volumes": [made.json], "Warnings": None}
    assert made.json["Status"] == {"a1": "new", other: "new"}
    assert api.get("/volumes", filters={"dangling": ["false"]})["Volumes"] == []
    assert_refused(api.ask("DELETE", "/volumes/data"), 409, "ctl volume rm --node")
    cluster.ctl("volume", "rm", "data", "--node", other)
    assert api.ask("DELETE", "/volumes/data").status == 204
    assert cluster.json("volume", "ls") == []
    assert_refused(api.ask("GET", "/volumes/data"), 404, "no such volume")
    assert api.ask("DELETE", "/volumes/data", force=1).status == 204
    cluster.ctl("node", "rm", "--force", other)


def test_of_updates_to_one_version_only_one_is_made(api):
    def update(number):
        spec = {"Name": "raced", "Labels": {"n": str(number)}}
        return api.ask("POST", f"{path}/update", spec, version=version).status

    api.post("/configs/create", {"Name": "raced", "Data": "eA=="})
    for path in ("/configs/raced", "/nodes/a1"):
        version = api.get(path)["Version"]["Index"]
        with ThreadPoolExecutor(8) as pool:
            statuses = list(pool.map(update, range(8)))
        assert sorted(statuses) == [200] + [500] * 7
        assert api.get(path)["Spec"]["Labels"] == {"n": str(statuses.index(200))}


@pytest.mark.parametrize("kind", ["configs", "networks"])
def test_of_creations_with_one_name_in_a_stack_only_one_is_made(api, kind):
    def make(number):
        return api.ask("POST", f"/{kind}/create", {"Name": "race_one", "Data": encoded(b"%d" % number),
                                                   "Labels": {STACK: "race", "n": str(number)}}).status

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(make, range(8)))
    assert sorted(statuses) == [201] + [409] * 7
    made = api.get(f"/{kind}/race_one")
    assert made.get("Spec", made)["Labels"]["n"] == str(statuses.index(201))
    api.delete(f"/{kind}/race_one")


def test_beside_a_manager_of_the_first_release(clusters, old):
    cluster = clusters()
    cluster.add_manager(programs=old)
    api = Api.of(cluster.add_manager())
    cluster.add_agent(programs=old)
    spec = {"Name": "shop_key", "Labels": {STACK: "shop"}, "Data": "eA=="}
    api.post("/secrets/create", spec)
    api.post("/secrets/shop_key/update", spec, version=0)
    answer = api.ask("POST", "/secrets/shop_key/update", spec | {"Labels": {STACK: "shop", "k": "v"}}, version=0)
    assert_refused(answer, 500, "1.1.0")
    api.post("/networks/create", {"Name": "front", "Attachable": True})
    api.post("/nodes/a1/update", {"Labels": {"k": "v"}}, version=api.get("/nodes/a1")["Version"]["Index"])
    assert cluster.json("node", "ls", via=cluster.managers[0])[0]["labels"]["k"] == "v"


def test_bad_filters_are_refused(api):
    for path in ("/nodes", "/secrets", "/configs", "/networks", "/volumes"):
        assert_refused(api.ask("GET", path, filters={"nonsense": ["1"]}), 400, "invalid filter 'nonsense'")
        for text in ("{", "[]", '{"name":"a"}', '{"name":[1]}', '{"name":{"a":"b"}}'):
            assert_refused(api.ask("GET", path, filters=text), 400, "invalid filter")


@needs_docker_cli
def test_the_cli_shows_the_engine(api, cluster):
    assert "Server: Paddock" in api.cli("version")
    info = api.try_cli("info")
    assert info.returncode == 0 and "Is Manager: true" in info.stdout, info.stderr
    assert cluster.token("worker") in api.cli("swarm", "join-token", "worker")
    assert "Hostname:" in api.cli("node", "inspect", "--pretty", "self", "a1")
    assert api.cli("ps", "-q") == api.cli("images", "-q") == ""
    assert api.cli("inspect", "--format", "{{.Description.Hostname}}", "a1") == "a1"
    assert "Paddock does not serve POST /containers/prune" in api.try_cli("container", "prune", "-f").stderr
