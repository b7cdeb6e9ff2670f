"""A failure says why it happened, in its author's words and in facts, and never with run-time data."""

import asyncio
import errno
import os
import signal
import socket
import sqlite3
import subprocess
import sys

import pytest
from turntrace_tools import tool

DATA = "the user wrote 4111 1111"
TEMPLATE_ELSEWHERE = "kept in a module: {}"


@pytest.fixture
def failure(traces):
    """The attributes of a tool in which a function fails."""

    def run(function, *arguments):
        with pytest.raises(Exception), tool("t"):  # noqa: B017
            function(*arguments)
        return dict(traces.spans[-1].attributes)

    return run


def f_string(data):
    raise LookupError(f"order {data} was not found")


def percent(data):
    raise ValueError("cannot parse %(text)r as a date (%(n)d tries)" % {"text": data, "n": len(data)})  # noqa: UP031


def format_call(data):
    template = "{0!r} is too long, by {extra:>4} characters"
    raise ValueError(template.format(data, extra=len(data)))


def concatenation(data):
    raise ValueError("bad input: " + data)


def constant(_):
    raise ValueError("Missing 'name' or 'id'")


def one_word(_):
    raise ValueError("boom")


def chinese(data):
    raise ValueError(f"未找到订单{data}。")


def only_data(data):
    options = {"user": 1, "wrote": 2, "e": 3, " ": 4}
    raise ValueError(options and data)


def documented(data):
    """the user wrote"""
    raise ValueError(data)


def from_c_code(_):
    int("a literal that is only input")


def template_from_elsewhere(data):
    raise ValueError(TEMPLATE_ELSEWHERE.format(data))


def generated(data):
    exec(f"def {data.replace(' ', '_')}():\n raise ValueError({data!r})\n{data.replace(' ', '_')}()", {})


def wrapped(data):
    try:
        f_string(data)
    except LookupError as error:
        raise RuntimeError(f"the tool failed: {error}") from error


def raised_again(data):
    try:
        f_string(data)
    except LookupError:
        raise


def in_a_task_group(data):
    async def fail():
        f_string(data)

    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())

    asyncio.run(main())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (f_string, "order … was not found"),
        (percent, "cannot parse … as a date (… tries)"),
        (format_call, "… is too long, by … characters"),
        (concatenation, "bad input: …"),
        (constant, "Missing 'name' or 'id'"),
        (one_word, "boom"),
        (chinese, "未找到订单…。"),
        (wrapped, "the tool failed: …"),
        (raised_again, "order … was not found"),
        (in_a_task_group, "LookupError: order … was not found"),
        (only_data, None),
        (documented, None),
        (from_c_code, None),
        (template_from_elsewhere, None),
        (generated, None),
    ],
)
def test_a_message_keeps_only_the_constants_of_the_function_that_raised_it(failure, function, message):
    attributes = failure(function, DATA)
    assert attributes.get("exception.message") == message
    assert "4111" not in str(attributes)


def test_an_exception_that_was_never_raised_has_only_its_type(traces):
    tool("t").end(error=ValueError(DATA))
    assert "exception.message" not in traces.one("tool").attributes
    assert traces.one("tool").status.description == "ValueError"


@pytest.mark.parametrize("settings", [{"error_text": "full"}, {"capture_content": True}])
def test_the_whole_message_and_the_stack_come_back_on_request(traces, failure, settings):
    traces.configure(**settings)
    attributes = failure(f_string, DATA)
    assert attributes["exception.message"] == f"order {DATA} was not found"
    assert "in f_string" in attributes["exception.stacktrace"]


@pytest.mark.parametrize("error_text", ["scrubbed", "none"])
def test_the_place_that_raised_it_is_always_written(traces, failure, error_text):
    traces.configure(error_text=error_text)
    attributes = failure(f_string, DATA)
    assert (attributes["code.file.path"], attributes["code.function.name"]) == (__file__, "f_string")
    assert attributes["code.line.number"] == f_string.__code__.co_firstlineno + 1
    assert ("exception.message" in attributes) == (error_text == "scrubbed")


