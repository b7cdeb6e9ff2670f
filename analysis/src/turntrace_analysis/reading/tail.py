"""Finds the end of a recording folder, so that recent turns cost the same however much came before."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

from turntrace_analysis.reading.files import Block, File
from turntrace_analysis.reading.reader import Reader

FIRST_BYTES = 512 * 1024
# File times can be this coarse, and threads can hand over their spans this much out of order.
_SLACK_NS = 2 * 10**9


def tails(reader: Reader, aim: float = -math.inf) -> Iterator[tuple[list[Block], float]]:
    """Ever longer ends of the input, each with a horizon: every span that ended after it is in those blocks.

    The last is the whole input, with a horizon of minus infinity. Nothing is known of the times in other programs'
    files, so those are always there in full. With an `aim`, one end is no longer than it takes to get past that time.
    """
    files = reader.files
    blocks = [block for file in files if not file.is_recording for block in file.blocks()]
    writers: defaultdict[str, list[File]] = defaultdict(list)
    for file in sorted(files, key=lambda file: -file.rotation):
        if file.is_recording:
            writers[file.process or file.path].append(file)
    streams = list(writers.values())
    unread = [_backwards(rotations) for rotations in streams]
    # For each stream, the time by which all its unread spans had ended, negated to put the latest first.
    heap: list[tuple[float, int]] = [
        (-max(file.modified for file in rotations) - _SLACK_NS, number) for number, rotations in enumerate(streams)
    ]
    heapq.heapify(heap)
    started: set[int] = set()
    taken = sum(block.size for block in blocks)
    least = goal = taken + FIRST_BYTES
    while heap:
        if taken >= goal or (taken >= least and -heap[0][0] < aim):
            yield list(blocks), -heap[0][0]
            goal = taken * 3
        bound, number = heapq.heappop(heap)
        step = list(itertools.islice(unread[number], 1 if streams[number][0].process else None))
        if not step:
            continue
        blocks += step
        taken += sum(block.size for block in step)
        latest = reader.survey(step[0]).last_end or -bound
        if latest > _SLACK_NS - bound:
            if number in started:  # the lines have been reordered
                blocks += itertools.chain(*unread)
                break
            heap = [(each if other in started else -math.inf, other) for each, other in heap]  # file times mislead
            heapq.heapify(heap)
        if streams[number][0].process:
            started.add(number)
            heapq.heappush(heap, (-latest, number))
    yield blocks, -math.inf


def _backwards(rotations: list[File]) -> Iterator[Block]:
    for file in rotations:
        yield from file.blocks_backwards()
