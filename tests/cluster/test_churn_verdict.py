"""The long run (tools/bench/churn.py) must be able to fail. These give its verdict made-up samples."""

from collections import Counter
from types import SimpleNamespace

import pytest

from tools.bench.churn import LEAST_ROUNDS, report
from tools.bench.churn_gauges import Gauge


def deploy():
    """Stands for a kind of work, of which the verdict needs only the name."""


def verdict(values, slack=0, successes=1):
    workload = SimpleNamespace(actions=[deploy], tried=Counter(deploy=9), done=Counter(deploy=successes))
    return report([{Gauge("m1", "descriptors", slack): value} for value in values], workload)


@pytest.mark.parametrize("rounds", [LEAST_ROUNDS, LEAST_ROUNDS + 1, 40])
def test_a_steady_leak_fails(rounds):
    [fault] = verdict(range(rounds))
    assert fault.startswith("m1, descriptors: it grows")


def test_warming_up_and_one_spike_pass():
    assert verdict([1, 5, 8, 9, 9, 9, 9, 99, 9]) == []


def test_a_rise_may_reach_the_slack_but_not_exceed_it():
    assert verdict([9, 9, 9, 9, 11, 11], slack=2) == []
    assert verdict([9, 9, 9, 9, 12, 12], slack=2) != []


def test_work_that_never_succeeded_fails():
    assert verdict([9] * LEAST_ROUNDS, successes=0) == ["deploy never succeeded"]
