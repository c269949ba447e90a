"""GPUs and other CDI devices, as a container finds them. No GPU is behind the CDI files of these tests."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import assert_sentence, create, ended, output, pids, running, tasks
from images import needs_containers, write_layout
from test_containers import deploy, run, shell

from tools.rig.cluster import BIN, wait_for
from tools.rig.fleet import start_fleet

pytestmark = needs_containers
# No driver has this major number, so opening a node fails with ENXIO if the cgroup allows it, and with EPERM if not.
MAJOR = 60
ALLOWED, DENIED = "No such device or address", "Operation not permitted"
UUIDS = ["GPU-0f6d3a52-aaaa", "GPU-7c11e9b4-bbbb", "GPU-d2408c77-cccc"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return write_layout(tmp_path_factory.mktemp("image") / "layout", Cmd=["sleep", "600"], StopSignal="SIGKILL")


def nvidia_file(folder):
    """Writes the layout of `nvidia-ctk cdi generate`: sorted keys, shared edits, and each GPU under three names."""
    def entry(name, indexes):
        nodes = "".join(f"    - fileMode: 438\n      major: {MAJOR}\n      minor: {index}\n"
                        f"      path: /dev/nvidia{index}\n      permissions: rwm\n      type: c\n" for index in indexes)
        return f"- containerEdits:\n    deviceNodes:\n{nodes}  name: {name}\n"

    (folder / "libcuda.so.1").write_text("the driver\n")
    return f"""---
