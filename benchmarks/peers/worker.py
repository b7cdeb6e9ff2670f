"""What runs in a library's own environment. Imports are late, so that none is paid for on a library's behalf.

A module in `libraries` sets its library up when it is imported, and has `turn` and `flush`.
"""

import sys
import time


def inputs(turns_file):
    """A peer is handed each turn ready-made; turntrace and the baseline make theirs from a number."""
    import itertools
    import pickle

    if not turns_file:
        return itertools.count()
    with open(turns_file, "rb") as file:
        return itertools.cycle(pickle.load(file))


def load(module):
    __import__(module)
    return sys.modules[module]


def deliver(module, turns_file, url):
    from urllib.request import urlopen

    from benchmarks.by_hand import SPANS
    from benchmarks.harness import Work

    library, turns = load(module), inputs(turns_file)
    return Work(lambda: library.turn(next(turns)), SPANS, library.flush, lambda: int(urlopen(url).read()))


def start(module, turns_file=None):
    """Print the milliseconds of CPU until the module is imported, and until its first turn is delivered."""
    began = time.process_time()
    library = load(module)
    ready = delivered = time.process_time() - began
    if turns_file is not None:
        first = next(inputs(turns_file))
        began = time.process_time()
        library.turn(first)
        library.flush()
        delivered += time.process_time() - began
    print(f"\n{ready * 1000} {delivered * 1000}")


if __name__ == "__main__":
    start(*sys.argv[1:])
