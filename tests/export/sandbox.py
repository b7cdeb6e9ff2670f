"""Real programs in a folder of their own, and what they leave on disk."""

import json
import os
import subprocess
import sys
import textwrap
import time
from base64 import urlsafe_b64encode
from contextlib import suppress

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.export.collector import spans_of

PRELUDE = """\
import os, signal, sys, time
import turntrace
from opentelemetry import trace
from turntrace import configure, interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import execution, tool
"""
LOGS = """
try:
    from opentelemetry import logs
    from opentelemetry.sdk import logs as sdk_logs
except ImportError:  # before 1.46
    from opentelemetry import _logs as logs
    from opentelemetry.sdk import _logs as sdk_logs
"""


def official(document):
    """OTLP JSON through the official classes, which refuse an unknown key or a value of the wrong type."""

    def with_base64_ids(pairs):
        ids = ("traceId", "spanId", "parentSpanId")
        return {key: urlsafe_b64encode(bytes.fromhex(text)).decode() if key in ids else text for key, text in pairs}

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    parsed = json.loads(document, object_pairs_hook=with_base64_ids, parse_constant=refuse)
    return ParseDict({"resourceSpans": parsed["resourceSpans"]}, ExportTraceServiceRequest())


def attributes(holder):
    def plain(value):
        kind = value.WhichOneof("value")
        return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)

    return {pair.key: plain(pair.value) for pair in holder.attributes}


def label(span):
    """A tool's name, else the span's."""
    return attributes(span).get("gen_ai.tool.name") or span.name.removeprefix("turntrace.")


def labels(spans):
    return sorted(map(label, spans))


def by_label(spans):
    return {label(span): span for span in spans}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


class Sandbox:
    def __init__(self, path):
        self.path = path
        self.folder = path / ".turntrace"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "TURNTRACE_"))}
        self.env["no_proxy"] = "127.0.0.1"
        self.launcher = []
        self._processes = []

    def write(self, code, name="agent.py"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(PRELUDE + textwrap.dedent(code), encoding="utf-8")
        return name

    def start(self, code, **env):
        return self.spawn([self.write(code)], **env)

    def spawn(self, arguments, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*self.launcher, sys.executable, *arguments],
            cwd=self.path,
            env={**self.env, **env},
            encoding="utf-8",
            **pipes,
        )
        self._processes.append(process)
        return process

    def run(self, code, **env):
        result = finish(self.start(code, **env))
        assert result.returncode == 0, result.stderr
        return result

    def turntrace(self, *arguments, **env):
        return finish(self.spawn(["-m", "turntrace_cli", *arguments], **env))

    def turns(self):
        return json.loads(self.turntrace("show", "--all", "--json").stdout)["turns"]

    def lines(self, pattern="*.jsonl"):
        lines = []
        for file in sorted(self.folder.glob(pattern)):
            with suppress(FileNotFoundError):  # its process has just removed it
                lines += [line for line in file.read_bytes().splitlines(keepends=True) if line.endswith(b"\n")]
        return lines

    def spans(self, pattern="*.jsonl"):
        return [span for line in self.lines(pattern) for span in spans_of(official(line))]

    def span_ids(self, pattern="*.jsonl"):
        """Quicker than `spans`, for large recordings."""
        groups = [group for line in self.lines(pattern) for group in json.loads(line)["resourceSpans"]]
        return [bytes.fromhex(span["spanId"]) for group in groups for span in group["scopeSpans"][0]["spans"]]

    def close(self):
        for process in self._processes:
            if process.returncode is None:
                process.kill()
                process.communicate()


def finish(process):
    out, err = process.communicate(timeout=200)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)
