import os

import pytest

from tests.export.sandbox import attributes, eventually, finish, labels

TURNS = """
configure()
for number in range(50):
    with interaction(), tool(str(number)), hook("PreToolUse"):
        pass
"""


def ids(spans):
    return {span.span_id for span in spans}


def test_spans_logs_and_metrics_reach_the_endpoint_and_nothing_is_left_on_disk(box, collector):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": "x-team=blue", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    result = box.run(TURNS, **collector.env, **headers)
    assert result.stderr == "" and box.lines() == []
    assert len(collector.spans) == len(ids(collector.spans)) == 150
    assert collector.headers["x-team"] == "blue"
    assert [record.event_name for record in collector.records] == ["turntrace.hook_call"] * 50
    assert "gen_ai.execute_tool.duration" in {metric.name for metric in collector.metrics}


def test_with_record_dir_the_same_spans_are_delivered_and_recorded(box, collector):
    box.run(TURNS, **collector.env, TURNTRACE_RECORD_DIR=".turntrace")
    recorded = box.spans("*[0-9].jsonl")
    assert len(recorded) == 150
    assert {span.span_id: span for span in recorded} == {span.span_id: span for span in collector.spans}


def test_an_exporter_that_is_first_needed_at_exit_or_in_a_fork_delivers(box, collector):
    result = box.run(
        """
        configure()
        assert "requests" not in sys.modules
        tool("parent").end()
        while "requests" not in sys.modules:  # fork while the sender is importing
            time.sleep(0.001)
        if (child := os.fork() if hasattr(os, "fork") else -1) <= 0:
            tool("child").end()
        else:
            os.waitpid(child, 0)
        """,
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/v1/traces",
    )
    box.run("configure()\ntool('brief').end()", OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/v1/traces")
    assert labels(collector.spans) == ["brief", "child", "parent"], result.stderr


def test_a_burst_is_all_delivered_or_on_disk(box, collector):
    box.run("configure()\nfor _ in range(30_000): tool('bash').end()", **collector.env)
    assert len(ids(collector.spans) | set(box.span_ids("*.unsent.jsonl"))) == 30_000


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("refuse", "refused"),
        ("hang", "no answer"),
        (302, "redirect"),
        (401, "401"),
        (413, "413"),
        (429, "Too Many Requests"),
        (503, "Service Unavailable"),
    ],
)
def test_what_a_failing_collector_did_not_take_is_on_disk_for_one_send(box, collector, answer, reason):
    collector.answer = answer
    if answer == "refuse":
        collector.close()
    result = box.run(TURNS, **collector.env)
    (message,) = result.stderr.splitlines()
    assert "turntrace send" in message and reason in message
    assert len(box.span_ids("*.unsent.jsonl")) == 150

    collector.answer = 200
    if answer == "refuse":
        collector.listen()
    assert box.turntrace("send", **collector.env).stdout == "Sent 150 spans.\n"
    assert len(collector.spans) == len(ids(collector.spans)) == 150
    assert not list(box.folder.glob("*.unsent.jsonl"))


def test_the_agent_finishes_a_long_burst_while_the_collector_hangs(box, collector):
    collector.answer = "hang"
    box.run(
        "configure()\nfor _ in range(20_000): tool('bash').end()", **collector.env, OTEL_EXPORTER_OTLP_TIMEOUT="9999"
    )
    assert len(set(box.span_ids("*.unsent.jsonl"))) == 20_000


def test_spans_with_long_texts_leave_in_batches_of_bounded_size(box, collector):
    code = "configure(capture_content=True)\nfor _ in range(300): tool('read', result='x' * 60_000).end()\ninput()"
    box.start(code, **collector.env)
    eventually(lambda: len(ids(collector.spans)) == 300)
    assert max(request.ByteSize() for request in collector.taken["traces"]) < 3_000_000


