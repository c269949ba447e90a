"""Makes the man pages, the completions and the command reference from the programs' own command tables."""

import argparse
from pathlib import Path

from tools.packaging.manual import bash, man, markdown, zsh
from tools.packaging.manual.commands import Command, read_program, read_version


def shared_files(programs: list[Command], version: str) -> dict[str, str]:
    """Returns the text of each man page and completion, by its path beneath PREFIX/share."""
    files = {f"man/man1/{name}.1": page for name, page in man.pages(programs, version).items()}
    for program in programs:
        files[f"bash-completion/completions/{program.name}"] = bash.completion(program)
        files[f"zsh/site-functions/_{program.name}"] = zsh.completion(program)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.packaging.manual", description=__doc__)
    parser.add_argument("programs", type=Path, help="the directory of paddock and ctl")
    parser.add_argument("what", choices=["share", "reference"])
    parser.add_argument("target", type=Path, help="the share directory, or the reference's file")
    arguments = parser.parse_args()
    programs = [read_program(arguments.programs / name) for name in ("paddock", "ctl")]
    if arguments.what == "reference":
        arguments.target.write_text(markdown.reference(programs))
        return
    for place, text in shared_files(programs, read_version(arguments.programs / "paddock")).items():
        path = arguments.target / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


main()
