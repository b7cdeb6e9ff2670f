"""Real libraries, each given a marker, which must then be in nothing that is recorded or sent. Run by `make leaks`.

LIBRARIES_PYTHON names a Python that has `requirements.txt` and turntrace installed. Each case also runs with content
on, where the marker must be found: that shows that the library does hand it over.
"""

import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.export.sandbox import attributes

MARKER = "zebrafish4111"
QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_API_KEY": "dummy",
}
INSTRUMENTED = "from opentelemetry.instrumentation.{} import {} as I; I().instrument({})\n"
ASK = "openai.OpenAI(base_url={}, max_retries=0, timeout={}).chat.completions.create(model='m', messages=MESSAGES)"

# Each case: the work of a tool, and attributes that some span must still have.
CASES = {
    "requests": (
        INSTRUMENTED.format("requests", "RequestsInstrumentor", "")
        + "import requests; requests.get(f'{URL}/bot123:{M}/send?text={M}').raise_for_status()",
        {"http.response.status_code": 404},
    ),
    "httpx": (
        INSTRUMENTED.format("httpx", "HTTPXClientInstrumentor", "")
        + "import httpx; httpx.post(f'{URL}/services/T0/B0/{M}?text={M}').raise_for_status()",
        {"http.response.status_code": 404},
    ),
    "fastapi": (
        """
        import fastapi, fastapi.testclient
        from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
        app = fastapi.FastAPI()
        @app.get("/reset/{token}")
        def reset(token: str):
            raise KeyError(token)
        FastAPIInstrumentor.instrument_app(app)
        client = fastapi.testclient.TestClient(app, raise_server_exceptions=False)
        client.get(f"/reset/{M}?q={M}"), client.get(f"/{M}")
        """,
        {"http.route": "/reset/{token}"},
    ),
    "sqlalchemy": (
        """
        import sqlalchemy
        from opentelemetry.instrumentation.sqlalchemy import SQLAlchemyInstrumentor
        engine = sqlalchemy.create_engine("sqlite://")
        SQLAlchemyInstrumentor().instrument(engine=engine, skip_dep_check=True)
        with engine.connect() as connection:
            connection.execute(sqlalchemy.text("create table cards (number unique)"))
            connection.execute(sqlalchemy.text(f"insert into cards values ('{M}')"))
            connection.execute(sqlalchemy.text("insert into cards values (:n)"), {"n": M})
        """,
        {"turntrace.error.code": "SQLITE_CONSTRAINT_UNIQUE", "db.system": "sqlite"},
    ),
    "botocore": (
        """
        import botocore.session
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        client = botocore.session.Session().create_client("bedrock-runtime", "us-east-1", endpoint_url=URL, **keys)
        client.converse(modelId="m", messages=MESSAGES)
        """,
        {"error.type": "botocore.exceptions.ParamValidationError"},
    ),
    "psycopg": (
        """
        import psycopg
        options = {"sslmode": "disable", "gssencmode": "disable", "autocommit": True}
        psycopg.connect(host="127.0.0.1", port=stand_ins.postgres(), **options).execute(f"insert into t values ('{M}')")
        """,
        {"turntrace.error.code": "23514"},
    ),
    "redis": (
        "import redis; redis.Redis('127.0.0.1', stand_ins.redis(), protocol=2).pipeline(False).lpush('k', M).execute()",
        {"error.type": "redis.exceptions.ResponseError"},
    ),
    "validation": (
        "import pydantic; pydantic.create_model('Order', count=(int, ...))(count=M)",
        {"turntrace.error.code": "int_parsing"},
    ),
    "rate limit": (
        "import openai; " + ASK.format("URL + '/429'", 30),
        {"http.response.status_code": 429, "turntrace.error.code": "rate_limit_exceeded"},
    ),
    "context too long": (
        "import openai; " + ASK.format("URL + '/400'", 30),
        {"http.response.status_code": 400, "turntrace.error.code": "context_length_exceeded"},
    ),
    "time-out": ("import openai; " + ASK.format("URL + '/slow'", 0.2), {"error.type": "openai.APITimeoutError"}),
    "refused connection": (
        "import openai; " + ASK.format("f'http://127.0.0.1:{stand_ins.closed_port()}'", 30),
        {"turntrace.error.reason": "Connection refused"},
    ),
    "missing file": ("open(M)", {"turntrace.error.reason": "No such file or directory"}),
    "failed command": ("import subprocess; subprocess.run(['false', M], check=True)", {"process.exit.code": 1}),
    "mcp": (
        """
        import asyncio, mcp
        from mcp.server.mcpserver import MCPServer
        server = MCPServer("orders")
        @server.tool()
        def find(order: str) -> str:
            raise mcp.MCPError(code=-32602, message=f"No order {order}")
        async def main():
            async with mcp.Client(server) as client:
                await client.call_tool("find", {"order": M})
        asyncio.run(main())
        """,
        {"turntrace.error.code": "-32602"},
    ),
    "litellm": (
        """
        import litellm
        from litellm.litellm_core_utils.thread_pool_executor import executor
        litellm.callbacks = ["otel"]
        try:
            for path in ("/ok", "/429"):
                litellm.completion("openai/gpt-4o", MESSAGES, api_base=URL + path, max_retries=0, metadata={"note": M})
        finally:
            executor.shutdown()  # its callbacks run there
        """,
        {"gen_ai.request.model": "gpt-4o"},
    ),
    "crewai": (
        """
        import crewai
        from openinference.instrumentation.crewai import CrewAIInstrumentor
        CrewAIInstrumentor().instrument(skip_dep_check=True)
        model = crewai.LLM("openai/gpt-4o", base_url=URL + "/ok")
        agent = crewai.Agent(role="Clerk", goal=f"Find {M}", backstory=f"Knows {M}", llm=model)
        task = crewai.Task(description=f"Look up the order of {M}", expected_output=f"Where {M} is", agent=agent)
        crewai.Crew(agents=[agent], tasks=[task]).kickoff(inputs={"who": M})
        """,
        {"openinference.span.kind": "AGENT"},
    ),
}
NEVER_QUOTE_THEIR_INPUT = {"time-out", "refused connection"}


