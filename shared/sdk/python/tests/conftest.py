import os

import pytest

import errand
from support import dev

for name in [name for name in os.environ if name.startswith("ERRAND_") and not name.startswith("ERRAND_TEST_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    with dev(tmp_path_factory.mktemp("dev"), "--heartbeat-window", "6s") as url:
        yield url


@pytest.fixture
def client(url, request):
    """A client with a namespace of the test's own."""
    with errand.Client(url, namespace=request.node.name[-100:]) as client:
        yield client
