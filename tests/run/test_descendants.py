"""Every Python process that a command leads to is traced, and none of them shows it."""

import concurrent.futures
import json
import multiprocessing
import signal
import urllib.request

import pytest

from examples.scripted_model import Reply, ScriptedModel
from tests.run.project import eventually, finish, free_port, needs_posix

SERVER = """
    import os
    from turns import turn

    async def app(scope, receive, send):
        if scope["type"] == "http":
            turn(f"worker-{os.getpid()}")
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"worker-%d" % os.getpid()})
    """


def get(port):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as answer:
            return answer.read().decode()
    except OSError:
        return None


@needs_posix
@pytest.mark.parametrize(
    ("command", "workers"), [(["uvicorn", "--workers", "2"], 2), (["-m", "uvicorn", "--reload"], 1)]
)
def test_a_servers_workers_are_traced_and_printed_after_sigterm(project, command, workers):
    pytest.importorskip("uvicorn")
    project.write("server.py", SERVER)
    port, answers = free_port(), []
    process = project.start(*command, "--port", str(port), "--log-level", "error", "server:app")

    def all_have_answered():
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            answers.extend(filter(None, pool.map(get, [port] * 4)))
        return len(set(answers)) == workers

    eventually(all_have_answered)
    process.send_signal(signal.SIGTERM)
    assert "tool worker-" in finish(process).stderr
    assert project.tools() == sorted(answers)


@needs_posix
def test_a_server_that_restores_sigterm_and_raises_it_keeps_its_last_turn(project):
    code = """
        import signal
        before = signal.signal(signal.SIGTERM, lambda *_: None)
        from turns import turn
        turn("last")
        signal.signal(signal.SIGTERM, before)
        signal.raise_signal(signal.SIGTERM)
        """
    result = finish(project.start(project.write("main.py", code)))
    assert (result.returncode, project.tools()) == (-signal.SIGTERM, ["last"])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pools_workers_are_traced_with_the_projects_settings(project, method):
    project.write("pyproject.toml", '[tool.turntrace]\nnamespace = "mine"')
    code = f"""
        import multiprocessing
        from turns import turn
        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                pool.map(turn, "abc", 1)
        """
    project.run(project.write("agent.py", code))
    assert project.tools() == ["a", "b", "c"]
    assert "".join(file.read_text() for file in project.path.glob(".turntrace/*.jsonl")).count('"mine.tool"') == 3


@needs_posix
def test_celerys_forked_workers_are_traced(project):
    pytest.importorskip("celery")
    tasks = """
        import pathlib, celery
        from turns import turn
        app = celery.Celery("tasks", broker="filesystem://")
        app.conf.broker_transport_options = {"data_folder_in": "queue", "data_folder_out": "queue"}

        @app.task
        def work(name):
            turn(name)
            pathlib.Path(name).touch()
        """
    project.write("tasks.py", tasks)
    (project.path / "queue").mkdir()
    project.python("-c", "import tasks; tasks.work.delay('one'); tasks.work.delay('two')")
    options = ["--concurrency", "2", "--max-tasks-per-child", "1", "--without-mingle", "--without-gossip"]
    process = project.start("celery", "--app", "tasks", "worker", *options)
    eventually(lambda: (project.path / "one").exists() and (project.path / "two").exists())
    process.send_signal(signal.SIGTERM)
    assert finish(process).returncode == 0
    assert project.tools() == ["one", "two"]


@needs_posix
def test_python_is_traced_however_a_shell_starts_it(project):
    def call(name):
        return f"""-c 'import sys; sys.path.append("{project.path}"); import turns; turns.turn("{name}")'"""

    commands = [f"python -I {call('isolated')}", f"PYTHONPATH=src python {call('own-path')}"]
    project.run("sh", "-c", "; ".join([*commands, f"mkdir away; cd away; python {call('elsewhere')}"]))
    assert project.tools() == ["elsewhere", "isolated", "own-path"]


def test_an_existing_sitecustomize_runs_and_is_traced(project):
    project.write("sitecustomize.py", "from turns import turn; turn('customized')")
    project.run("python", "-c", "pass", PYTHONPATH=str(project.path))
    assert project.tools() == ["customized"]


def test_a_process_that_imports_nothing_traceable_loads_no_tracing(project):
    look = "import json, sys; print(json.dumps(list(sys.modules)))"
    added = set(json.loads(project.run("python", "-c", look).stdout)) - set(
        json.loads(project.python("-c", look).stdout)
    )
    assert added - {"atexit"} == {"turntrace_cli.running.channel", "turntrace_cli.running.startup"}


def test_nothing_is_started_or_written_before_the_first_span(project):
    code = """
        import os, psutil, turntrace, turntrace_llm
        print(psutil.Process().num_threads(), os.path.exists(".turntrace"))
        """
    assert project.run(project.write("agent.py", code)).stdout == "1 False\n"


def test_a_descendants_messages_are_printed_by_the_run_and_not_by_it(project):
    child = "import turntrace; turntrace.warn_once('key', 'turntrace: something to know')"
    code = f"""
        import subprocess, sys
        for _ in range(2):
            done = subprocess.run([sys.executable, "-c", {child!r}], capture_output=True, text=True)
            print(repr(done.stdout + done.stderr))
        """
    result = project.run(project.write("agent.py", code))
    assert result.stdout == "''\n''\n" and result.stderr.count("something to know") == 1


def test_an_apps_module_that_is_named_like_a_library_is_traced_while_it_is_imported(project):
    pytest.importorskip("openai")
    with ScriptedModel({"Hello": [Reply("Hi.")]}) as model:
        code = f"""
            import openai
            client = openai.OpenAI(base_url={model.url!r}, api_key="unused")
            client.chat.completions.create(model="gpt-4o", messages=[dict(role="user", content="Hello")])
            """
        project.write("agents.py", code)
        assert "gpt-4o" in project.run(project.write("main.py", "import agents")).stderr


@needs_posix
def test_a_plugin_that_names_no_library_is_configured_as_each_process_starts(project):
    project.write("extra/acme.py", "import turntrace\n@turntrace.hookimpl\ndef turntrace_configure(): print('acme')")
    project.write("extra/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1")
    project.write("extra/acme-1.dist-info/entry_points.txt", "[turntrace]\nacme = acme")
    assert project.run("python", "-c", "pass", PYTHONPATH=str(project.path / "extra")).stdout == "acme\n"


@needs_posix
def test_a_forked_child_that_is_the_first_to_import_its_work_keeps_its_spans(project):
    code = """
        import multiprocessing, os
        def work(name):
            from turns import turn
            turn(name)
        if os.fork() == 0:  # as RQ runs each job
            work("job")
            os._exit(0)
        os.wait()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(work, ["task"])
        """
    project.run(project.write("agent.py", code))
    assert project.tools() == ["job", "task"]


@needs_posix
def test_sigterm_keeps_the_turns_of_a_program_that_first_imports_its_work_in_a_thread(project):
    code = """
        import os, signal, threading, time
        def work():
            threading.main_thread().join()
            from turns import turn
            turn("last")
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
        threading.Thread(target=work).start()
        """
    result = finish(project.start(project.write("main.py", code)))
    assert (result.returncode, project.tools()) == (-signal.SIGTERM, ["last"])
