import pytest

from tests.support.servers import Server


@pytest.fixture(scope="module")
def server():
    """The application's world, and the stand-in for its neighbour's backend."""
    with Server() as running:
        yield running
