from benchmarks import by_hand, with_turntrace


def test_the_baseline_writes_the_very_spans_that_turntrace_does(traces, monkeypatch):
    monkeypatch.setattr(by_hand, "tracer", traces.provider.get_tracer("by-hand"))
    with_turntrace.turn(7)
    ours = traces.tree()
    by_hand.turn(7)

    spans = [(span.name, span.kind, span.status.status_code, dict(span.attributes)) for span in traces.spans]
    assert traces.tree() == f"{ours}\n{ours}"
    assert spans[: by_hand.SPANS] == spans[by_hand.SPANS :]
