"""Benchmarks' figures as Markdown tables."""

from statistics import median
from typing import NamedTuple

Figures = dict[str, list[float]]  # the runs of each measure
PADDOCK = "Paddock"
EITHER = ("Swarm", "Nomad")


class Contest(NamedTuple):
    key: str
    title: str
    rivals: tuple[str, ...]  # the ratio is to the best of these
    more_is_better: bool = False


CONTESTS = [
    Contest("writes_one", "Small writes a second, 1 client", EITHER, more_is_better=True),
    Contest("writes_many", "Small writes a second, 64 clients", ("Nomad",), more_is_better=True),
    Contest("write_latency", "A lone write's median, ms", EITHER),
    Contest("start_one", "Command to 1 running process, ms", EITHER),
    Contest("start_crowd", "Command to 100 running processes, s", EITHER),
    Contest("manager_rss", "Idle manager, RSS in MiB", ("Nomad",)),
    Contest("agent_rss", "Idle agent, RSS in MiB", ("Nomad",)),
    Contest("task_pss", "Supervising processes, PSS a task in KiB", ("Swarm",)),
]
# What is measured for Paddock alone, by key.
TITLES = {
    "two_syncs": "Two syncs of the disk, back to back, ms",
    "write_in_syncs": "A lone write's median, times those two syncs",
    "shared_syncs": "Three bare processes each sync a commit's pages at once, ms",
    "ctl_returns": "Command to 100 running processes, until `ctl` returns, s",
    "bare_start": "A shell starts 100 bare processes, s",
    "containers": "Command to 100 running containers on a network, s",
    "bare_containers": "The bare OCI runtime starts the same 100, s",
    "idle_cpu": "Idle agent with 100 tasks and their shims, % of a core",
    "failover": "Leader kill to next accepted write, s",
}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cell(runs: list[float]) -> str:
    least, most = number(min(runs)), number(max(runs))
    return number(median(runs)) + ("" if least == most else f" ({least}-{most})")


def contest_row(contest: Contest, results: dict[str, Figures]) -> list[str]:
    ours = median(results[PADDOCK][contest.key])
    theirs = {name: median(results[name][contest.key]) for name in contest.rivals if name in results}
    ratios = {name: ours / value if contest.more_is_better else value / ours for name, value in theirs.items()}
    ratio = ""
    if ratios:
        best = min(ratios, key=lambda name: ratios[name])
        ratio = f"{number(ratios[best])} ({best})"
    return [contest.title, *(cell(figures[contest.key]) for figures in results.values()), ratio]


def print_table(head: list[str], rows: list[list[str]]) -> None:
    if rows:
        print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |")


def print_tables(results: dict[str, Figures]) -> None:
    ours = dict(results[PADDOCK])
    if "two_syncs" in ours:
        ours["write_in_syncs"] = [median(ours["write_latency"]) / median(ours["two_syncs"])]
    print_table(["Median (range)", *results, "Times better"],
                [contest_row(contest, results) for contest in CONTESTS if contest.key in ours])
    print_table(["Median (range)", PADDOCK],
                [[title, cell(ours[key])] for key, title in TITLES.items() if key in ours])
