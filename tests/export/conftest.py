import pytest

from tests.export.collector import Collector
from tests.export.sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture
def collector():
    server = Collector()
    yield server
    server.close()
