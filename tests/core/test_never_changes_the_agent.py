"""Tracing leaves the agent as it was: its time-outs, its stack, its copies, its greenlets and its processes."""

import asyncio
import copy
import pickle
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest
import turntrace
from turntrace import interaction
from turntrace_analysis import load
from turntrace_llm import llm_request
from turntrace_tools import tool

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")

IN_MEMORY = """
    import turntrace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from turntrace_tools import tool

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    turntrace.configure(tracer_provider=provider)
"""


@posix_only
@pytest.mark.parametrize(
    "handler",
    [
        "def handler(number, frame): raise TimeoutError('too slow')",
        "def handler(*_): signal.signal(signal.SIGALRM, signal.SIG_IGN); raise_it()",
    ],
)
def test_every_time_out_that_a_signal_handler_raises_reaches_the_agent(python, handler):
    done = python(f"""
        import signal, turntrace
        from turntrace_llm import llm_request
        from turntrace_tools import execution, tool

        class SoftTimeLimitExceeded(Exception): pass
        def raise_it(): raise SoftTimeLimitExceeded
        {handler}

        def step():
            with tool("t", arguments={{"a": [1]}}, call_id=object()), execution():
                llm_request("gpt-4o", "openai").end(input_tokens=1, output_tokens=1, error=KeyError("k"))

        turntrace.configure()
        step()
        swallowed = 0
        for n in range(600):
            with turntrace.interaction() as turn:
                try:
                    signal.signal(signal.SIGALRM, handler)
                    signal.setitimer(signal.ITIMER_REAL, 0.0001 + n * 1e-6)
                    while signal.getitimer(signal.ITIMER_REAL)[0]:
                        step()
                    for _ in range(200):
                        step()
                    swallowed += 1
                except (TimeoutError, SoftTimeLimitExceeded):
                    pass
            assert turntrace.current() is None
        print(swallowed)
    """)

    assert (done.stdout, done.stderr) == ("0\n", "")


def test_a_time_limit_that_another_thread_sends_reaches_the_agent(traces):
    import ctypes
    import threading

    class Slow:
        @turntrace.hookimpl
        def turntrace_span_end(self):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(threading.get_ident()), ctypes.py_object(TimeoutError)
            )
            for _ in range(10**6):
                pass

    traces.configure(plugins=[Slow()])
    with pytest.raises(TimeoutError):
        tool("t").end()

    assert traces.tree() == "tool t"


@pytest.mark.parametrize("patch", ["from gevent import monkey; monkey.patch_all()", "eventlet.monkey_patch()"])
@pytest.mark.parametrize("spans_before", [False, True])
def test_patching_for_greenlets_after_configure_freezes_nothing(python, tmp_path, patch, spans_before):
    python(f"""
        import time, turntrace
        from turntrace_llm import llm_request
        {"import eventlet" if "eventlet" in patch else ""}

        def turn():
            with turntrace.interaction():
                llm_request("gpt-4o", "openai").end(input_tokens=1, output_tokens=1)
                time.sleep(0.05)

        turntrace.configure()
        if {spans_before}:
            turn()
        {patch}
        turn(), turn()
        turntrace.flush()
    """)

    recorded = "".join(path.read_text() for path in tmp_path.glob(".turntrace/*.jsonl"))
    assert recorded.count('"turntrace.interaction"') == 2 + spans_before


@pytest.mark.parametrize(
    "library",
    [
        "import gevent as green, gevent.monkey; green.monkey.patch_all()",
        "import eventlet as green; green.monkey_patch()",
    ],
)
def test_a_greenlet_keeps_its_parent_and_is_cancelled_when_killed(python, library):
    done = python(f"""
    {library}
    {IN_MEMORY}
    def work(name, seconds):
        with tool(name):
            green.sleep(seconds)

    with turntrace.interaction() as turn:
        quick, slow = green.spawn(work, "quick", 0), green.spawn(work, "slow", 60)
        green.sleep(0.05)
        slow.kill()
        green.sleep(0.05)
    for span in exporter.get_finished_spans()[:2]:
        print(span.parent.span_id == turn.otel.context.span_id, span.attributes.get("turntrace.outcome"))
    """)

    assert done.stdout.splitlines() == ["True None", "True cancelled"]


