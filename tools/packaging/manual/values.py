"""Chooses what completion offers for an option's value or an operand, by its placeholder in the help."""

import re
from dataclasses import dataclass

from tools.packaging.manual.commands import Command, Option

FILES = {"FILE", "FILE|-", "BACKUP", "DIR"}
LISTED = {"SERVICE", "TASK", "NODE", "MANAGER", "NETWORK", "CONTEXT", "SECRET", "VOLUME"}


@dataclass(frozen=True)
class Offer:
    kind: str = "nothing"  # or "files", "words", or "names" for those that `ctl WORD ls` prints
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
    """Returns an offer for each operand's position. The last one also applies to all later positions."""
    if command.children:
        return [Offer("words", " ".join(child.word for child in command.children)), Offer()]
    # Drop the options from the usage line, and stop at a choice or a command, after which nothing is known.
    usage = re.sub(r"\[[^]]*--\w[^]]*\]|\[OPTIONS\]|--?\w[\w-]* \S+", "", command.usage)
    offers = []
    for word in re.split(r"\(|\[?--", usage)[0].split():
        placeholder = word.strip("[].")
        if placeholder == "NAME" and command.word not in ("create", "deploy"):
            offers.append(Offer("names", command.name.split()[1]))
        elif command.word == "cp":
            offers.append(Offer("files"))
        else:
            offers.append(offer_for(placeholder.partition("=")[0]))
        if "..." in word:
            return offers
    return [*offers, Offer()]
