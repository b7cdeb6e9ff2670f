"""What the page is given: the `Report` of page/data.js. Every rule is applied here; the page adds up and draws."""

import time
from collections.abc import Sequence
from typing import Any

from turntrace_analysis import BUILT_IN_KEYS, Diff, Turn, Without, has_failure, values_of, words
from turntrace_analysis.comparison.difference import Side
from turntrace_analysis.filters import attribute_keys

from turntrace_cli.reports.tables import Tables
from turntrace_cli.reports.tallies import Tallies
from turntrace_cli.reports.turn_data import TurnData, times, usage_line
from turntrace_cli.views import difference
from turntrace_cli.views.terminal import safe
from turntrace_cli.views.waterfall import invocation_kind

_MAX_TERM_CHARS = 200  # nobody types a longer value into a filter


def page_data(turns: Sequence[Turn], title: str, without: Without = None) -> dict[str, Any]:
    tables, tallies = Tables(), Tallies(without)
    numbers = {turn: number for number, turn in enumerate(turns)}
    described = []
    for turn in turns:
        data = TurnData(turn, numbers, tables)
        described.append(_turn(turn, data) | {"values": _values(turn, tables), "tally": tallies.of(turn, data)})
    return {
        "title": safe(title),
        "without": without,
        "zone": safe(time.strftime("%Z")),
        "zoneOffset": time.localtime().tm_gmtoff * 1000,
        "maxTermChars": _MAX_TERM_CHARS,
        "builtInKeys": BUILT_IN_KEYS,
        "labels": sorted({safe(key) for turn in turns for key in turn.labels}),
        "turns": described,
        **tables.to_dict(),
        **tallies.finish(),
    }


def _turn(turn: Turn, data: TurnData) -> dict[str, Any]:
    usage, within = turn.usage, turn.within
    return {
        "trace": safe(turn.trace_id),
        "started": turn.root.start / 1e6,
        "headline": safe(turn.summary),
        "time": times(turn.split.by_category),
        "modelTime": [] if turn.stray else times(turn.model_time),
        "unreported": [] if turn.stray else turn.unreported,
        "within": f"{safe(within.name)}, which took {words.duration(within.request.duration)}" if within else "",
        "tokens": "" if usage.is_empty else words.tokens(usage),
        "cost": "" if usage.is_empty else words.cost(usage),
        "usage": usage_line(usage),
        "spans": len(turn.spans),
        "isStray": turn.stray,
        "hasFailure": has_failure(turn),
        "kind": invocation_kind(turn.root) if turn.invoker_ids else "",
        "invokerTrace": safe(turn.invoker_ids[0]) if turn.invoker_ids else "",
        "rows": data.rows,
        "slices": data.slices,
    }


def _values(turn: Turn, tables: Tables) -> list[int]:
    """Every `KEY=VALUE` for which `--where` would choose the turn."""
    keys = dict.fromkeys([*BUILT_IN_KEYS, "user", *turn.labels, *attribute_keys(turn)])
    return [
        tables.pair(safe(key), safe(value))
        for key in keys
        for value in values_of(turn, key)
        if len(value) <= _MAX_TERM_CHARS
    ]


def diff_data(diff: Diff) -> dict[str, Any]:
    """The `Diff` of page/data.js, in the words of the command's own tables."""
    headings, metrics = difference.metric_table(diff)
    causes = [[text for text, _ in row] for row in difference.cause_rows(diff, safe)]
    changes = [cause.change_ms for cause in diff.causes]
    if causes:  # the last row may stand for all the smaller causes
        changes[len(causes) - 1 :] = [sum(changes[len(causes) - 1 :])]
    return {
        "summary": diff.describe(safe),
        "sides": [_side(diff.before), _side(diff.after)],
        "headings": headings,
        "metrics": [[text for text, _ in row] for row in metrics],
        "causes": [(*row, change) for row, change in zip(causes, changes, strict=False)],
        "notes": difference.diff_notes(diff, safe),
    }


def _side(side: Side) -> dict[str, Any]:
    durations = [round(ms, 3) for ms in side.durations_ms]
    return {"name": safe(side.name), "counts": difference.side_counts(side), "durations": durations}
