"""How fast kube-scheduler drains a backlog of pods: python3 -m tools.bench.peers.kube

Node i has 32 CPUs, 128 GiB and room for 110 pods, and is in region i % 10. In the first five regions 1,000 residents
are already bound. The backlog, `web`, exists before the scheduler starts. Every pod asks for 0.1 CPUs and 128 MiB, and
every rule is by region:

    plain            no rule
    spread-*         web spreads with a skew of at most 1
    affinity-*       web goes near the residents
    anti-*           web avoids the residents
    existing-anti-*  the residents avoid web

A soft rule has weight 100. The clock runs from when the scheduler begins, with its caches filled, until a watch has
seen the last binding.
"""

import argparse
import json
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import Iterator, Optional

from tools.bench.peers.api import Json
from tools.bench.peers.host import lacking
from tools.bench.peers.kube_plane import PROGRAMS, ControlPlane

CASES = ["plain", *(f"{rule}-{form}" for form in ("hard", "soft")
                    for rule in ("spread", "affinity", "anti", "existing-anti"))]
REGION_LABEL = "topology.kubernetes.io/region"
REGIONS = 10
RESIDENT_REGIONS = 5
RESIDENTS = 1000
SOFT_STRAYS = 0.1  # the share of pods that other scores may draw away from a soft rule
PODS = "/api/v1/namespaces/default/pods"
WEB = f"{PODS}?labelSelector=app%3Dweb"
BOUND_WEB = f"{WEB}&fieldSelector=spec.nodeName%21%3D"


def why_unavailable() -> Optional[str]:
    return lacking(PROGRAMS)


def is_available() -> bool:
    return why_unavailable() is None


def node(number: int) -> Json:
    resources = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    name = f"node-{number:05d}"
    labels = {"kubernetes.io/hostname": name, REGION_LABEL: f"r{number % REGIONS}"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
            "status": {"capacity": resources, "allocatable": resources}}


def pod(app: str, number: int, spec: Json) -> Json:
    container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}
    # Without a kubelet, only a deletion with no grace period finishes.
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"{app}-{number}", "labels": {"app": app}},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **spec}}


def affinity(kind: str, app: str, hard: bool) -> Json:
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": REGION_LABEL}
    if hard:
        return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    return {"affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [
        {"weight": 100, "podAffinityTerm": term}]}}}


def rules(case: str) -> tuple[Json, Json]:
    """The residents' and web's."""
    if case not in CASES:
        raise ValueError(f"{case} is not one of {', '.join(CASES)}")
    rule, _, form = case.rpartition("-")
    hard = form == "hard"
    spread = {"maxSkew": 1, "topologyKey": REGION_LABEL, "labelSelector": {"matchLabels": {"app": "web"}},
              "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway"}
    web = {"spread": {"topologySpreadConstraints": [spread]}, "affinity": affinity("podAffinity", "resident", hard),
           "anti": affinity("podAntiAffinity", "resident", hard)}
    return affinity("podAntiAffinity", "web", hard) if rule == "existing-anti" else {}, web.get(rule, {})


def obeys(case: str, counts: list[int]) -> bool:
    """Given the pods in each region."""
    rule, _, form = case.rpartition("-")
    slack = SOFT_STRAYS * sum(counts) if form == "soft" else 0
    if rule == "spread":
        return max(counts) - min(counts) <= 1 + slack / REGIONS
    unwanted = counts[RESIDENT_REGIONS:] if rule == "affinity" else counts[:RESIDENT_REGIONS]
    return case == "plain" or sum(unwanted) <= slack


class Cluster:
    """Keeps its nodes from case to case, and its residents while their rules stay. Each case has a new scheduler."""

    def __init__(self, plane: ControlPlane, nodes: int) -> None:
        self.plane = plane
        made = [node(number) for number in range(nodes)]
        plane.create_all("/api/v1/nodes", made)
        self.region_of = {each["metadata"]["name"]: number % REGIONS for number, each in enumerate(made)}
        self.resident_rules: Optional[Json] = None

    def settle_residents(self, wanted: Json) -> None:
        if wanted == self.resident_rules:
            return
        homes = [name for name, region in self.region_of.items() if region < RESIDENT_REGIONS]
        self.plane.call("DELETE", PODS)
        self.plane.create_all(PODS, [pod("resident", number, {"nodeName": homes[number % len(homes)], **wanted})
                                     for number in range(RESIDENTS)])
        self.resident_rules = wanted

    def drain_s(self, pods: int) -> float:
        with ExitStack() as cleanup:
            # From a given version: asked for "now", the API server may refuse while its cache lags.
            version = json.loads(self.plane.call("GET", f"{WEB}&limit=1"))["metadata"]["resourceVersion"]
            events = cleanup.enter_context(self.plane.watch(f"{BOUND_WEB}&resourceVersion={version}"))
            cleanup.enter_context(self.plane.scheduler())
            start, bound = time.perf_counter(), 0
            while bound < pods:
                if line := events.readline():
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise RuntimeError(f"the watch failed after {bound} of {pods} bindings: {event}")
                    bound += event["type"] == "ADDED"
                    version = event["object"]["metadata"]["resourceVersion"]
                else:  # the API server ends a watch that lags behind a burst
                    events = cleanup.enter_context(self.plane.watch(f"{BOUND_WEB}&resourceVersion={version}"))
            taken_s = time.perf_counter() - start
        return taken_s

    def rate(self, case: str, pods: int = 1000) -> float:
        """In pods a second."""
        resident, web = rules(case)
        self.plane.call("DELETE", WEB)
        self.settle_residents(resident)
        self.plane.create_all(PODS, [pod("web", number, web) for number in range(pods)])
        taken_s = self.drain_s(pods)
        placed = Counter(self.region_of[each["spec"]["nodeName"]] for each in self.plane.items(BOUND_WEB))
        counts = [placed[region] for region in range(REGIONS)]
        if sum(counts) != pods or not obeys(case, counts):
            raise RuntimeError(f"kube-scheduler placed {counts} in the regions for {case}")
        return pods / taken_s


@contextmanager
def cluster(nodes: int) -> Iterator[Cluster]:
    """For several cases. The caller stays in its own network."""
    if nodes < REGIONS:
        raise ValueError(f"{REGIONS} regions need as many nodes")
    with ExitStack() as cleanup:
        yield Cluster(ControlPlane(cleanup), nodes)


def rate(case: str, nodes: int, pods: int = 1000) -> float:
    """In pods a second, on a control plane of its own."""
    with cluster(nodes) as kube:
        return kube.rate(case, pods)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=1000)
    parser.add_argument("--case", choices=CASES, action="append", help="may be repeated; the default is all")
    options = parser.parse_args()
    if options.nodes < REGIONS or options.pods < 1:
        parser.error(f"expected at least {REGIONS} nodes and one pod")
    if not is_available():
        parser.error(f"cannot run kube-scheduler: {why_unavailable()}")
    with cluster(options.nodes) as kube:
        print(f"| kube-scheduler on {options.nodes:,} nodes | Pods a second |\n|---|---|", flush=True)
        for case in options.case or CASES:
            print(f"| {case} | {kube.rate(case, options.pods):.0f} |", flush=True)


if __name__ == "__main__":
    main()