def run(box, collector, work, capture):
    """All bytes that the program recorded or sent."""
    shutil.copy(Path(__file__).with_name("stand_ins.py"), box.path)
    program = f"""
import stand_ins
M, URL = os.environ["MARKER"], stand_ins.http()
MESSAGES = [{{"role": "user", "content": M}}]
configure(capture_content={capture}, record_dir=".turntrace")
def work():
{textwrap.indent(textwrap.dedent(work), "    ")}
with interaction():
    try:
        with tool("work"):
            work()
    except Exception:
        pass
"""
    env = {"PATH": os.environ["PATH"], "HOME": str(box.path), "MARKER": MARKER, **QUIET, **collector.env}
    command = [os.path.abspath(os.environ["LIBRARIES_PYTHON"]), box.write(program)]
    subprocess.run(command, cwd=box.path, env=env, check=True, timeout=250, stdin=subprocess.DEVNULL)
    sent = [request.SerializeToString() for requests in collector.taken.values() for request in requests]
    assert sent
    return b"".join([*sent, *(file.read_bytes() for file in box.folder.iterdir())])


@pytest.mark.parametrize("case", CASES)
def test_the_marker_is_withheld_and_the_facts_stay(box, collector, case):
    work, facts = CASES[case]
    everything = run(box, collector, work, capture=False)
    print(box.turntrace("show").stdout)
    assert MARKER.encode() not in everything
    for key, value in facts.items():
        assert value in [attributes(span).get(key) for span in collector.spans]


@pytest.mark.parametrize("case", [case for case in CASES if case not in NEVER_QUOTE_THEIR_INPUT])
def test_the_marker_is_written_with_content_on(box, collector, case):
    assert MARKER.encode() in run(box, collector, CASES[case][0], capture=True)
