"""`ctl task cp`, and the options of `ctl task exec`, in containers and in processes."""

import io
import os
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

from helpers import NOBODY, assert_sentence, create, running
from images import needs_containers, write_layout
from terminal import execute

from tools.rig.cluster import BIN, PATIENCE_S, wait_for

pytestmark = needs_containers


def start(cluster, *flags, command=("sleep", "600")):
    """Starts the container web.1, and returns its root as the kernel shows it."""
    image = write_layout(cluster.root / "image", StopSignal="SIGKILL")
    cluster.ctl("service", "create", "--name", "web", "--network", "none", *flags, image, *command)
    return Path(f"/proc/{running(cluster, 'web')[0]['pid']}/root")


def copy(cluster, *arguments, given=b""):
    result = subprocess.run([BIN / "ctl", "--socket", cluster.socket(), "task", "cp", *arguments], input=given,
                            capture_output=True, timeout=PATIENCE_S)
    result.stderr = result.stderr.decode()
    return result


def copied(cluster, *arguments, **how):
    result = copy(cluster, *arguments, **how)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def described(top):
    """Each file's type and mode, with its content and time, or the target of a link."""
    def describe(path):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return status.st_mode, content, path.is_symlink() or int(status.st_mtime)

    return {path.relative_to(top): describe(path) for path in [top, *top.rglob("*")]}


def make_tree(top):
    (top / "empty").mkdir(parents=True)
    (top / ("long" * 50)).mkdir()
    (top / ("long" * 50) / ("name" * 50)).write_text("deep")
    (top / "large").write_bytes(os.urandom(3_000_000))
    (top / os.fsdecode(b"odd \xff\n$(name)")).touch(0o600)
    (top / "link").symlink_to("/nowhere")
    os.utime(top / "large", (0, 1_000_000_000))
    (top / ("long" * 50)).chmod(0o555)
    return top


def stream(*entries):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, kind, link in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, link
            archive.addfile(entry)
    return data.getvalue()


def test_files_and_trees_go_both_ways_with_no_program_in_the_container(small, tmp_path):
    root = start(small, "--user", "app", "--mount", "type=tmpfs,target=/scratch")
    shutil.rmtree(root / "bin")
    assert execute(small, "web.1", "sh")[0] != 0
    tree = make_tree(tmp_path / "tree")
    for source, target, made in [(tree, "/tmp", "tmp/tree"), (tree, "/scratch/new", "scratch/new"),
                                 (f"{tree}/.", "other/", "other")]:
        copied(small, source, f"web.1:{target}")
        assert described(root / made) == described(tree)
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in (root / "other").rglob("*")} == {(1000, 1000)}
    copied(small, "web:/scratch/new", tmp_path / "back")
    assert described(tmp_path / "back") == described(tree) and (tmp_path / "back/large").stat().st_uid == 0

    (tmp_path / "file").write_text("one")
    os.chown(tmp_path / "file", 7, 8)
    (tmp_path / "file").chmod(0o4755)
    copied(small, tmp_path / "file", "web.1:/tmp/tree/large")
    copied(small, "-a", tmp_path / "file", "web.1:/tmp/")
    plain, kept = (root / "tmp/tree/large").stat(), (root / "tmp/file").stat()
    assert (plain.st_size, stat.S_IMODE(plain.st_mode)) == (3, 0o755)
    assert (stat.S_IMODE(kept.st_mode), kept.st_uid) == (0o4755, 7)
    with tarfile.open(fileobj=io.BytesIO(data := copied(small, "web.1:/tmp/file", "-"))) as archive:
        assert archive.extractfile("file").read() == b"one"
    copied(small, "-", "web.1:/scratch", given=data)
    assert (root / "scratch/file").read_text() == "one"


