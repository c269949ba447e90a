"""What the benchmarks ask of an orchestrator with three managers and three workers."""

from typing import NamedTuple, Protocol

MANAGERS = ("m1", "m2", "m3")
WORKERS = ("a1", "a2", "a3")


class Writes(NamedTuple):
    counts: list[int]  # of acknowledged writes, by client
    seconds: float
    median_s: float


class Launcher(Protocol):
    def start_command(self, tag: int, count: int) -> list[str]:
        """A command line that asks for so many `sleep TAG` and does not wait for them."""

    def remove(self, tag: int) -> None:
        """Returns once the tasks and what supervised them are gone."""


class Product(Launcher, Protocol):
    def daemons(self, node: str) -> list[int]:
        """The processes that a node has when it runs no task."""

    def supervisors(self, tasks: set[int]) -> set[int]:
        """The processes that the workers run to supervise `tasks`, which must be all of their tasks."""

    def write(self, prefix: str, clients: int, duration_s: int) -> Writes:
        """Client N writes 1, 2, 3... under the key PREFIX-N, through the leader."""

    def read_back(self, keys: list[str]) -> list[int]:
        """The last number that was written under each key. The keys may be gone afterwards."""
