"""What a span costs, beside the same span written by hand on the SDK."""

import sys

from .harness import Contender, compare, report_pair

FORMS = ["decorator", "start and end", "run", "stream", "async with", "async decorator", "async run", "async stream"]


def pair(measure, target, ours, theirs, units=6000):
    sides = {"ours": ours, "theirs": theirs}
    contenders = {side: Contender(f"benchmarks.contenders:{f}", args) for side, (f, *args) in sides.items()}
    report_pair(measure, *compare(contenders, units).values(), target)


def modes():
    print("\nA span, against the same one by hand")
    pair("All the way to disk", 0.5, ("ours", "disk"), ("baseline", "disk"))
    pair("On the calling thread, host's provider", 1.25, ("ours", "host"), ("baseline", "host"))
    pair("Tracing off", 0.25, ("ours", "off"), ("baseline", "off"), units=24_000)
    pair("Sampled out", None, ("ours", "sampled out"), ("baseline", "sampled out"))


def streams():
    print("\nA chunk, against a bare generator that attaches and detaches a context")
    pair("span.stream", 1.0, ("chunks", "ours", False), ("chunks", "bare", False), units=100_000)
    pair("span.stream, async", 1.0, ("chunks", "ours", True), ("chunks", "bare", True), units=100_000)


def shapes():
    print("\nA span to disk in a large case, against a small one")
    pair("10,000 spans open at once, against 10", 1.5, ("shape", "open", 10_000), ("shape", "open", 10), units=10_001)
    pair("1,000 concurrent subagents, against 5", 1.5, ("shape", "subagents", 1000), ("shape", "subagents", 5))
    pair("50 levels deep, against 2", 1.5, ("shape", "levels", 50), ("shape", "levels", 2))
    pair("8 threads, against 1", 1.5, ("shape", "threads", 8), ("shape", "threads", 1))


def forms():
    print("\nEach form and option, against a plain `with`")
    for name in FORMS:
        pair(name, None, ("form", name), ("form", "with"), units=3000)
    pair("content on (450 characters)", None, ("form", "with", "content"), ("form", "with"), units=3000)
    pair("metrics on", None, ("form", "with", "metrics"), ("form", "with"), units=3000)


if __name__ == "__main__":
    for part in (modes, streams, shapes, forms):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
