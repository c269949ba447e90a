"""Fetching, unpacking, sharing, listing and removing images."""

import os
import random
import shutil
import subprocess
import tarfile

import pytest
from helpers import assert_sentence, running, tasks
from images import needs_containers
from mixed import NEW
from pulling import base, deployed, push, root_of, seen, start

from tools.rig.cluster import is_alive, wait_for
from tools.rig.layered import FakeRegistry, archive
from tools.rig.registry import ARCHITECTURE

pytestmark = needs_containers
FOLDER = {"type": tarfile.DIRTYPE, "mode": 0o755}


@pytest.fixture
def registry():
    with FakeRegistry() as made:
        yield made


def noise(size, seed=0):
    return archive({f"noise{seed}": random.Random(seed).randbytes(size)})


def stored(agent, kind):
    return sorted((agent.directory / kind).glob("*"))


def age(agent, seconds):
    for image in stored(agent, "images"):
        os.utime(image, (image.stat().st_mtime - seconds,) * 2)


def test_only_a_changed_layer_is_fetched_and_unpacked(small, registry):
    deployed(small, {name: {"image": push(registry, name, name)} for name in ("one", "two", "three")})
    shared = registry.layers_of("one")[0]
    assert registry.times_fetched(shared) == 1 and len(stored(small.agents[0], "layers")) == 4
    registry.requests.clear()
    push(registry, "one", "changed")
    small.ctl("service", "update", "--force", "s_one")
    assert seen(small, "s_one") == ["changed"] and len(stored(small.agents[0], "layers")) == 5
    assert [registry.times_fetched(layer) for layer in registry.layers_of("one")] == [0, 1]
    assert [kind for kind, _ in registry.requests].count("manifests") == 2

    images = small.json("image", "ls")
    assert [(image["names"], image["services"]) for image in images if image["services"]] == [
        ([f"{registry.address}/{name}"], [f"s_{name}"]) for name in ("one", "three", "two")]
    assert len(images) == 4 and all(image["size_bytes"] > len(base()) / 2 and image["layers"] == 2 for image in images)
    assert registry.tags["two"][7:19] in small.ctl("image", "ls", "--node", "a1")
    assert sorted(small.ctl("image", "ls", "-q").split()) == sorted(image["digest"][7:19] for image in images)
    assert_sentence(small.try_ctl("image", "prune"), 2, "each node removes the images")

    small.ctl("service", "rm", "s_two", "s_three")
    wait_for(lambda: age(small.agents[0], 3601) or len(stored(small.agents[0], "layers")) == 2, "unused layers to go")
    assert seen(small, "s_one") == ["changed"] and len(small.json("image", "ls")) == 1


def test_the_image_of_a_scheduled_job_is_kept_between_its_runs(small, registry):
    def names():
        return [name.split("/")[1] for image in small.json("image", "ls") for name in image["names"]]

    job = ["service", "create", "--mode", "replicated-job", "--name"]
    small.ctl(*job, "once", push(registry, "once", "once", Cmd=["true"]))
    small.ctl(*job, "yearly", "--schedule", "@yearly", push(registry, "yearly", "yearly", Cmd=["true"]))
    small.ctl("service", "update", "--force", "yearly")
    wait_for(lambda: age(small.agents[0], 3601) or "once" not in names(), "the other image to go", every_s=0.5)
    assert names() == ["yearly"]
    wait_for(lambda: age(small.agents[0], 36 * 86400) or not names(), "it to go at last")


def test_layers_add_up_as_the_image_format_says(small, registry):
    again = archive({"twice": "again"})
    layers = [base(),
              archive({"gone": "", "hidden": FOLDER, "hidden/old": "", "data": FOLDER, "data/low": "", "data/gone": "",
                       "real": {**FOLDER, "mode": 0o750, "uid": 1234}, "first": "linked", "becomes-folder": "",
                       "link": {"type": tarfile.SYMTYPE, "linkname": "/real"}}),
              again,
              archive({".wh.gone": "", ".wh.twice": "", "hidden/.wh..wh..opq": "", "hidden/new": "",
                       "data/.wh.gone": "", "data/high": "", "link/through": "through", "becomes-folder": FOLDER,
                       "second": {"type": tarfile.LNKTYPE, "linkname": "first"},
                       "etc/passwd": "late:x:1234:1234::/:/bin/sh\n"}),
              again, *(archive({f"many{number}": ""}) for number in range(55))]
    [task] = start(small, "web", registry.push("web", layers, is_docker=True, User="late"),
                   "--mount", "src=v,dst=/data")
    root = root_of(task)
    assert root.parent.stat().st_uid == 1234
    assert not (root / "gone").exists() and os.listdir(root / "hidden") == ["new"]
    assert (root / "becomes-folder").is_dir()
    assert [(root / name).read_text() for name in ("real/through", "second", "twice")] == ["through", "linked", "again"]
    assert ((root / "real").stat().st_mode & 0o777, (root / "real").stat().st_uid) == (0o750, 1234)
    assert (root / "bin/busybox").stat().st_nlink == 1 and len(list(root.glob("many*"))) == 55
    assert sorted(os.listdir(small.agents[0].directory / "volumes/v/data")) == ["high", "low"]


