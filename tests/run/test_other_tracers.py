"""Spans that other libraries write through the OpenTelemetry API."""

import json

import pytest

LIBRARY = """
    import asyncio
    from opentelemetry import trace
    tracer = trace.get_tracer("library", "1.0")

    @tracer.start_as_current_span("decorated")
    async def work():
        await asyncio.sleep(0)
        tracer.start_span("inner").end()
    """
PROVIDER = """
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    class Unhashable(TracerProvider):  # as Logfire's is
        __hash__ = None
    provider, memory = Unhashable(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(memory))
    def report():
        print(*[span.name for span in memory.get_finished_spans()])
    """


@pytest.fixture(autouse=True)
def modules(project):
    project.write("library.py", LIBRARY)
    project.write("own.py", PROVIDER)


def recorded(project):
    lines = [line for file in project.path.glob(".turntrace/*.jsonl") for line in file.read_text().splitlines()]
    groups = [group for line in lines for group in json.loads(line)["resourceSpans"]]
    return [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]


def names(project):
    return sorted(span["name"] for span in recorded(project))


def test_they_are_recorded_though_the_app_sets_no_provider(project):
    project.run("python", "-c", "import asyncio, library; asyncio.run(library.work())")
    inner, decorated = recorded(project)
    assert (inner["name"], inner["parentSpanId"]) == ("inner", decorated["spanId"])


def test_a_provider_that_the_app_sets_later_gets_them_and_ours_and_all_are_recorded_once(project):
    code = """
        import asyncio, library, own
        from opentelemetry import trace
        from turns import turn
        library.tracer.start_span("early").end()
        assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
        trace.set_tracer_provider(own.provider)
        asyncio.run(library.work())
        turn("mine")
        own.report()
        """
    result = project.run(project.write("agent.py", code))
    assert result.stdout == "inner decorated turntrace.tool turntrace.interaction\n" and "tool mine" in result.stderr
    assert names(project) == ["decorated", "early", "inner", "turntrace.interaction", "turntrace.tool"]


def test_a_provider_that_is_given_to_one_library_only_is_recorded_too(project):
    code = """
        import own
        from turns import turn
        with own.provider.get_tracer("library").start_as_current_span("theirs"):
            turn("mine")
        own.report()
        """
    assert project.run(project.write("agent.py", code)).stdout == "theirs\n"
    assert names(project) == ["theirs", "turntrace.interaction", "turntrace.tool"]


def test_they_are_recorded_once_after_the_apps_own_configure(project):
    code = "import asyncio, library, turntrace; turntrace.configure(); asyncio.run(library.work())"
    project.run("python", "-c", code)
    assert names(project) == ["decorated", "inner"]


def test_their_content_is_withheld(project):
    code = "import library; library.tracer.start_span('chat', attributes={'input.value': 'my secret'}).end()"
    project.run("python", "-c", code)
    assert names(project) == ["chat"] and "my secret" not in json.dumps(recorded(project))


def test_variables_that_the_app_sets_before_its_imports_are_not_meant_for_us(project):
    code = """
        import os
        os.environ["OTEL_SDK_DISABLED"] = "true"
        from turns import turn
        turn("mine")
        print(os.environ["OTEL_SDK_DISABLED"])
        """
    result = project.run(project.write("agent.py", code))
    assert result.stdout == "true\n" and "tool mine" in result.stderr
