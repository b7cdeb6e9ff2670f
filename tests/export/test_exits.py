import shutil
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.export.sandbox import attributes, by_label, eventually, finish, labels

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and fork")

IN_A_TOOL = """
with interaction():
    tool("finished").end()
    with tool("stuck"):
        print("ready", flush=True)
        time.sleep(60)
        print("ran on")
"""


def terminated(box, setup, body=IN_A_TOOL, **env):
    process = box.start(textwrap.dedent(setup) + textwrap.dedent(body), **env)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    process.terminate()
    return finish(process)


def outcomes(spans):
    return {name: attributes(span).get("turntrace.outcome") for name, span in by_label(spans).items()}


ABORTED_IN_THE_TOOL = {"finished": None, "stuck": "aborted", "interaction": "aborted"}


def test_sigterm_keeps_the_spans_and_kills_as_it_would_have(box):
    result = terminated(box, "import atexit\natexit.register(print, 'at exit')\nconfigure()\n")
    assert (result.returncode, result.stdout, result.stderr) == (-signal.SIGTERM, "", "")
    assert outcomes(box.spans()) == ABORTED_IN_THE_TOOL
    assert not list(box.folder.glob("*.open"))


def test_sigterm_delivers_over_otlp(box, collector):
    assert terminated(box, "configure()\n", **collector.env).returncode == -signal.SIGTERM
    assert outcomes(collector.spans) == ABORTED_IN_THE_TOOL


def test_sigterm_with_a_hanging_collector_leaves_the_spans_on_disk(box, collector):
    collector.answer = "hang"
    assert terminated(box, "configure()\n", **collector.env).returncode == -signal.SIGTERM
    assert outcomes(box.spans("*.unsent.jsonl")) == ABORTED_IN_THE_TOOL


def test_sigterm_flushes_the_hosts_provider(box, collector):
    setup = """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        provider = TracerProvider()
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
        configure()
    """
    assert terminated(box, setup, **collector.env).returncode == -signal.SIGTERM
    assert outcomes(collector.spans) == ABORTED_IN_THE_TOOL


@pytest.mark.parametrize(
    "setup",
    [
        "signal.signal(signal.SIGTERM, handler)\nconfigure()",
        "configure()\nsignal.signal(signal.SIGTERM, handler)",
        "configure()\nbefore = signal.signal(signal.SIGTERM, handler)",
        "configure()\nif signal.getsignal(signal.SIGTERM) == signal.SIG_DFL: signal.signal(signal.SIGTERM, handler)",
    ],
    ids=["before us", "after us", "chaining", "only if there is none"],
)
def test_the_applications_handler_works_as_without_us(box, setup):
    handler = """
before = None
def handler(*args):
    if callable(before):
        before(*args)
    print("handled")
    sys.exit(7)
"""
    # In short sleeps, since Python calls nobody's handler during a sleep that began just after the signal.
    result = terminated(box, handler + setup, IN_A_TOOL.replace("time.sleep(60)", "while True: time.sleep(0.05)"))
    assert (result.returncode, result.stdout) == (7, "handled\n")
    assert outcomes(box.spans()) == ABORTED_IN_THE_TOOL


def test_sigterm_inside_the_sdk_waits_for_the_way_out_and_no_further(box):
    process = box.start(
        """
        configure()
        class Signalling(dict):  # the SDK reads this while it holds the span's lock
            def items(self):
                signal.raise_signal(signal.SIGTERM)
                return super().items()
        with interaction(), tool("stuck") as span:
            span.otel.set_attributes(Signalling(set_under_the_lock=True))
            os.write(1, b"ran on")
        """,
        OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="100",  # with a limit, our spans are the SDK's own
    )
    result = finish(process)
    assert (result.returncode, result.stdout) == (-signal.SIGTERM, "")
    assert outcomes(box.spans()) == {"stuck": "aborted", "interaction": "aborted"}
    assert attributes(by_label(box.spans())["stuck"])["set_under_the_lock"]


