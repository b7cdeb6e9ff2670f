"""A real model, served by llama.cpp. Set LLAMA_MODEL to any small GGUF file, and put `llama-server` on the PATH."""

import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

import openai
import pytest

from tests.adapters.model_clients.apis import outcome, usage

pytestmark = pytest.mark.skipif(
    not (os.environ.get("LLAMA_MODEL") and shutil.which("llama-server")), reason="needs llama-server and LLAMA_MODEL"
)


@pytest.fixture(scope="module")
def url():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--metrics", "--threads", "1", "--ctx-size", "512"]
    server = subprocess.Popen(["llama-server", "--model", os.environ["LLAMA_MODEL"], *options, "--parallel", "1"])
    try:
        while server.poll() is None:
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                break
            except OSError:
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def counted_by(url):
    """The tokens that the server has read and written so far, by its own metrics. Cached ones are not among them."""
    with urllib.request.urlopen(f"{url}/metrics") as response:
        text = response.read().decode()
    names = ("prompt_tokens_total", "tokens_predicted_total")
    return [int(re.search(rf"^llamacpp:{name} (\d+)", text, re.MULTILINE)[1]) for name in names]


@pytest.mark.parametrize(
    "options", [{}, {"stream": True}, {"stream": True, "stream_options": {"include_usage": True}}], ids=str
)
def test_our_tokens_are_the_servers_and_a_local_model_has_no_price(traces, url, options):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
    question = [{"role": "user", "content": "What is the capital of France?"}]
    before = counted_by(url)
    list(client.chat.completions.create(model="gpt-4o", messages=question, max_tokens=16, temperature=0, **options))
    read, written = (now - then for now, then in zip(counted_by(url), before, strict=True))

    span = traces.one("llm_request")
    ours = usage(span)
    assert (ours["input_tokens"] - ours.get("cache_read.input_tokens", 0), ours["output_tokens"]) == (read, written)
    assert (outcome(span), written > 0) == ("completed", True)
    assert "turntrace.cost_usd" not in span.attributes