def test_a_failed_copy_says_why_and_loses_nothing(small, tmp_path):
    (mounted := tmp_path / "mounted").write_text("old")
    root = start(small, "--mount", "type=tmpfs,target=/small,tmpfs-size=1M", "--mount",
                 f"type=bind,source={mounted},target=/rw", "--mount", f"type=bind,source={mounted},target=/ro,readonly")
    tree = make_tree(tmp_path / "tree")
    (root / "small/large").write_text("old")
    for source, target, status, words in [
            (tree / "large", "web.1:/small", 1, "No space left"), (tree / "large", "web.1:/ro", 1, "Read-only"),
            (tree, "web.1:/small/large", 1, "Not a directory"), (mounted, "web.1:/none/", 1, "no directory /none/"),
            (mounted, "web.1:/none/file", 1, "No such file"), (mounted, "web.1:/dev/null", 1, "/dev/null"),
            (tree / "none", "web.1:/tmp", 1, "No such file"), ("web.1:/none", mounted, 1, "cannot read /none"),
            ("web.1:/bin", mounted, 1, "Not a directory"), ("web.1:/dev/zero", mounted, 1, "is a device"),
            ("web.9:/bin", tree, 1, "no task"), (mounted, tree, 2, "TASK:PATH"),
            ("web.1:/a", "web.1:/b", 2, "TASK:PATH"), ("web.1:/proc/1/environ", mounted, 1, "belongs to the kernel"),
            ("web.1:", tree, 2, "expected a path"), ("-", "web.1:/tmp", 1, "tar stream")]:
        assert_sentence(copy(small, source, target, given=b"not tar" * 100), status, words)
    assert os.listdir(root / "small") == ["large"]
    assert (root / "small/large").read_text() == mounted.read_text() == "old"
    copied(small, tree / "large", "web.1:/rw")
    assert mounted.read_bytes() == (root / "ro").read_bytes() == (tree / "large").read_bytes()
    os.mkfifo(root / "small/pipe")
    assert_sentence(copy(small, "web.1:/small", tmp_path), 0, "left out small/pipe")
    assert os.listdir(tmp_path / "small") == ["large"]


def test_links_lead_nowhere_outside_the_target(small, tmp_path):
    root = start(small)
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("the node's")
    before = described(outside)
    (root / "data").mkdir()
    (root / "data/absolute").symlink_to(outside)
    (root / "data/relative").symlink_to(f"../../../../../../../../../..{outside}")
    (root / "data/file").symlink_to(outside / "file")
    (mine := tmp_path / "file").write_text("mine")

    # In a path that is given, a link is followed as the container would follow it.
    for link in ("absolute", "relative"):
        assert_sentence(copy(small, f"web.1:/data/{link}/file", tmp_path / "got"), 1, "No such file")
        assert_sentence(copy(small, mine, f"web.1:/data/{link}/file"), 1, "No such file")
    assert_sentence(copy(small, "-L", "web.1:/data/file", tmp_path / "got"), 1, "No such file")
    assert_sentence(copy(small, mine, "web.1:/data/file"), 1, "symbolic link")
    (inside := root / outside.relative_to("/")).mkdir(parents=True)
    copied(small, mine, "web.1:/data/relative")
    copied(small, "-L", "web.1:/data/file", tmp_path / "got")
    assert (inside / "file").read_text() == (tmp_path / "got").read_text() == "mine"

    # Beneath the target, none is followed, on either side.
    copied(small, "web.1:/data", tmp_path)
    copied(small, "web.1:/data/absolute", tmp_path / "backup")
    assert os.readlink(tmp_path / "data/absolute") == os.readlink(tmp_path / "backup") == str(outside)
    for entries in [[("relative/new", tarfile.REGTYPE, "")], [("../new", tarfile.REGTYPE, "")],
                    [("up", tarfile.SYMTYPE, "/"), ("up/new", tarfile.REGTYPE, "")],
                    [("new", tarfile.LNKTYPE, "../etc/passwd")], [("new", tarfile.LNKTYPE, "relative/file")]]:
        assert copy(small, "-", "web.1:/data", given=stream(*entries)).returncode == 1
        assert not any(path.exists() for path in (root / "new", root / "data/new", inside / "new"))
    shutil.rmtree(root / "data")
    (root / "data/absolute").mkdir(parents=True)
    (root / "data/absolute/file").write_text("the container's")
    (root / "data/file").write_text("the container's")
    assert_sentence(copy(small, "web.1:/data", tmp_path), 1, "data/absolute", "Not a directory")
    assert_sentence(copy(small, "web.1:/data/absolute", tmp_path / "backup"), 1, "symbolic link")
    copied(small, "web.1:/data/file", tmp_path / "data")
    assert (tmp_path / "data/file").read_text() == "the container's" and described(outside) == before