@pytest.mark.parametrize("delay", [0.011, 0.023, 0.037])
def test_sigterm_at_any_moment_of_a_busy_loop_loses_nothing(box, delay):
    process = box.start(
        f"""
        import itertools, threading
        configure()
        threading.Timer({delay}, os.kill, (os.getpid(), signal.SIGTERM)).start()
        with interaction():
            for number in itertools.count():
                with tool(str(number)):
                    os.write(1, b".")
        """
    )
    result = finish(process)
    assert result.returncode == -signal.SIGTERM
    assert set(labels(box.spans())) >= {"interaction", *map(str, range(len(result.stdout)))}


@pytest.mark.parametrize("leave", ["os._exit(0)", "sys.exit(0)"])
@pytest.mark.parametrize("otlp", [False, True])
def test_a_forked_childs_spans_are_kept_and_the_parents_appear_once(box, collector, leave, otlp):
    box.run(
        f"""
        configure()
        tool("long before").end()
        turntrace.flush()
        with interaction(), trace.get_tracer("library").start_as_current_span("foreign"):
            tool("before").end()
            with tool("open"):
                if (child := os.fork()) == 0:
                    tool("child").end()
                    {leave}
                assert os.waitpid(child, 0)[1] == 0
                tool("after").end()
        """,
        **(collector.env if otlp else {}),
    )
    spans = collector.spans if otlp else box.spans()
    assert labels(spans) == ["after", "before", "child", "foreign", "interaction", "long before", "open"]
    assert by_label(spans)["child"].parent_span_id == by_label(spans)["open"].span_id
    assert len({span.span_id for span in spans}) == len(spans)
    assert not list(box.folder.glob("*.open"))


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_workers_keep_their_spans(box, method):
    box.run(
        f"""
        import multiprocessing
        configure()
        def work(name):
            tool(name).end()
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            with interaction():
                worker = context.Process(target=work, args=("process",))
                worker.start()
                worker.join()
                with context.Pool(2) as pool:  # leaving it terminates the workers
                    pool.map(work, "abcd")
        """
    )
    assert labels(box.spans()) == ["a", "b", "c", "d", "interaction", "process"]


def test_a_worker_that_is_terminated_at_once_dies(box):
    box.run(
        """
        import multiprocessing
        configure()
        for _ in range(10):
            worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,), daemon=True)
            worker.start()
            worker.terminate()
            worker.join(20)
            assert worker.exitcode == -signal.SIGTERM, worker.exitcode
        """
    )


def test_two_traced_hooks_at_once_each_join_their_own_span_from_any_folder(box):
    box.write("configure()\ntool(sys.argv[1]).end()", "hooks/child.py")
    box.run(
        """
        import subprocess
        from concurrent.futures import ThreadPoolExecutor
        configure()
        before = dict(os.environ)
        def call(name):
            with hook("PreToolUse", name=name):
                subprocess.run([sys.executable, "child.py", name], cwd="hooks", env=turntrace.child_env(), check=True)
        with interaction(), ThreadPoolExecutor() as pool:
            list(pool.map(call, "ab"))
        assert dict(os.environ) == before
        """
    )
    spans = box.spans()
    hooks = {attributes(span)["hook_name"]: span.span_id for span in spans if span.name == "turntrace.hook"}
    assert {name: by_label(spans)[name].parent_span_id for name in "ab"} == hooks


def test_sigterm_kills_a_process_whose_main_thread_never_comes_back_to_python(box):
    body = """
        import ctypes
        mutex = ctypes.create_string_buffer(128)
        with interaction(), tool("stuck"):
            tool("finished").end()
            ctypes.CDLL(None).pthread_mutex_lock(mutex)
            import threading
            threading.Timer(0.1, print, ["ready"], {"flush": True}).start()
            ctypes.CDLL(None).pthread_mutex_lock(mutex)  # no signal interrupts this, as none does a sleep just begun
    """
    assert terminated(box, "configure()\n", body).returncode == -signal.SIGTERM
    assert outcomes(box.spans()) == ABORTED_IN_THE_TOOL


def test_before_the_first_span_sigterm_is_left_to_the_system(box):
    body = "import re\nprint('ready', flush=True)\nre.match('(a+)+b', 'a' * 99)"
    assert terminated(box, "configure()\n", body).returncode == -signal.SIGTERM