cdiVersion: 0.5.0
containerEdits:
  deviceNodes:
  - hostPath: /dev/zero
    path: /dev/nvidiactl
  env:
  - NVIDIA_VISIBLE_DEVICES=void
  hooks:
  - args:
    - sh
    - -c
    - cd "$(sed 's/.*"bundle":"\\([^"]*\\)".*/\\1/')/rootfs" && echo once >>hooked &&
      ln -s libcuda.so.1 usr/lib/libcuda.so
    env:
    - PATH=/usr/bin:/bin
    hookName: createContainer
    path: /bin/sh
  mounts:
  - containerPath: /usr/lib/libcuda.so.1
    hostPath: {folder}/libcuda.so.1
    options:
    - ro
    - nosuid
    - nodev
    - bind
devices:
{"".join(entry(json.dumps(str(index)), [index]) + entry(uuid, [index]) for index, uuid in enumerate(UUIDS))}\
{entry("all", range(len(UUIDS)))}kind: nvidia.com/gpu
"""


def start(cluster, files):
    folder = cluster.root / "cdi"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    cluster.add_manager()
    cluster.add_agent("--cdi-dir", str(folder))
    return folder


def acme_file(**edits):
    return json.dumps({"cdiVersion": "1.1.0", "kind": "acme.io/card",
                       "devices": [{"name": "one", "containerEdits": edits}]})


def gpus_in(cluster, task):
    return shell(cluster, task, "cd /dev; echo nvidia[0-9]").split()


def node(cluster):
    return cluster.json("node", "inspect", "a1")[0]


def conditions(cluster):
    return {condition["name"]: condition["message"] for condition in node(cluster)["conditions"]}


def test_each_task_gets_its_own_gpus_and_their_driver(cluster, image):
    start(cluster, {"nvidia.yaml": nvidia_file(cluster.root)})
    assert [device["names"] for device in node(cluster)["devices"]] == [[UUIDS[i], str(i)] for i in range(3)]
    request = {"driver": "nvidia", "device_ids": ["1", UUIDS[1]], "capabilities": ["gpu"]}
    services = {"named": {"image": image, "deploy": {"resources": {"reservations": {"devices": [request]}}}}}
    assert deploy(cluster, **services).returncode == 0
    services["pair"] = {"image": image, "gpus": [{"count": 2}], "environment": {"NVIDIA_VISIBLE_DEVICES": "all"}}
    assert deploy(cluster, **services).returncode == 0
    run(cluster, "plain", image)
    assert gpus_in(cluster, "s_named.1") == ["nvidia1"] and gpus_in(cluster, "s_pair.1") == ["nvidia0", "nvidia2"]
    assert shell(cluster, "plain.1", "echo /dev/nvidia* /usr/lib/libcuda*") == "/dev/nvidia* /usr/lib/libcuda*"
    said = shell(cluster, "s_pair.1", "echo $NVIDIA_VISIBLE_DEVICES $PADDOCK_CDI_DEVICES; "
                 "cat /usr/lib/libcuda.so /hooked; head -c 3 /dev/nvidiactl | wc -c")
    assert said.splitlines() == [f"void nvidia.com/gpu={UUIDS[0]},nvidia.com/gpu={UUIDS[2]}", "the driver", "once", "3"]
    assert "Read-only" in shell(cluster, "s_pair.1", "echo >/usr/lib/libcuda.so.1")
    assert ALLOWED in shell(cluster, "s_pair.1", "cat /dev/nvidia0")
    assert DENIED in shell(cluster, "s_pair.1", f"mknod /dev/other c {MAJOR} 1 && cat /dev/other")
    cluster.ctl("task", "verify", "s_pair.1")
    assert f"nvidia.com/gpu={UUIDS[1]} " in (picture := cluster.ctl("node", "topology")) and "also named 1" in picture

    before = pids(cluster)
    cluster.restart(cluster.agents[0])
    cluster.ctl("service", "create", "--detach", "--name", "greedy", "--gpus", "all", image)
    wait_for(lambda: "needs all of any vendor's gpu, and a1 has 0 of the 3 free"
             in (tasks(cluster, "greedy") or [{"message": ""}])[0]["message"], "the reason")
    assert pids(cluster).items() >= before.items()
    cluster.ctl("stack", "rm", "s")
    wait_for(lambda: running(cluster, "greedy"), "the GPUs to come free")
    assert gpus_in(cluster, "greedy.1") == ["nvidia0", "nvidia1", "nvidia2"]
    cluster.ctl("service", "update", "--gpus", '"device=0,2"', "greedy")
    assert gpus_in(cluster, "greedy.1") == ["nvidia0", "nvidia2"]
    create(cluster, "process", "--device", "nvidia.com/gpu=1", script="echo $PADDOCK_CDI_DEVICES; exec sleep 600")
    assert output(cluster, "process") == [f"nvidia.com/gpu={UUIDS[1]}"]


def test_every_other_kind_of_edit_is_made(cluster, image):
    def ip(*words):
        return subprocess.check_output(["ip", *words], text=True)

    log = cluster.root / "hooks"
    stages = ["prestart", "createRuntime", "createContainer", "poststart", "poststop"]
    hooks = [{"hookName": stage, "path": "/bin/sh", "env": [f"STAGE={stage}"], "timeout": 50,
              "args": ["sh", "-c", f'read -r state; echo "$STAGE $state" >>{log}']} for stage in stages]
    # The variables that tune runc must not show in a hook that has none of its own, in the task or in an exec.
    hooks.append({"hookName": "startContainer", "path": "/bin/sh",
                  "args": ["sh", "-c", "echo inside$GOGC$GOMAXPROCS >/scratch/hook"]})
    hooks.append({"hookName": "createRuntime", "path": "/bin/sh", "args": ["sh", "-c", 'test -z "$GOGC$GOMAXPROCS"']})
    hooks.append({"hookName": "poststop", "path": "/bin/sleep", "args": ["sleep", "600"], "timeout": 1})
    ip("link", "add", "card0", "type", "veth", "peer", "name", "card0-peer")
    start(cluster, {"acme.json": acme_file(
        env=["CARD=a=b"], additionalGids=[0, 44], hooks=hooks,
        deviceNodes=[{"path": "/dev/card/ro", "type": "c", "major": MAJOR, "minor": 7, "permissions": "r"},
                     {"path": "/dev/card/disk", "type": "b", "major": MAJOR, "fileMode": 0o640, "uid": 5, "gid": 6},
                     {"path": "/dev/card/pipe", "type": "p"}],
        deviceCgroupRules=[{"type": "c", "major": MAJOR + 1, "minor": "any"}],
        mounts=[{"hostPath": "tmpfs", "containerPath": "/scratch", "type": "tmpfs", "options": ["mode=1777"]}],
        netDevices=[{"hostInterfaceName": "card0", "name": "fast0"}])})
    result = deploy(cluster, card={"image": image, "user": "1000:1001", "devices": ["acme.io/card=one"]})
    assert result.returncode == 0, result.stderr
    [task] = running(cluster, "s_card")
    said = shell(cluster, task["id"], "echo $CARD; id -G; cat /scratch/hook; stat -c '%F %u:%g %a' /dev/card/*")
    assert said.splitlines() == ["a=b", "1001 44", "inside", "block special file 5:6 640", "fifo 1000:1001 666",
                                 "character special file 1000:1001 666"]
    variables = Path(f"/proc/{task['pid']}/environ").read_text() + shell(cluster, task["id"], "env")
    assert "GOGC=" not in variables and "GOMAXPROCS=" not in variables
    assert ALLOWED in shell(cluster, task["id"], "cat /dev/card/ro")
    assert DENIED in shell(cluster, task["id"], "echo >/dev/card/ro")
    as_root = cluster.try_ctl("task", "exec", "-u", "0", task["id"], "--", "sh", "-c",
                              f"id -G; mknod /dev/any c {MAJOR + 1} 9 && cat /dev/any")
    assert "44" in as_root.stdout.split() and ALLOWED in as_root.stderr
    assert int(shell(cluster, task["id"], "cat /sys/class/net/fast0/flags"), 16) & 1
    assert " card0@" not in ip("link")

    cluster.restart(cluster.agents[0])
    cluster.ctl("service", "scale", "s_card=0")
    wait_for(lambda: " card0@" in ip("link"), "the link to come back")
    ran = [line.split(" ", 1) for line in log.read_text().splitlines()]
    assert sorted(stage for stage, _ in ran) == sorted(stages) and ran[-1][0] == "poststop"
    assert {json.loads(state)["id"] for _, state in ran} == {task["id"]}
    assert json.loads(ran[-1][1])["status"] == "stopped"
    cluster.ctl("service", "scale", "s_card=1")
    assert "fast0" in shell(cluster, "s_card.1", "ls /sys/class/net")


def test_devices_are_offered_when_they_come_and_outlast_a_broken_file(cluster, image):
    late = cluster.root / "late"
    folder = start(cluster, {"acme.json": acme_file(deviceNodes=[{"path": "/dev/card", "hostPath": str(late)}])})
    wait_for(lambda: str(late) in conditions(cluster).get("device-missing", ""), "the condition")
    cluster.try_ctl("service", "create", "--detach", "--name", "card", "--device", "acme.io/card=all", image)
    late.symlink_to("/dev/zero")
    [task] = wait_for(lambda: running(cluster, "card"), "the device to be offered")
    assert shell(cluster, "card.1", "head -c 2 /dev/card | wc -c") == "2"
    assert "device-missing" not in conditions(cluster)
    (folder / "acme.json").write_text('{"cdiVersion": ')
    wait_for(lambda: "acme.json:" in conditions(cluster).get("cdi-invalid", ""), "the broken file to be named")
    assert running(cluster, "card") == [task] and len(node(cluster)["devices"]) == 1
    (folder / "acme.json").unlink()
    assert "no longer offers" in ended(cluster, task)["message"]


def test_an_edit_that_cannot_be_made_rejects_the_task_with_the_cause(cluster, image):
    files = {"acme.json": acme_file(mounts=[{"hostPath": "/no/libold.so", "containerPath": "/lib/libold.so"}])}
    causes = {"acme.io/card": "this node has no /no/libold.so"}
    if not Path("/sys/fs/resctrl/info").exists():
        files["rdt.json"] = acme_file(intelRdt={"closID": "gold"}).replace("card", "cache")
        causes["acme.io/cache"] = "needs resctrl"
    start(cluster, files)
    for kind, cause in causes.items():
        name = os.path.basename(kind)
        cluster.ctl("service", "create", "--detach", "--name", name, "--restart-condition", "none",
                    "--device", f"{kind}=one", image)
        [task] = wait_for(lambda: tasks(cluster, name, "--all"), "its task")
        assert cause in ended(cluster, task)["message"]


def test_an_upgrade_keeps_a_task_that_holds_its_gpu_as_a_pci_device(clusters, old):
    addresses = sorted(Path("/sys/bus/pci/devices").glob("*"))
    if not addresses:
        pytest.skip("this machine has no PCI device to stand in for a GPU")
    cluster = clusters(old)
    manager = cluster.add_manager()
    agent = cluster.add_agent("--device", f"nvidia.com/gpu={addresses[0].name}")
    services = {"train": {"runtime": "process", "command": "sleep 600", "gpus": [],
                          "deploy": {"resources": {"reservations": {"devices": []}}},
                          "x-paddock": {"devices": {"nvidia.com/gpu": 1}}}}
    assert deploy(cluster, **services).returncode == 0
    before = pids(cluster)
    (cluster.root / "nvidia.yaml").write_text(nvidia_file(cluster.root))
    (cluster.root / "acme.json").write_text(acme_file(env=["A=b"]))
    agent.arguments += ["--cdi-dir", str(cluster.root)]
    cluster.programs = BIN
    cluster.restart(agent, BIN)
    cluster.restart(manager, BIN)
    wait_for(lambda: [device["names"] for device in node(cluster)["devices"]] == [[], ["one"]], "the new facts")
    assert deploy(cluster, **services).returncode == 0
    assert pids(cluster) == before and len(before) == 1


def test_requests_become_what_they_say_or_are_refused(cluster, image):
    def asked(name):
        return [" ".join([("any " if each["any_vendor"] else "") + each["kind"],
                          *(each["names"] or ["all" if each["all"] else str(each["count"])])])
                for each in cluster.json("service", "inspect", name)[0]["spec"]["devices"]]

    def deploy_with(**keys):
        return deploy(cluster, "--detach", web={"image": image, "scale": 0, **keys})

    cluster.add_manager()
    for keys, expected in [
        ({"gpus": "all"}, ["any gpu all"]),
        ({"gpus": [{"capabilities": ["compute", "utility"], "count": "2"}]}, ["any gpu 2"]),
        ({"gpus": [{"driver": "amd"}, {"capabilities": ["tpu"], "count": 1}]}, ["amd.com/gpu all", "any tpu 1"]),
        ({"gpus": [{"driver": "nvidia", "device_ids": ["0,3"]}]}, ["nvidia.com/gpu 0 3"]),
        ({"gpus": [{"driver": "cdi", "device_ids": ["intel.com/gpu=all"]}]}, ["intel.com/gpu all"]),
        ({"devices": ["nvidia.com/gpu=1:0", "/dev/null:/dev/void"]}, ["nvidia.com/gpu 1:0"]),
        ({"gpus": [{"count": 0}]}, []),
    ]:
        assert (result := deploy_with(**keys)).returncode == 0, result.stderr
        assert asked("s_web") == expected
    assert "options: this key is ignored" in deploy_with(gpus=[{"options": {"a": "b"}}]).stderr
    for requests, cause in [([{"driver": "other"}], "expected the driver nvidia, amd or cdi"),
                            ([{"count": 1, "device_ids": ["0"]}], "not both"),
                            ([{"driver": "cdi", "device_ids": ["0"]}], "expected a CDI device such as"),
                            ([{"count": 1}, {"driver": "nvidia"}], "name the driver")]:
        assert_sentence(deploy_with(gpus=requests), 2, "stack.yml:1", cause)
    process = {"runtime": "process", "command": "true", "gpus": "all"}
    assert_sentence(deploy(cluster, job=process), 2, "only a container")

    cluster.ctl("service", "create", "--name", "flags", "--replicas", 0, "--device", "acme.io/nic=1", image)
    for value, expected in [("2", ["any gpu 2"]), ("driver=nvidia,count=all", ["nvidia.com/gpu all"]),
                            ('"device=a,b",capabilities=compute', ["any gpu a b"]),
                            ("driver=cdi,device=x.io/gpu=0,x.io/gpu=1", ["x.io/gpu 0 1"]), ("none", [])]:
        cluster.ctl("service", "update", "--gpus", value, "flags")
        assert asked("flags") == ["acme.io/nic 1", *expected]
    for flags, cause in [(["--gpus", "0"], "--gpus"), (["--gpus", "2,device=0"], "either a count"),
                         (["--gpus", "devise=0"], "did you mean device"), (["--device", "x.io/gpu=0"], "use --gpus")]:
        assert_sentence(cluster.try_ctl("service", "update", *flags, "flags"), 2, cause)


def test_a_request_without_a_vendor_gets_one_vendors_gpus(cluster, image):
    devices = [{"resource": kind, "address": f"{kind}={name}", "names": [name], "switches": ["0000:18:00.0"]}
               for kind, name in [("intel.com/gpu", "card0"), ("amd.com/gpu", "0"), ("amd.com/gpu", "1")]]
    cluster.add_manager()
    start_fleet(cluster, [{"name": "m", "cpu_milli": 4000, "memory_mib": 1024, "efficiency_cpus": "2-3",
                           "devices": devices}])
    [task] = run(cluster, "train", "--gpus", "all", image)
    assert task["devices"] == ["amd.com/gpu=0", "amd.com/gpu=1"]
    picture = cluster.ctl("node", "topology")
    assert "[0.] [1.] (2.) (3.)" in picture and "efficiency cores: 2-3" in picture
    assert "amd.com/gpu, under switch 0000:18:00.0" in picture
    cluster.try_ctl("service", "create", "--detach", "--name", "named", "--gpus", "device=7", image)
    assert "needs 7 of any vendor's gpu, and m offers none" in cluster.try_ctl("service", "explain", "named").stdout
