import pytest

from examples.scripted_model import ScriptedModel
from tests.adapters.model_clients.apis import SCRIPT, THREE, Api


@pytest.fixture(scope="module")
def server():
    with ScriptedModel(dict(SCRIPT)) as server:
        yield server


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def is_async(request):
    return request.param


@pytest.fixture(params=THREE)
def api(request, server, is_async):
    return Api(server, request.param, is_async)