@posix_only
def test_gunicorn_with_preload_and_gevent_serves_traced_requests(tmp_path):
    (tmp_path / "app.py").write_text(
        "import time, turntrace\n"
        "from turntrace_llm import llm_request\n"
        "from turntrace_tools import tool\n"
        "turntrace.configure(record_dir='traces')\n"
        "def app(environ, start_response):\n"
        "    with turntrace.interaction(session_id=environ['PATH_INFO']), tool('t'):\n"
        "        time.sleep(0.02)\n"
        "        llm_request('gpt-4o', 'openai').end(input_tokens=1, output_tokens=1)\n"
        "    start_response('200 OK', [])\n"
        "    return [b'ok']\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as listening:
        options = ["--preload", "-k", "gevent", "-w", "2", "-b", f"fd://{listening.fileno()}"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "app:app"],
            cwd=tmp_path,
            env={"HOME": str(tmp_path)},
            pass_fds=[listening.fileno()],
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        try:
            with ThreadPoolExecutor(8) as pool:
                answers = list(pool.map(lambda n: opener.open(f"{url}/{n}", timeout=45).read(), range(16)))
        finally:
            server.terminate()
            server.wait(45)

    turns = [turn.to_dict() for turn in load(tmp_path / "traces")]
    assert answers == [b"ok"] * 16
    assert sorted(turn["session_id"] for turn in turns) == sorted(f"/{n}" for n in range(16))
    assert {turn["usage"]["input_tokens"] for turn in turns} == {1}


@posix_only
@pytest.mark.parametrize(
    "run",
    [
        "pool = pool or ProcessPoolExecutor(1, mp_context=fork); print(pool.submit(job).result())",
        "pool = pool or fork.Pool(1); print(pool.apply(job))",
        "pool = pool or ThreadPool(1); print(pool.apply(job))",
    ],
)
@pytest.mark.parametrize("inherit", ["0", "1"])
def test_a_pools_worker_files_no_job_under_the_turn_that_came_first(python, run, inherit):
    done = python(
        f"""
    {IN_MEMORY}
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing.pool import ThreadPool

    def job():
        with tool("job") as span:
            return span.attributes.get("session.id"), span.otel.parent

    fork, pool = multiprocessing.get_context("fork"), None
    with turntrace.interaction("first"):
        {run}
        with turntrace.interaction("second"):
            {run}
        plain = fork.Process(target=lambda: print(job()[0]))
        plain.start(), plain.join()
    """,
        env={"PYTHONUNBUFFERED": "1", "PYTHON_THREAD_INHERIT_CONTEXT": inherit},
    )

    assert done.stdout.splitlines() == ["(None, None)", "(None, None)", "first"]


@posix_only
@pytest.mark.parametrize("method", ["forkserver", "spawn"])
def test_a_process_that_is_not_forked_keeps_its_parent_and_a_pools_worker_does_not(python, method):
    done = python(f"""
    {IN_MEMORY}
    import multiprocessing

    def job():
        with tool("job") as span:
            print(span.attributes.get("session.id"), span.otel.parent and span.otel.parent.span_id, flush=True)

    if __name__ == "__main__":
        context = multiprocessing.get_context({method!r})
        with turntrace.interaction("first"), tool("build") as call:
            print("first", call.otel.context.span_id, flush=True)
            process = context.Process(target=job)
            process.start(), process.join()
            with context.Pool(1) as pool:
                pool.apply(job)
    """)

    parent, of_the_process, of_the_pool = done.stdout.splitlines()
    assert (of_the_process, of_the_pool) == (parent, "None None")


def test_tracing_can_begin_in_a_thread_that_outlives_the_main_script(python):
    done = python("""
    import threading

    def late():
        threading.main_thread().join()
        import turntrace
        from opentelemetry.sdk import resources, trace

        turntrace.configure(tracer_provider=trace.TracerProvider(resource=resources.Resource({})))
        with turntrace.interaction() as turn:
            print(turn.on)

    threading.Thread(target=late).start()
    """)

    assert (done.stdout, done.stderr) == ("True\n", "")


def test_open_spans_reach_a_provider_that_the_host_shuts_down_itself(python):
    done = python(f"""
    {IN_MEMORY}
    turntrace.interaction().start()
    provider.shutdown()
    print(*[span.name for span in exporter.get_finished_spans()])
    """)

    assert done.stdout == "turntrace.interaction\n"


def test_a_thread_that_is_given_a_context_keeps_it(python):
    done = python(f"""
    {IN_MEMORY}
    import contextvars, threading
    from opentelemetry import baggage, context

    def job():
        with tool("job") as span:
            print(span.attributes["session.id"], baggage.get_baggage("tenant"))

    context.attach(baggage.set_baggage("tenant", "acme"))
    with turntrace.interaction("first"):
        given = contextvars.copy_context()
    with turntrace.interaction("second"):
        thread = threading.Thread(target=job, context=given)
        thread.start(), thread.join()
    """)

    assert done.stdout.split() == ["first", "acme"]


def test_a_decorated_function_that_has_run_can_be_sent_to_another_process(python):
    done = python(f"""
    {IN_MEMORY}
    import asyncio, cloudpickle, pickle, subprocess, sys

    @tool("plain")
    def plain(n): return n + 1
    @tool("generator")
    def generator(n): yield n + 1
    @tool("coroutine")
    async def coroutine(n): return n + 1

    plain(1), list(generator(1)), asyncio.run(coroutine(1))
    child = '''if True:
        import asyncio, pickle, sys, turntrace
        from opentelemetry.sdk.trace import TracerProvider, export
        (provider := TracerProvider()).add_span_processor(export.SimpleSpanProcessor(
            export.ConsoleSpanExporter(formatter=lambda span: span.attributes["gen_ai.tool.name"] + " ")))
        turntrace.configure(tracer_provider=provider)
        plain, generator, coroutine = pickle.load(sys.stdin.buffer)
        print(plain(1), *generator(2), asyncio.run(coroutine(3)))
    '''
    subprocess.run([sys.executable, "-c", child], input=cloudpickle.dumps((plain, generator, coroutine)), check=True)
    """)

    assert done.stdout == "plain generator coroutine 2 3 4\n"


def test_state_that_holds_a_span_can_be_copied_and_pickled(traces):
    with interaction() as turn:
        assert copy.deepcopy({"span": turn})["span"] is turn
        for dumps in (pickle.dumps, cloudpickle.dumps):
            pickle.loads(dumps({"span": turn}))["span"].end()

    assert traces.tree() == "interaction"


def test_with_tracing_off_a_span_can_be_copied_and_knows_that_its_block_raised(python):
    done = python("""
        import contextlib, copy, turntrace
        with contextlib.suppress(KeyError), turntrace.interaction() as turn:
            copy.deepcopy([turn])
            raise KeyError
        print(turn.outcome)
    """)

    assert done.stdout == "failed\n"


def test_recursion_through_a_decorator_costs_one_frame_a_level(python):
    done = python(f"""
    {IN_MEMORY}
    import asyncio

    @tool("plain")
    def plain(n): return n and plain(n - 1) + 1
    @tool("coroutine")
    async def coroutine(n): return n and await coroutine(n - 1) + 1
    @tool("generator")
    def generator(n): yield from generator(n - 1) if n else ["bottom"]

    print(plain(400), asyncio.run(coroutine(400)), *generator(400), len(exporter.get_finished_spans()))
    """)

    assert done.stdout == "400 400 bottom 1203\n"


@pytest.mark.parametrize("step", [-5, 60])
def test_a_step_of_the_wall_clock_changes_no_duration_and_moves_no_child(python, step):
    done = python(f"""
    {IN_MEMORY}
    import time

    real, began = time.time_ns, time.monotonic_ns()
    with turntrace.interaction():
        time.time_ns = lambda: real() + {step} * 10**9
        with tool("t"):
            time.sleep(0.02)
    took = time.monotonic_ns() - began
    call, turn = exporter.get_finished_spans()
    print(turn.start_time <= call.start_time <= call.end_time - 2e7 <= turn.end_time - 2e7 <= turn.start_time + took)
    """)

    assert done.stdout == "True\n"


def test_two_tasks_inside_one_span_both_nest_under_it(traces):
    async def work(call, name, steps):
        before = turntrace.current()
        with call:
            for _ in range(steps):
                await asyncio.sleep(0)
            llm_request(name).end()
        assert turntrace.current() is before

    async def main():
        with interaction():
            call = tool("shared")
            await asyncio.gather(work(call, "first", 1), work(call, "second", 3))

    asyncio.run(main())

    assert traces.tree() == "interaction\n  tool shared\n    llm_request first\n    llm_request second"


def test_spans_end_safely_while_other_threads_collect_garbage(python):
    done = python(f"""
    {IN_MEMORY}
    import gc, sys
    from concurrent.futures import ThreadPoolExecutor

    def work(_):
        for _ in range(1000):
            tool("t").end()

    gc.set_threshold(1, 10**6)
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    turntrace.flush()
    print(len(exporter.get_finished_spans()))
    """)

    assert (done.stdout, done.stderr) == ("4000\n", "")


@posix_only
def test_a_time_out_while_a_flush_writes_reaches_the_agent_and_loses_no_span(python, tmp_path):
    done = python("""
        import os, signal, threading, turntrace

        def handler(number, frame):
            raise TimeoutError("too slow")

        def write_after_the_alarm(*args):
            if threading.current_thread() is threading.main_thread():
                os.write = write
                signal.raise_signal(signal.SIGALRM)
            return write(*args)

        signal.signal(signal.SIGALRM, handler)
        turntrace.configure()
        write, os.write, turns = os.write, write_after_the_alarm, 0
        try:
            while turns < 100:  # the recorder's own thread may get to a turn first
                turns += 1
                turntrace.interaction().end()
                turntrace.flush()
        except TimeoutError:
            print(turns)
    """)

    assert (len(list(load(tmp_path / ".turntrace"))), done.stderr) == (int(done.stdout), "")