def test_compressions_and_architectures(small, registry):
    for compression in ("zstd", ""):
        start(small, f"c{compression}", push(registry, f"c{compression}", compression, compression=compression))
        assert seen(small, f"c{compression}") == [compression]
    foreign = registry.add_manifest([base(), archive({"which": "foreign"})], architecture="wasm")
    native = registry.add_manifest([base(), archive({"which": "native"})])
    [task] = start(small, "both", registry.push_index("both", [foreign, native]))
    assert (seen(small, "both"), task["image_digest"]) == (["native"], registry.tags["both"])
    for name, image in [("alone", registry.tag("alone", foreign)),
                        ("listed", registry.push_index("listed", [foreign]))]:
        assert_sentence(small.try_ctl("service", "create", "--name", name, image), 1,
                        f"it is built for linux/wasm, and this node is linux/{ARCHITECTURE}")


def test_a_damaged_layer_is_refused_and_not_kept(small, registry):
    image = registry.push("cut", [base(), noise(5000)[:2000]])
    assert_sentence(small.try_ctl("service", "create", "--name", "cut", image), 1, "layer 2", "unexpected EOF")
    image = push(registry, "swapped", "honest", compression="")
    registry.blobs[registry.layers_of("swapped")[1]] = archive({"which": "forged"})
    assert_sentence(small.try_ctl("service", "create", "--name", "swapped", image), 1, "did not match")
    assert small.json("image", "ls") == [] and not list(small.agents[0].directory.glob("layers/*/files/[nw]*"))


@pytest.mark.parametrize("pattern", ["images/*", "layers/*", "layers/*/files"])
def test_what_was_deleted_is_fetched_again(small, registry, pattern):
    start(small, "web", push(registry, "web", "here"))
    small.ctl("service", "scale", "web=0")
    for path in small.agents[0].directory.glob(pattern):
        shutil.rmtree(path)
    small.ctl("service", "scale", "web=1")
    assert seen(small, "web") == ["here"]


def test_stalled_pulls_hold_nothing_up_and_end_with_their_services(small, registry):
    names = [f"stuck{number}" for number in range(9)]
    for number, name in enumerate(names):
        image = registry.push(name, [base(), noise(1 << 20, number)])
        registry.stalling.add(registry.layers_of(name)[1])
        small.ctl("service", "create", "-d", "--name", name, image)
        shared = registry.layers_of(name)[0]
        wait_for(lambda: list(small.agents[0].directory.glob(f"scratch/*/blobs/sha256/{shared[7:]}")), "the base layer")
    wait_for(lambda: len(registry.stalled) == len(names), "every pull to stall")
    start(small, "free", push(registry, "free", "free"), "--mount", "src=v,dst=/data")
    assert len(registry.stalled) == len(names) and registry.times_fetched(shared) == 1
    wait_for(lambda: "% of " in tasks(small, "stuck0")[0]["message"], "progress")
    assert f"stuck0.1: pulling {registry.address}/stuck0: " in small.try_ctl("--timeout", "1s", "service", "scale",
                                                                             "stuck0=1").stderr
    small.ctl("service", "rm", *names[1:])
    wait_for(lambda: len(registry.stalled) == 1, "the pulls to end with their services")
    registry.stalling.clear()
    small.ctl("service", "scale", "stuck0=1")
    assert running(small, "stuck0")[0]["message"] == ""
    wait_for(lambda: not stored(small.agents[0], "scratch"), "the partial downloads to go")


