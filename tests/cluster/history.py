"""Clients that write and read registers through every manager, and the check that their history is linearizable."""

import itertools
import json
import math
import random
import threading
from collections import Counter, namedtuple

from tools.rig.cluster import wait_for

REGISTERS = ("x", "y")
UNAVAILABLE = 3
# A write that got no answer has ended at infinity: it may take effect at any later time, or never.
Operation = namedtuple("Operation", "writes value begun ended")


def violation(operations):
    """Of one register that begins as None and gets no value twice. It is the test of tests/sim/history.c."""
    writes = {None: Operation(True, None, -2, -1), **{each.value: each for each in operations if each.writes}}
    first_end = {value: write.ended for value, write in writes.items()}
    last_begin = {value: write.begun for value, write in writes.items()}
    for read in (each for each in operations if not each.writes):
        if read.value not in writes or read.ended < writes[read.value].begun:
            return f"{read.value} was read before it was written"
        first_end[read.value] = min(first_end[read.value], read.ended)
        last_begin[read.value] = max(last_begin[read.value], read.begun)
    for a, b in itertools.combinations(writes, 2):
        if first_end[a] < last_begin[b] and first_end[b] < last_begin[a]:
            return f"{a} and {b} each came before the other"
    return None


class Clients:
    """One for each manager. The registers are labels of the first node. Leaving the block checks the history."""

    def __init__(self, cluster):
        self.cluster, self.going = cluster, True
        self.moments = itertools.count()
        self.histories = {register: [] for register in REGISTERS}
        self.answers, self.surprises = Counter(), []
        self.threads = [threading.Thread(target=self.run, args=[manager]) for manager in cluster.managers]

    def call(self, manager, register, writes, timeout="2s"):
        begun = next(self.moments)
        command = (["node", "update", "--detach", "a1", "--label-add", f"{register}={begun}"] if writes else
                   ["--format", "json", "node", "ls"])
        result = self.cluster.try_ctl("--timeout", timeout, *command, via=manager)
        ended = next(self.moments) if result.returncode == 0 else math.inf
        if writes:
            self.histories[register].append(Operation(True, str(begun), begun, ended))
        elif result.returncode == 0:
            [labels] = [node["labels"] for node in json.loads(result.stdout) if node["name"] == "a1"]
            self.histories[register].append(Operation(False, labels.get(register), begun, ended))
        if result.returncode not in (0, UNAVAILABLE):
            self.surprises.append(result.stderr)
        return result

    def run(self, manager):
        choose = random.Random(manager.name)
        try:
            for _ in range(20000):
                if not self.going:
                    return
                result = self.call(manager, choose.choice(REGISTERS), choose.random() < 0.5)
                self.answers[manager] += result.returncode == 0
        except Exception as error:
            self.surprises.append(error)

    def wait_for_answers(self, managers, count=4):
        goals = {manager: self.answers[manager] + count for manager in managers}
        wait_for(lambda: all(self.answers[manager] >= goal for manager, goal in goals.items()), "more answers")

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, failure, *details):
        self.going = False
        for thread in self.threads:
            thread.join()
        if failure:
            return
        for manager, register in itertools.product(self.cluster.managers, REGISTERS):
            assert self.call(manager, register, writes=False, timeout="60s").returncode == 0
        assert self.surprises == []
        for history in self.histories.values():
            assert violation(history) is None