def test_a_missing_file_gives_its_errno_and_not_its_path(failure, tmp_path):
    attributes = failure(open, tmp_path / DATA)
    assert attributes["turntrace.error.errno"] == errno.ENOENT
    assert attributes["turntrace.error.reason"] == os.strerror(errno.ENOENT)
    assert DATA not in str(attributes)


def test_a_wrapped_error_gives_the_facts_of_its_cause_but_not_of_what_was_merely_being_handled(failure):
    def connect(is_cause):
        with socket.socket() as unused, socket.socket() as client:
            unused.bind(("127.0.0.1", 0))
            try:
                client.connect(unused.getsockname())
            except OSError as error:
                if is_cause:
                    raise RuntimeError("no connection") from error
                return {}["fallback"]

    assert failure(connect, True)["turntrace.error.errno"] == errno.ECONNREFUSED
    assert "turntrace.error.errno" not in failure(connect, False)


def test_a_failed_command_gives_its_exit_code_and_not_its_arguments(failure):
    attributes = failure(lambda: subprocess.run([sys.executable, "-Sc", "raise SystemExit(3)", DATA], check=True))
    assert attributes["process.exit.code"] == 3
    assert DATA not in str(attributes)


def test_a_database_error_gives_its_code(failure):
    database = sqlite3.connect(":memory:")
    attributes = failure(database.executescript, "create table t (a unique); insert into t values (1), (1)")
    database.close()
    assert attributes["turntrace.error.code"] == "SQLITE_CONSTRAINT_UNIQUE"


@pytest.mark.parametrize("code", [DATA, "4111111111111111", 4111111111111111, "Zq8mPw3vLx7", {"a": 1}])
def test_a_code_that_does_not_look_like_one_is_left_out(traces, code):
    error = RuntimeError()
    error.code = error.status = code
    tool("t").end(error=error)
    assert not {"turntrace.error.code", "http.response.status_code"} & set(traces.one("tool").attributes)


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs POSIX signals")
@pytest.mark.parametrize("where", ["message", "fact", "content", "attribute"])
def test_the_agents_own_time_out_is_not_swallowed_while_a_value_is_read(traces, where):
    def time_is_up(number, frame):
        raise TimeoutError("the job's limit")

    class SlowText(Exception):
        def __str__(self):
            signal.raise_signal(signal.SIGUSR1)

    class SlowFact(Exception):
        status_code = property(lambda _: signal.raise_signal(signal.SIGUSR1))

    traces.configure(capture_content=True)
    span = tool("t").start()
    actions = {
        "message": lambda: span.end(error=SlowText()),
        "fact": lambda: span.end(error=SlowFact()),
        "content": lambda: span.set(result=[SlowText()]),
        "attribute": lambda: span.set_attribute("key", SlowText()),
    }
    before = signal.signal(signal.SIGUSR1, time_is_up)
    try:
        with pytest.raises(TimeoutError):
            actions[where]()
    finally:
        signal.signal(signal.SIGUSR1, before)
        span.end()


def test_a_program_on_the_command_line_keeps_its_words_and_the_code_that_it_executes_does_not():
    program = """
import contextlib, sys, turntrace
from opentelemetry.sdk.trace import TracerProvider
turntrace.configure(tracer_provider=TracerProvider())
def own(): raise LookupError(f"order {sys.argv[1]} was not found")
def generated(): exec(f"raise ValueError('the card is {sys.argv[1]}')", globals())
for function in own, generated:
    with contextlib.suppress(Exception), turntrace.interaction() as turn:
        function()
    print(turn.attributes.get("exception.message"))
"""
    done = subprocess.run([sys.executable, "-c", program, "4111"], capture_output=True, encoding="utf-8", check=True)

    assert done.stdout.splitlines() == ["order … was not found", "None"]
