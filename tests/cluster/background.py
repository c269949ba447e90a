"""Steps that go on while a test does something else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

MOST_STEPS = 100000


@contextmanager
def repeating(step, every_s=0.01):
    """Repeats `step` on a thread until the block ends. An exception of the step is raised then."""
    done = threading.Event()

    def repeat():
        for _ in range(MOST_STEPS):
            if done.wait(every_s):
                return
            step()

    with ThreadPoolExecutor(1) as pool:
        repeats = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
    repeats.result()


@contextmanager
def beside(namespace, step):
    """As `repeating`, in a network namespace. A thread stays in the one in which it was started."""
    with ExitStack() as stack:
        with namespace.entered():
            stack.enter_context(repeating(step))
        yield
