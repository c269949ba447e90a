"""What to offer for an option's value or an operand, judged by its name in the help."""

import re
from dataclasses import dataclass

from tools.packaging.manual.commands import Command, Option

FILES = {"FILE", "FILE|-", "BACKUP", "DIR"}
LISTED = {"SERVICE", "TASK", "NODE", "MANAGER", "NETWORK", "CONTEXT", "SECRET", "VOLUME"}


@dataclass(frozen=True)
class Offer:
    kind: str = "nothing"  # or files; or words; or names, those that `ctl WORD ls` prints
    words: str = ""


def offer_for(placeholder: str) -> Offer:
    if placeholder in FILES:
        return Offer("files")
    if placeholder in LISTED:
        return Offer("names", placeholder.lower())
    words = [part for part in placeholder.split("|") if re.fullmatch(r"[a-z][a-z-]*", part)]
    return Offer("words", " ".join(words)) if words and "[" not in placeholder else Offer()


def offer_for_option(option: Option) -> Offer:
    return Offer("files") if option.name in ("socket", "context") else offer_for(option.value)


def offers_for_operands(command: Command) -> list[Offer]:
    """One for each position. The last holds for all that follow."""
    if command.children:
        return [Offer("words", " ".join(child.word for child in command.children)), Offer()]
    # Options that the usage shows are no operands, and nothing is known of what follows a choice or a command.
    usage = re.sub(r"\[[^]]*--\w[^]]*\]|\[OPTIONS\]|--?\w[\w-]* \S+", "", command.usage)
    offers = []
    for word in re.split(r"\(|\[?--", usage)[0].split():
        placeholder = word.strip("[].")
        if placeholder == "NAME" and command.word not in ("create", "deploy"):
            offers.append(Offer("names", command.name.split()[1]))
        else:
            offers.append(offer_for(placeholder.partition("=")[0]))
        if "..." in word:
            return offers
    return [*offers, Offer()]
