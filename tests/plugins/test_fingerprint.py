from turntrace_tools import tool


def fingerprints(traces, *arguments):
    for each in arguments:
        tool("t").end(arguments=each)
    return [span.attributes.get("turntrace.fingerprint") for span in traces.spans]


def test_equal_arguments_have_equal_fingerprints_and_are_not_written(traces):
    one, same, other, text = fingerprints(traces, {"a": 1, "b": ["x"]}, {"b": ["x"], "a": 1}, {"a": 2}, "a=1\ud800")

    assert one == same
    assert len({one, other, text, None}) == 4
    assert all("gen_ai.tool.call.arguments" not in span.attributes for span in traces.spans)


def test_what_is_large_or_not_plain_json_has_none(traces):
    (cycle := []).append(cycle)

    assert fingerprints(traces, "x" * 16_385, {"a": object()}, {1: 2}, cycle, [10**5000]) == [None] * 5


def test_another_process_has_another_key(traces, python):
    done = python("""
        import turntrace, turntrace_tools
        turntrace.configure()
        print(turntrace_tools.tool("t", arguments="same").start().attributes["turntrace.fingerprint"])
    """)

    assert len({done.stdout.strip(), *fingerprints(traces, "same")}) == 2
