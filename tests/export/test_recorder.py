import json
import os
import re
import sys

import pytest

from tests.export.sandbox import attributes, by_label, eventually, finish, labels, official

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def test_a_turn_is_recorded_as_standard_otlp_json(box):
    result = box.run(
        """
        configure(capture_content=True)
        with interaction(session_id="s1"), tool("bash"):
            with trace.get_tracer("library", "1.2").start_as_current_span("GET", kind=trace.SpanKind.CLIENT) as span:
                span.set_attributes({"int": 1, "float": 1.0, "bool": True, "text": "1", "list": [1, 2]})
                span.add_event("retry", {"attempt": 2})
        """,
        OTEL_SERVICE_NAME="my-agent",
    )
    assert result.stderr == ""
    spans = by_label(box.spans())
    assert spans["GET"].parent_span_id == spans["bash"].span_id
    assert spans["bash"].parent_span_id == spans["interaction"].span_id
    assert repr(attributes(spans["GET"])) == repr({"int": 1, "float": 1.0, "bool": True, "text": "1", "list": [1, 2]})
    assert (spans["GET"].kind, spans["GET"].events[0].name, spans["bash"].status.code) == (3, "retry", 1)
    for group in official(box.lines()[0]).resource_spans:
        assert attributes(group.resource).items() >= {"turntrace.format": 1, "service.name": "my-agent"}.items()
    assert all(re.fullmatch(r"\.gitignore|\d{8}T\d{6}Z-\d+-\w+-0001\.jsonl", name) for name in os.listdir(box.folder))


@posix
def test_recordings_are_private_and_ignored_by_git(box):
    process = box.start(
        """
        os.umask(0)
        configure()
        with interaction():
            tool("done").end()
            sys.stdin.read()
        """
    )
    eventually(lambda: list(box.folder.glob("*.open")) and box.lines())
    assert box.folder.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for kind in ("open", "jsonl") for file in box.folder.glob(f"*.{kind}")} == {
        0o600
    }
    assert (box.folder / ".gitignore").read_text() == "*\n"
    finish(process)


def test_a_burst_of_spans_is_all_recorded(box):
    result = box.run(
        """
        configure()
        for _ in range(50):
            with interaction():
                for _ in range(999):
                    tool("bash").end()
        """
    )
    ids = box.span_ids()
    assert len(ids) == len(set(ids)) == 50_000
    assert result.stderr == ""
    assert max(file.stat().st_size for file in box.folder.iterdir()) <= 16 * 2**20
    assert max(map(len, box.lines())) < 300_000


def test_flush_returns_once_the_spans_are_on_disk_and_the_folder_is_fixed_at_configure(box):
    box.run(
        """
        leave = os._exit  # as it is before `configure()`, with no flush
        configure()
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        tool("bash").end()
        turntrace.flush()
        leave(0)
        """
    )
    assert labels(box.spans()) == ["bash"]


def test_a_running_turn_is_seen_and_a_killed_one_is_lost_in_its_tool(box):
    process = box.start(
        """
        configure()
        with interaction():
            tool("finished").end()
            with trace.get_tracer("library").start_as_current_span("between"), tool("stuck", call_id="c7"):
                print(flush=True)
                sys.stdin.read()
        """
    )
    process.stdout.readline()
    eventually(lambda: len(box.spans("*.open")) == 3 and box.lines())
    assert [turn["outcome"] for turn in box.turns()] == ["running"]
    process.kill()
    process.wait()
    with next(box.folder.glob("*.jsonl")).open("a") as file:
        file.write('{"resourceSpans":[{"resou')

    note = json.loads(box.lines("*.open")[0])
    assert note["pid"] == process.pid and list(note) == ["pid", "host", "notedUnixNano", "resourceSpans"]
    noted = by_label(box.spans("*.open"))
    assert attributes(noted["stuck"])["gen_ai.tool.call.id"] == "c7"
    assert noted["stuck"].parent_span_id == noted["between"].span_id
    (turn,) = box.turns()
    finished, between = turn["children"]
    assert (turn["outcome"], finished["outcome"], between["children"][0]["outcome"]) == ("lost", "completed", "lost")


def test_the_side_file_goes_when_nothing_is_open(box):
    process = box.start(
        """
        configure()
        with interaction():
            input()
        input()
        """
    )
    eventually(lambda: list(box.folder.glob("*.open")))
    print(file=process.stdin, flush=True)
    eventually(lambda: not list(box.folder.glob("*.open")))
    assert labels(box.spans()) == ["interaction"]