def test_ctrl_c_while_the_exit_waits_for_the_endpoint_leaves_the_spans_on_disk(box, collector):
    def interrupt(signal_name, body):
        process.send_signal(signal.SIGINT)
        return "hang"

    collector.answer = interrupt
    code = "signal.signal(signal.SIGINT, signal.default_int_handler)\nconfigure()\nfor _ in range(100): tool('a').end()"
    process = box.start(code, **collector.traces_env)
    finish(process)
    assert len(set(box.span_ids("*.unsent.jsonl"))) == 100


AS_PROCESS_1 = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]


@pytest.mark.parametrize("is_killed", [True, False])
def test_process_1_delivers_its_open_turn_at_sigterm_and_lives_on(box, collector, is_killed):
    if not shutil.which("unshare") or subprocess.run([*AS_PROCESS_1, "true"], capture_output=True).returncode:
        pytest.skip("needs process namespaces")
    box.launcher = AS_PROCESS_1
    code = (
        "configure()\nwith interaction(), tool('slow'):\n    print(os.getpid(), flush=True)\n    input()\nprint('end')"
    )
    process = box.start(code, **collector.traces_env)
    assert process.stdout.readline() == "1\n"
    (first,) = psutil.Process(process.pid).children()
    first.terminate()
    eventually(lambda: outcomes(collector.spans) == {"slow": "aborted", "interaction": "aborted"})
    if is_killed:
        first.kill()
        assert finish(process).stdout == ""
    else:
        assert process.communicate("\n") == ("end\n", "") and process.returncode == 0
        continued = [span for span in collector.spans if "turntrace.resumes" in attributes(span)]
        assert outcomes(continued) == {"tool": None, "interaction": None}


@pytest.mark.parametrize("provider", ["ours", "the application's"])
def test_the_agents_time_outs_reach_it_through_the_recorder(box, provider):
    result = box.run(
        f"""
        from opentelemetry.sdk.trace import TracerProvider
        from turntrace_export import _outgoing
        if {provider!r} != "ours":
            trace.set_tracer_provider(TracerProvider())
        configure(record_dir=".turntrace")
        def time_out(number, frame):
            raise TimeoutError
        signal.signal(signal.SIGALRM, time_out)
        import threading
        real, armed = _outgoing.Screen.span, [1]
        def interrupted(*args):
            if threading.get_ident() == threading.main_thread().ident and armed:
                armed.pop()
                signal.raise_signal(signal.SIGALRM)
            return real(*args)
        _outgoing.Screen.span = interrupted
        caught = 0
        for number in range(1000):
            try:
                tool(str(number)).end()
            except TimeoutError:
                caught += 1
        print(caught + len(armed))
        armed.clear()
        """
    )
    assert (result.stdout, result.stderr) == ("1\n", "") and len(set(box.span_ids())) == 1000


def test_a_sigterm_handler_in_native_code_is_left_alone(box):
    setup = "import faulthandler\nfaulthandler.register(signal.SIGTERM, all_threads=False, chain=True)\nconfigure()\n"
    result = terminated(box, setup)
    assert result.returncode == -signal.SIGTERM and "agent.py" in result.stderr


SERVER = """
def set_up():
    configure()
{at_import}
async def app(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        {in_lifespan}
        await send(dict(type="lifespan.startup.complete"))
        print("ready", flush=True)
        await receive()
        with interaction():
            tool("last").end()
        tool("left open").start()
        await send(dict(type="lifespan.shutdown.complete"))
if __name__ == "__main__":
    import uvicorn
    uvicorn.run(app, port=0, log_level="error")
"""
UVICORN = ["-m", "uvicorn", "--port", "0", "--log-level", "error", "server:app"]


