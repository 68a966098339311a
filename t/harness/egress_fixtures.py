"""The fixtures of the egress proxy's test files, which name this module in `pytest_plugins`.

The tests of one file share a node. The file defines it in the fixture `shared`, by `start_shared`.
"""

from contextlib import ExitStack

import pytest

from .egress import Target, echo
from .egress_node import Node


@pytest.fixture(scope="module")
def start_shared(tmp_path_factory):
    """Starts a Node, and stops it after the file's last test."""
    with ExitStack() as stack:

        def start(*proxies, **settings):
            node = Node(tmp_path_factory.mktemp("e") / "gate", *proxies, **settings)
            stack.callback(node.stop)
            return node

        yield start


@pytest.fixture
def start_own_node(running, directories):
    """Starts a Node, and stops it after the test."""
    return lambda *proxies, **settings: running(Node(next(directories), *proxies, **settings))


@pytest.fixture
def node(shared):
    yield shared
    shared.tidy()


@pytest.fixture
def proxy(node):
    return node.proxy


@pytest.fixture
def site(running):
    return running(Target(echo))