def test_spans_after_a_shutdown_and_after_a_second_configure_are_kept(box):
    box.run(
        """
        import atexit
        atexit.register(lambda: tool("after the exit").end())
        configure()
        left_open = tool("left open").start()
        turntrace.shutdown()
        tool("after shutdown").end()
        configure(record_dir="second")
        tool("second").end()
        """
    )
    assert labels(box.spans()) == ["after shutdown", "left open"]
    assert labels(box.spans("../second/*.jsonl")) == ["after the exit", "second"]


def test_ids_do_not_repeat_after_random_seed_and_leave_its_sequence_alone(box):
    box.run(
        """
        import random
        configure()
        for _ in range(2):
            random.seed(1)
            interaction().end()
            assert random.random() == random.Random(1).random()
        """
    )
    first, second = box.spans()
    assert first.trace_id != second.trace_id and first.span_id != second.span_id


def test_a_linked_root_shares_its_invokers_sampling_decision(box):
    box.run(
        """
        configure(namespace="my.agent")
        for _ in range(200):
            with interaction(), tool("agent"), subagent("worker", kind="background"):
                llm_request("model").end()
        """,
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.5",
    )
    spans = box.spans()
    invokers = {span.span_id for span in spans if span.name.endswith(".tool")}
    assert 50 < len(invokers) < 150
    assert {span.links[0].span_id for span in spans if span.links} == invokers
    assert len(spans) == 4 * len(invokers)


@pytest.mark.parametrize("variable", [{"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}])
def test_the_standard_switches_turn_recording_off(box, variable):
    assert box.run("configure()\ninteraction().end()", **variable).stderr == ""
    assert not box.folder.exists()


def test_a_folder_that_cannot_be_made_costs_one_message_with_the_count(box):
    (box.path / "file").touch()
    result = box.run(
        """
        import turntrace_export
        configure(record_dir="file/inside")
        for _ in range(3):
            with interaction():
                tool("bash").end()
                time.sleep(0.15)
        turntrace.shutdown()
        print(turntrace_export.lost_spans())
        """
    )
    (message,) = result.stderr.splitlines()
    assert result.stdout == "6\n" and "6 spans lost" in message and "inside" in message


@posix
def test_a_full_disk_leaves_whole_lines_and_recording_goes_on_when_there_is_room(box):
    result = box.run(
        """
        import resource
        configure()
        tool("before").end()
        turntrace.flush()
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1200, limits[1]))
        for _ in range(50):
            tool("lost").end()
        turntrace.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        tool("after").end()
        """
    )
    (message,) = result.stderr.splitlines()
    assert "50 spans lost" in message
    assert labels(box.spans()) == ["after", "before"]


def test_a_disk_that_hangs_does_not_hold_the_agent(box):
    result = box.run(
        """
        os.write = lambda *args: time.sleep(999)
        configure()
        for _ in range(20_000):
            tool("x" * 1000).end()
        """
    )
    (message,) = result.stderr.splitlines()
    assert "the disk does not answer" in message


def test_a_deleted_folder_is_made_anew_with_one_message(box):
    result = box.run(
        """
        import shutil
        configure()
        for name in "abc":
            shutil.rmtree(".turntrace", ignore_errors=True)
            tool(name).end()
            turntrace.flush()
        """
    )
    assert len(result.stderr.splitlines()) == 1
    assert labels(box.spans()) == ["c"] and (box.folder / ".gitignore").exists()


def test_the_cap_holds_with_one_message_and_the_newest_spans_stay(box):
    result = box.run(
        """
        configure(record_max_gb=0.001)
        for number in range(20_000):
            tool(str(number)).end()
        """
    )
    (message,) = result.stderr.splitlines()
    assert "record_max_gb" in message
    assert 500_000 < sum(file.stat().st_size for file in box.folder.iterdir()) <= 1_000_000
    kept = sorted(map(int, labels(box.spans())))
    assert kept == list(range(kept[0], 20_000))


def test_a_wrong_setting_raises_at_configure(box):
    box.run(
        """
        for wrong in ({"record_dir": __file__}, {"record_dir": 3}, {"record_max_gb": 0}, {"run_id": "../x"}):
            try:
                configure(**wrong)
            except ValueError as error:
                assert next(iter(wrong)) in str(error)
            else:
                sys.exit(f"{wrong} was accepted")
        """
    )


def test_loading_the_plugin_does_not_import_the_sdk(box):
    box.run(
        """
        configure(tracer_provider=trace.NoOpTracerProvider())
        assert "turntrace_export" in sys.modules and "opentelemetry.sdk" not in sys.modules
        """
    )
