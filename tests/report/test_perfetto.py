import json
from collections import Counter, defaultdict

import pytest

from tests.report.traces import Traces, session, tangle


@pytest.fixture
def events(report, tmp_path):
    def convert(traces):
        result = report(traces.save(tmp_path / "spans.jsonl"), "-o", tmp_path / "out.json", "--format", "perfetto")
        assert result.exit_code == 0, result.output
        return json.loads((tmp_path / "out.json").read_bytes())["traceEvents"]

    return convert


def tracks(events):
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    found = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            found[event["pid"], names[event["tid"]]].append(event)
    return found


def test_each_subagent_has_a_track_in_its_turns_process(events):
    held = {name: [e["name"] for e in slices] for (pid, name), slices in tracks(events(session())).items() if pid == 1}
    assert held["subagent quick"] == ["subagent quick", "llm_request quick-model"]
    assert held["subagent slow"] == ["subagent slow", "llm_request slow-model"]
    assert held["subagent audit"] == ["subagent audit", "llm_request auditor"]


def test_subagents_of_one_name_share_a_track_only_when_they_do_not_overlap(events):
    traces = Traces()
    turn = traces.add(None, "interaction", "", 0, 100)
    for start, end in (0, 50), (10, 40), (45, 90):
        traces.add(turn, "subagent", "explore", start, end)
    found = tracks(events(traces))
    assert [event["ts"] for event in found[1, "subagent explore (1)"]] == [0]
    assert [event["ts"] for event in found[1, "subagent explore (2)"]] == [10_000, 45_000]


def test_the_first_track_says_where_the_time_went(events):
    spent = Counter()
    for event in tracks(events(session()))[1, "where the time went"]:
        spent[event["name"]] += event["dur"] / 1000
    assert spent == pytest.approx({"model": 3400, "user": 5000, "hook": 100, "tool": 900, "other": 600})


def test_a_flow_leads_from_the_invoker_to_its_linked_subagent(events):
    source, target = (event for event in events(session()) if "bind_id" in event)
    assert (source["name"], source["flow_out"]) == ("tool launch", True)
    assert (target["name"], target["flow_in"], target["bind_id"]) == ("subagent audit", True, source["bind_id"])


@pytest.mark.parametrize("seed", range(30))
def test_every_span_is_there_once_and_slices_on_a_track_nest(events, seed):
    traces = tangle(seed)
    written = events(traces)
    lengths = [(e["args"]["span_id"], e["dur"]) for e in written if "span_id" in e["args"]]
    true = {s["spanId"]: (int(s["endTimeUnixNano"]) - int(s["startTimeUnixNano"])) / 1000 for s in traces.spans}
    assert len(lengths) == len(true) and dict(lengths) == pytest.approx(true, abs=2001)
    for slices in tracks(written).values():
        ends = []
        for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
            ends = [end for end in ends if end > event["ts"]]
            assert event["ts"] >= 0 and all(event["ts"] + event["dur"] <= end for end in ends)
            ends.append(event["ts"] + event["dur"])