def test_a_stalled_pull_times_out(cluster, registry):
    cluster.add_manager()
    cluster.add_agent("--pull-timeout", "3s")
    image = push(registry, "web", "web")
    registry.stalling.add(registry.layers_of("web")[0])
    assert_sentence(cluster.try_ctl("service", "create", "--name", "web", image), 1, "the registry sent nothing for 3s")


def test_unused_images_go_when_the_disk_fills(cluster, registry):
    def names():
        return {name.split("/")[1] for image in cluster.json("image", "ls") for name in image["names"]}

    def use(name, seed):
        start(cluster, name, registry.push(name, [base(), noise(12 << 20, seed)]))
        cluster.ctl("service", "rm", name)

    # The agent's data directory is a small disk, in a mount namespace of its own.
    cluster.add_manager()
    agent = cluster.new_agent()
    agent.directory.mkdir()
    agent.programs = cluster.root / "bin"
    agent.programs.mkdir()
    script = 'mount -t tmpfs -o size=80m disk "$0" && echo && exec cat'
    holder = subprocess.Popen(["unshare", "--mount", "sh", "-c", script, agent.directory],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with holder:
        assert holder.stdout.readline()
        wrapper = agent.programs / "paddock"
        wrapper.write_text(f'#!/bin/sh\nexec nsenter -t {holder.pid} --mount {cluster.programs}/paddock "$@"\n')
        wrapper.chmod(0o755)
        cluster.start_agent(agent)
        real, agent.directory = agent.directory, root_of({"pid": holder.pid}) / agent.directory.relative_to("/")
        try:
            start(cluster, "kept", push(registry, "kept", "kept"))
            use("first", 1)
            age(agent, 600)
            use("second", 2)
            age(agent, 600)
            assert names() == {"kept", "first", "second"}
            use("third", 3)
            assert names() == {"kept", "second", "third"}, "a pull makes room for itself, and takes the oldest"
            disk = os.statvfs(agent.directory)
            (agent.directory / "filling").write_bytes(bytes(disk.f_bavail * disk.f_frsize - (1 << 20)))
            wait_for(lambda: age(agent, 20) or "second" not in names(), "an unused image to go")
            wait_for(lambda: os.statvfs(agent.directory).f_bavail * disk.f_frsize > 12 << 20, "its room to be free")
            assert seen(cluster, "kept") == ["kept"] and "kept" in names()
        finally:
            agent.directory = real
            agent.stop()
            assert agent.spawn("--stop-tasks").wait() == 0


def test_image_ls_asks_through_every_manager_and_names_what_it_leaves_out(cluster, registry):
    cluster.grow(managers=2, agents=2)
    start(cluster, "web", push(registry, "web", "web"), "--mode", "global")
    assert [image["node"] for image in cluster.json("image", "ls")] == ["a1", "a2"]
    cluster.agents[0].stop()
    cluster.ctl("node", "update", "--availability", "pause", "a1")
    result = cluster.try_ctl("image", "ls")
    assert_sentence(result, 0, "the images of a1 are left out")
    assert "a2" in result.stdout
    assert_sentence(cluster.try_ctl("image", "ls", "--node", "a9"), 1, "a9")


def test_images_of_1_0_go_on_working(clusters, old, registry):
    cluster = clusters(old).grow(managers=1, agents=1)
    [agent], image = cluster.agents, push(registry, "web", "flat")
    [task] = start(cluster, "web", image)
    [flat] = stored(agent, "images")
    cluster.programs = NEW
    for daemon in (cluster.managers[0], agent):
        cluster.restart(daemon, NEW)
    registry.is_down = True
    cluster.ctl("service", "scale", "web=2")
    assert seen(cluster, "web") == ["flat", "flat"] and is_alive(task["pid"]) and stored(agent, "images") == [flat]
    [listed] = wait_for(lambda: cluster.json("image", "ls"), "the cluster's version to rise")
    assert (listed["names"], listed["digest"], listed["services"]) == ([image], registry.tags["web"], ["web"])

    registry.is_down = False
    cluster.ctl("service", "update", "--image", push(registry, "web", "layered"), "web")
    wait_for(lambda: age(agent, 3601) or not flat.exists(), "the unused image to go")
    cluster.restart(agent, old)
    cluster.ctl("service", "scale", "web=3")
    assert seen(cluster, "web") == ["layered"] * 3
