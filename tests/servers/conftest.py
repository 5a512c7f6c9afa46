import pytest

from tests.running import serving
from tests.servers.serving import TOKEN, decisive


@pytest.fixture(scope="session")
def decisive_model(sample_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("decisive") / "decisive.model"
    decisive(sample_model).save(path)
    return path


@pytest.fixture(scope="session")
def service(decisive_model, tmp_path_factory):
    """One service with every protocol and two workers. Teach it only mail of the test's own."""
    home = tmp_path_factory.mktemp("service") / "home"
    options = ("--model", decisive_model, "--home", home, "--allow-tell", "--max-size=2")
    with serving(*options, spamd=True, milter=True, workers=2, token=TOKEN) as running:
        yield running