def test_a_collector_that_recovers_gets_what_waited_on_disk(box, collector):
    collector.answer = 503
    process = box.start(TURNS + "input()", **collector.env)
    eventually(lambda: len(box.span_ids()) == 150)
    collector.answer = 200
    eventually(lambda: len(collector.spans) == 150 and not list(box.folder.glob("*.jsonl")))
    process.communicate("\n")
    assert len(collector.spans) == len(ids(collector.spans))


def test_a_batch_that_is_too_large_is_halved_and_only_a_span_too_large_alone_is_left(box, collector):
    collector.answer = lambda signal, body: 413 if len(body) > 5000 else 200
    box.run(TURNS + "with tool('huge') as span: span.set_attribute('x', 'x' * 9000)", **collector.env)
    assert len(collector.spans) == len(ids(collector.spans)) == 150
    assert labels(box.spans("*.unsent.jsonl")) == ["huge"]


def test_a_slow_collector_gets_each_span_once_and_leaves_no_file(box, collector):
    collector.delay = 0.5
    process = box.start(TURNS + "time.sleep(0.3)\ntool('late').end()\ninput()", **collector.env)
    eventually(lambda: len(collector.spans) == 151)
    assert process.communicate("\n")[1] == ""
    assert len(collector.spans) == 151 and box.lines() == []


def test_spans_that_a_hanging_collector_holds_are_on_disk_before_a_kill(box, collector):
    collector.answer = "hang"
    process = box.start(TURNS + "input()", **collector.env, OTEL_EXPORTER_OTLP_TIMEOUT="9999")
    eventually(lambda: len(box.span_ids()) == 150)
    process.kill()
    finish(process)
    assert len(set(box.span_ids("*.unsent.jsonl"))) == 150


def test_without_a_disk_a_slow_collector_still_gets_every_span(box, collector):
    (box.path / "file").touch()
    collector.delay = 0.5
    code = TURNS + "time.sleep(0.3)\ntool('late').end()\ninput()"
    process = box.start(code, **collector.env, TURNTRACE_PARENT_DIR="file/inside")
    eventually(lambda: len(collector.spans) == 151)
    assert process.communicate("\n")[1] == ""


def test_with_neither_disk_nor_collector_the_loss_is_counted(box, collector):
    (box.path / "file").touch()
    collector.answer = "hang"
    (message,) = box.run(TURNS, **collector.env, TURNTRACE_PARENT_DIR="file/inside").stderr.splitlines()
    assert "150 spans lost" in message


def test_a_back_end_that_takes_only_traces_costs_one_message(box, collector):
    collector.answer = lambda signal, body: 200 if signal == "traces" else 404
    (message,) = box.run(TURNS + "turntrace.flush()", **collector.env).stderr.splitlines()
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in message and len(collector.spans) == 150


def test_delivery_goes_on_after_a_shutdown_and_a_second_configure(box, collector):
    box.run(
        """
        configure()
        turntrace.shutdown()
        tool("between").end()
        configure()
        hook("Stop").end()
        """,
        **collector.env,
    )
    assert labels(collector.spans) == ["between", "hook"]
    assert [attributes(record)["hook_event"] for record in collector.records] == ["Stop"]


HOST = """
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, memory = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
provider.add_span_processor(export.SimpleSpanProcessor(memory))
trace.set_tracer_provider(provider)
configure()
tool("before").end()
turntrace.shutdown()
tool("after").end()
assert trace.get_tracer_provider() is provider and len(memory.get_finished_spans()) == 2
"""


def test_the_hosts_provider_gets_the_spans_and_is_neither_replaced_nor_shut_down(box, collector):
    box.run(HOST, **collector.env)
    assert collector.spans == [] and not box.folder.exists()


def test_the_hosts_provider_is_recorded_when_a_folder_is_named(box, collector):
    box.run(HOST, **collector.env, TURNTRACE_RECORD_DIR=".turntrace")
    assert collector.spans == [] and labels(box.spans()) == ["after", "before"]


