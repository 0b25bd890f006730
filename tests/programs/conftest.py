import pytest
from support import RUNTIMES

from .trial import Runtimes


@pytest.fixture(scope="session")
def runtimes():
    servers = Runtimes(RUNTIMES)
    yield servers
    servers.close()