def test_a_process_task_copies_and_runs_as_its_user(small):
    (work := small.root / "work").mkdir()
    os.chown(work, NOBODY, NOBODY)
    (private := small.root / "private").touch(0o600)
    create(small, "web", "-w", work, "-e", "A=task", "-e", "B=task")
    tree = make_tree(small.root / "tree")
    copied(small, tree, "web.1:.")
    assert described(work / "tree") == described(tree) and (work / "tree/large").stat().st_uid == NOBODY
    copied(small, "web.1:tree", small.root / "back")
    assert described(small.root / "back") == described(tree)
    assert_sentence(copy(small, f"web.1:{private}", small.root / "got"), 1, "Permission denied")
    assert_sentence(copy(small, private, f"web.1:{small.root}/new"), 1, "Permission denied")
    assert execute(small, "-u", "0:5", "-e", "A=a b", "-e", "TERM", "-w", "/usr", "web", "sh", "-c",
                   "echo $(id -u) $(id -G) $A $B $TERM $PWD $HOME") == (0, b"0 5 a b task vt100 /usr /root\n", b"")


def test_a_command_in_a_container_takes_a_user_and_returns_by_itself(cluster):
    cluster.add_manager()
    cluster.add_agent()
    root = start(cluster, "--user", "app", "--group", "9", "-e", "A=task")
    with (root / "etc/passwd").open("a") as accounts:
        accounts.write("late:x:77:78::/late:/bin/sh\n")
    script = "echo $(id -u) $(id -G) $HOME $A $PWD $(grep CapEff /proc/self/status) >/dev/stdout"
    for flags, expected in [("", "1000 1000 9 2000 /home/app task / CapEff: 0000000000000000"),
                            ("-u root -e A=b -w /tmp", "0 0 9 /root b /tmp CapEff: 00000000a80425fb"),
                            ("-u late", "77 78 9 /late task / CapEff: 0000000000000000"),
                            ("-u 5:extra -e HOME=/h", "5 2000 9 /h task / CapEff: 0000000000000000")]:
        assert execute(cluster, *flags.split(), "web.1", "sh", "-c", script) == (0, f"{expected}\n".encode(), b"")
    for flags, status, words in [("-u none", 1, "no user none"), ("-w tmp", 2, "absolute"), ("-e =a", 2, "--env")]:
        assert_sentence(cluster.try_ctl("task", "exec", *flags.split(), "web.1", "true"), status, words)
    assert_sentence(cluster.try_ctl("task", "exec", "web.1", "-u", "root", "true"), 2, "before the task")

    for flags in ([], ["-t"]):
        status, said, _ = execute(cluster, *flags, "web.1", "sh", "-c", "trap '' HUP; sleep 600 & echo $!; exit 3")
        assert status == 3
        wait_for(lambda: (root / f"proc/{int(said)}/cmdline").read_text() == "sleep\x00600\x00", "it to run on")


def test_an_older_agent_or_manager_is_sent_nothing_that_it_would_drop(clusters, old):
    cluster = clusters(old).grow(managers=1, agents=1)
    cluster.programs = BIN
    [agent] = cluster.agents
    cluster.restart(agent, BIN)
    first, second = cluster.managers[0], cluster.add_manager()
    create(cluster, "web", "-u", "root")
    mark = cluster.root / "mark"

    def assert_refused(words):
        for command in (["exec", "-u", "nobody", "web.1", "touch", mark], ["cp", "web.1:/etc/passwd", mark]):
            assert_sentence(cluster.try_ctl("task", *command, via=second), 1, "needs Paddock 1.1.0", words)
        assert not mark.exists() and cluster.ctl("task", "exec", "web.1", "id", "-u", via=second) == "0\n"

    assert_refused("a1 is connected to no manager that runs it")
    cluster.restart(first, BIN)
    cluster.restart(agent, old)
    wait_for(lambda: cluster.try_ctl("task", "exec", "web.1", "true", via=second).returncode == 0)
    assert_refused("its node a1 runs 1.0.0")
