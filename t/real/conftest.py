import pytest
from scrapers import run_browserless


@pytest.fixture(scope="session")
def browserless(tmp_path_factory):
    with run_browserless(tmp_path_factory.mktemp("browserless")) as port:
        yield port
