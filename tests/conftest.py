import contextlib

import pytest

from tests.support.harness import Hoplab, Lab
from tests.support.serving import Corner, Server, new_database
from tests.support.watched import Watched


@pytest.fixture
def fresh(tmp_path):
    """The command, with an empty home and no lab running."""
    with contextlib.closing(Hoplab(tmp_path)) as command:
        yield command


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    with contextlib.closing(Hoplab(tmp_path_factory.mktemp("shared"))) as command:
        yield command, Lab(command)


@pytest.fixture(scope="session")
def hoplab(_shared):
    """The command, beside a lab that stays up."""
    return _shared[0]


@pytest.fixture(scope="session")
def lab(_shared):
    return _shared[1]


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    with contextlib.closing(Watched(tmp_path_factory.mktemp("watched"))) as made:
        yield made


@pytest.fixture(scope="session")
def server(lab, tmp_path_factory):
    """`hoplab serve`, with no node of its own."""
    with contextlib.closing(Hoplab(tmp_path_factory.mktemp("server"))) as command:
        yield Server(command, new_database(lab.database_url()))


@pytest.fixture
def own_server(lab, fresh):
    return Server(fresh, new_database(lab.database_url()))


@pytest.fixture
def remote(server):
    """The command, as the admin of `server`."""
    return server.hoplab


@pytest.fixture
def corner(server):
    with contextlib.closing(Corner(server)) as made:
        yield made