@pytest.mark.parametrize(
    ("where", "command"),
    [
        ("at_import", UVICORN),
        ("in_lifespan", UVICORN),
        ("at_import", ["server.py"]),
        ("in_lifespan", [*UVICORN, "--workers", "2"]),
    ],
    ids=["at import", "in its lifespan", "before uvicorn.run", "in two workers"],
)
def test_uvicorn_keeps_its_last_turn_at_sigterm(box, where, command):
    pytest.importorskip("uvicorn")
    box.write(SERVER.format(**{"at_import": "", "in_lifespan": "", where: "set_up()"}), "server.py")
    process, workers = box.spawn(command), 2 if "--workers" in command else 1
    assert "".join(process.stdout.readline() for _ in range(workers)).split() == ["ready"] * workers
    process.terminate()
    result = finish(process)
    assert (result.returncode, result.stderr) == (0 if workers == 2 else -signal.SIGTERM, "")
    assert labels(box.spans()) == sorted(["interaction", "last", "left open"] * workers)


@pytest.mark.parametrize("setup", ["{}\nconfigure()", "configure()\n{}"], ids=["before us", "after us"])
def test_a_handler_that_cleans_up_and_then_dies_by_the_signal_loses_nothing(box, setup):
    handler = """
def handler(*args):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if callable(before):
        before(*args)
    os.write(1, b"cleaned up")
    os.kill(os.getpid(), signal.SIGTERM)
    os.write(1, b"ran on")
"""
    setup = handler + setup.format("before = signal.signal(signal.SIGTERM, handler)")
    result = terminated(box, setup, IN_A_TOOL.replace("time.sleep(60)", "while True: time.sleep(0.05)"))
    assert (result.returncode, result.stdout) == (-signal.SIGTERM, "cleaned up")
    assert outcomes(box.spans()) == ABORTED_IN_THE_TOOL


IN_A_THREAD = "import threading\nthread = threading.Thread(target=configure)\nthread.start()\nthread.join()\n"


def test_sigterm_keeps_the_spans_if_tracing_began_on_another_thread(box):
    result = terminated(box, IN_A_THREAD)
    assert (result.returncode, result.stdout, result.stderr) == (-signal.SIGTERM, "", "")
    assert outcomes(box.spans()) == ABORTED_IN_THE_TOOL


def test_sigterm_stops_the_main_thread_if_tracing_began_on_another(box):
    setup = """
import threading
class SlowToShutDown:
    @turntrace.hookimpl
    def turntrace_shutdown(self):
        before = steps
        time.sleep(0.3)
        print("stopped" if steps == before else "ran on", flush=True)
thread = threading.Thread(target=lambda: configure(plugins=[SlowToShutDown()]))
thread.start()
thread.join()
steps = 0
"""
    result = terminated(box, setup, IN_A_TOOL.replace("time.sleep(60)", "while True: steps += 1"))
    assert (result.returncode, result.stdout, result.stderr) == (-signal.SIGTERM, "stopped\n", "")


def test_a_handler_that_is_set_after_tracing_began_on_another_thread_decides_alone(box):
    setup = IN_A_THREAD + "tool('finished').end()\nsignal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.5), exit(7)))"
    result = terminated(box, setup, IN_A_TOOL.replace("time.sleep(60)", "while True: time.sleep(0.05)"))
    assert result.returncode == 7


def test_os_exit_keeps_the_spans_of_a_child_that_was_forked_before_tracing_began(box):
    box.run("if os.fork() == 0:\n    configure()\n    tool('job').end()\n    os._exit(0)\nos.wait()")
    assert labels(box.spans()) == ["job"]


@pytest.mark.parametrize("has_a_thread", [False, True])
def test_python_warns_of_a_fork_only_for_the_applications_own_threads(box, has_a_thread):
    result = box.run(
        f"""
        import threading
        configure()
        tool("starts our threads").end()
        while threading.active_count() > 1:  # before 1.46, the SDK leaves its resource detectors' threads to end later
            time.sleep(0.01)
        if {has_a_thread}:
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        """
    )
    assert ("multi-threaded" in result.stderr) == has_a_thread


@pytest.mark.parametrize("begin", ["threading.Thread(target=late).start()", "atexit.register(late)"])
def test_tracing_can_begin_after_the_main_script_has_ended(box, collector, begin):
    result = box.run(
        f"""
        import atexit, threading
        def late():
            if threading.current_thread() is not threading.main_thread():
                threading.main_thread().join()
            configure()
            tool("late").end()
            turntrace.flush()
        {begin}
        """,
        **collector.traces_env,
    )
    assert (result.stderr, labels(collector.spans)) == ("", ["late"])
