"""How soon each page of the web view is drawn in a large cluster, and what it costs a manager while it is open."""

import argparse
import statistics
import time
from contextlib import closing

from tools.bench.figures import cpu_s, seconds
from tools.bench.regions import deploy_s, service, simulated_cluster
from tools.rig.browser import Browser, serving
from tools.rig.cluster import Cluster

SERVICES = 100
TASKS_A_NODE = 10
LOADS = 5
# Each page's fragment, and an element that it has only once it is drawn.
PAGES = {
    "Overview": ("", ".events"),
    "Map, by region": ("map?group=region", "a.tile"),
    "A service": ("services/s_a0", "td"),
    "Its logs": ("services/s_a0/logs", "[aria-label=Logs]"),
    "A waiting service": ("services/stuck", ".funnel"),
    "A node": ("nodes/n0", ".machine"),
}
# The milliseconds from the start of the navigation until the frame after the element appears.
DRAWN_MS = """new Promise((resolve) => {
    const look = () => requestAnimationFrame(document.querySelector("%s")
        ? () => setTimeout(() => resolve(performance.now())) : look);
    look();
})"""


def drawn_s(browser: Browser, url: str, selector: str) -> float:
    browser.open("about:blank")
    browser.open(url)
    return float(browser.evaluate(DRAWN_MS % selector)) / 1000


def percents_of_a_core(cluster: Cluster, watch_s: float) -> list[float]:
    before = [cpu_s(manager.pid) for manager in cluster.managers]
    taken_s = seconds(lambda: time.sleep(watch_s))
    return [(cpu_s(manager.pid) - earlier) * 100 / taken_s for manager, earlier in zip(cluster.managers, before)]


def measure(cluster: Cluster, browser: Browser, url: str, watch_s: float) -> None:
    """A manager's idle load drifts, so each page is compared with the time just before it."""
    for name, (fragment, selector) in PAGES.items():
        browser.open("about:blank")
        idle = percents_of_a_core(cluster, watch_s)
        times = [drawn_s(browser, f"{url}#/{fragment}", selector) for _ in range(LOADS)]
        added = max(busy - before for busy, before in zip(percents_of_a_core(cluster, watch_s), idle))
        if "Live" not in browser.see(".top") or browser.errors:
            raise RuntimeError(f"{name} did not stay up to date: {browser.errors}")
        print(f"| {name} | {times[0]:.2f} s | {statistics.median(times):.2f} s | {max(idle):.1f}% | {added:.1f}% |",
              flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10000)
    parser.add_argument("--seconds", type=float, default=20, help="how long each page is watched")
    options = parser.parse_args()
    replicas = options.nodes * TASKS_A_NODE // SERVICES
    with simulated_cluster(options.nodes) as cluster:
        deploy_s(cluster, {f"a{number}": service(replicas, {}) for number in range(SERVICES)})
        cluster.ctl("service", "create", "-d", "--name", "stuck", "--reserve-memory", "1000G",
                    "--process", "--", "true")
        with closing(Browser()) as browser, serving(cluster, "--socket", cluster.socket()) as (url, _):
            print(f"{options.nodes:,} nodes and {SERVICES * replicas:,} tasks.\n")
            print("| Page | First drawn in | Median | Busiest manager, idle | Most added to a manager |\n"
                  "|---|---|---|---|---|")
            measure(cluster, browser, url, options.seconds)


if __name__ == "__main__":
    main()