def test_a_provider_that_is_not_the_sdks_gets_the_spans(box):
    result = box.run(
        """
        class Tracer(trace.NoOpTracer):
            def start_span(self, name, *args, **kwargs):
                print(name)
                return super().start_span(name, *args, **kwargs)
        class Provider(trace.TracerProvider):
            def get_tracer(self, *args, **kwargs):
                return Tracer()
        trace.set_tracer_provider(Provider())
        configure()
        with interaction():
            tool("bash").end()
        """
    )
    assert (result.stdout, result.stderr) == ("turntrace.interaction\nturntrace.tool\n", "")
    assert not box.folder.exists()


def test_another_exporter_beside_an_endpoint_is_ignored(box, collector):
    (message,) = box.run(TURNS, **collector.env, OTEL_TRACES_EXPORTER="console").stderr.splitlines()
    assert "'console' is ignored" in message and len(collector.spans) == 150


def test_all_is_delivered_from_a_working_directory_that_was_deleted(box, collector):
    result = box.run("os.mkdir('gone')\nos.chdir('gone')\nos.rmdir('../gone')" + TURNS, **collector.env)
    assert (len(collector.spans), len(collector.records), result.stderr) == (150, 50, "")


def test_configuring_again_and_again_starts_no_more_threads(box, collector):
    result = box.run(
        """
        import psutil
        for number in range(50):
            configure(global_providers=False)
            with tool("bash"), hook("Stop"):
                pass
            if number in (0, 49):
                turntrace.flush()
                print(psutil.Process().num_threads())
        """,
        **collector.env,
    )
    first, last = map(int, result.stdout.split())
    assert last <= first and (len(collector.spans), len(collector.records)) == (100, 50)


def test_no_thread_of_the_exporter_starts_before_the_first_span(box, collector):
    code = """
        import psutil, time
        configure(disable=["llm"])
        deadline = time.monotonic() + 10
        while psutil.Process().num_threads() > 1 and time.monotonic() < deadline:
            time.sleep(0.01)  # the thread on which the SDK detects the resource may not have gone yet
        print(psutil.Process().num_threads())
        """
    assert box.run(code, **collector.env).stdout == "1\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_reports_only_its_own_metrics_and_logs(box, collector):
    box.run(
        """
        from opentelemetry import metrics
        configure()
        tokens = metrics.get_meter("app").create_counter("tokens")
        tokens.add(1000)
        hook("Stop").end()
        turntrace.flush()
        hook("Stop").end()
        for used in (0, 0, 0, 7):
            if (child := os.fork()) == 0:
                if used:
                    tokens.add(used)
                os._exit(0)
            os.waitpid(child, 0)
        """,
        **collector.env,
    )
    latest = {}
    for group in (group for request in collector.taken["metrics"] for group in request.resource_metrics):
        for metric in (metric for scope in group.scope_metrics for metric in scope.metrics if metric.name == "tokens"):
            latest[attributes(group.resource)["service.instance.id"]] = metric.sum.data_points[0].as_int
    assert sorted(latest.values()) == [7, 1000] and len(collector.records) == 2


def test_a_processor_that_the_application_adds_to_our_provider_gets_the_spans(box):
    box.run(
        """
        from opentelemetry.sdk.trace import export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        configure()
        with tool("open"):
            trace.get_tracer_provider().add_span_processor(export.SimpleSpanProcessor(memory := InMemorySpanExporter()))
            tool("bash").end()
        assert [span.attributes["gen_ai.tool.name"] for span in memory.get_finished_spans()] == ["bash", "open"]
        """
    )
    assert labels(box.spans()) == ["bash", "open"]


def test_all_three_signals_are_sent_when_every_import_is_lazy(box, collector):
    code = "configure()\nwith interaction():\n    llm_request('gpt-4o').end()\n    hook('Stop').end()"
    assert box.run(code, PYTHON_LAZY_IMPORTS="all", **collector.env).stderr == ""
    assert len(collector.spans) == 3 and collector.records and collector.taken["metrics"]
