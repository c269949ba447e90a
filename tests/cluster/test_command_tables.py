"""What is made from the command tables: the reference, the man pages, and completion in real shells."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager

import pytest
from helpers import REPOSITORY, create

from tools.packaging.manual.commands import read_program
from tools.rig.cluster import BIN, PATIENCE_S

# Ctrl-T prints the line as it stands, and empties it.
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], r"""
        source {share}/bash-completion/completions/ctl; source {share}/bash-completion/completions/paddock
        report() {{ printf '\n<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }}; bind -x '"\C-t": report'"""),
    "zsh": (["zsh", "-f"], r"""
        fpath=({share}/zsh/site-functions $fpath); autoload -U compinit; compinit -u -D; bindkey -e
        report() {{ printf '\n<<%s>>\n' "$BUFFER"; BUFFER=; }}; zle -N report; bindkey '^T' report"""),
}
# What is typed before a tab, and what that adds.
COMPLETIONS = {
    "paddock man": "ager",
    "paddock --vers": "ion",
    "paddock dev --man": "agers",
    "paddock agent --label a=b --log-level w": "arning",
    "paddock dev --log-format=j": "son",
    "paddock simulate stack.": "yml",
    "ctl serv": "ice",
    "ctl --format json --timeout 5s service sc": "ale",
    "ctl --format j": "son",
    "ctl stack deploy --pru": "ne",
    "ctl stack deploy -c stack.": "yml",
    "ctl service create --name web -p 80:80 --numa sin": "gle",
    "ctl service create --name stack.": "",
    "ctl cluster token w": "orker",
    "ctl cluster token worker w": "",
    "ctl service logs -f websh": "op",
    "ctl service rm other websh": "op",
    "ctl task ls --node a": "1",
    "ctl task exec websh": "op.1",
    "ctl task exec webshop.1 ls --sta": "",
    "ctl service create --process -- ls --nam": "",
    "ctl --socket nowhere service rm websh": "",
}


def generate(what, target):
    subprocess.run(["/usr/bin/python3", "-m", "tools.packaging.manual", BIN, what, target], cwd=REPOSITORY, check=True)
    return target


def test_the_reference_is_current(tmp_path):
    made = generate("reference", tmp_path / "reference.md").read_text()
    assert made == (REPOSITORY / "docs/reference.md").read_text(), "run `make reference`"


def test_the_man_pages_have_all_that_help_has(cluster, tmp_path):
    shown = {}
    for page in (generate("share", tmp_path) / "man/man1").iterdir():
        result = subprocess.run(["man", "--warnings", "-l", page], text=True, capture_output=True,
                                env={"PATH": os.defpath, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
        assert (result.returncode, result.stderr) == (0, "")
        shown[page.stem] = result.stdout
    for program in ("paddock", "ctl"):
        for command in read_program(BIN / program).walk():
            *page, _ = words = command.name.split()
            if not command.children:
                text = shown["-".join(page)] + shown[program]
                options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", cluster.run(*words, "--help").stdout, re.MULTILINE)
                assert command.name in text and set(options) <= set(re.findall(r"--[\w-]+", text))
                assert sorted(options) == sorted(f"--{option.name}" for option in command.options + command.inherited)


@contextmanager
def interactive(command, set_up, **options):
    """Gives a function that types, and returns the line that the shell then holds."""
    def line_after(typed):
        os.write(ours, typed.encode() + b"\x14")
        seen = b""
        while not (found := re.search(rb"\n<<(.*)>>\r?\n", seen)):
            assert select.select([ours], [], [], PATIENCE_S)[0], seen
            seen += os.read(ours, 4096)
        return found[1].decode()

    ours, theirs = pty.openpty()
    shell = subprocess.Popen(["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, **options)
    try:
        line_after(f"source {set_up}\n")
        yield line_after
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(small, shell, tmp_path):
    create(small, "webshop")
    command, set_up = SHELLS[shell]
    (tmp_path / "set-up").write_text(set_up.format(share=generate("share", tmp_path / "share")))
    (tmp_path / "stack.yml").touch()
    environment = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(tmp_path), "TERM": "dumb",
                   "PADDOCK_SOCKET": str(small.socket())}
    with interactive(command, tmp_path / "set-up", cwd=tmp_path, env=environment) as line_after:
        assert {typed: line_after(typed + "\t").removeprefix(typed).strip("= ") for typed in COMPLETIONS} == COMPLETIONS
