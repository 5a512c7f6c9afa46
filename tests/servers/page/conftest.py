import contextlib
import shutil

import pytest

from spamfilter.home.retraining import train_home
from spamfilter.labels import Label
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from tests.conftest import SAMPLES
from tests.homes import database
from tests.running import serving
from tests.servers.page.browsing import Page, chromium, tls_proxy
from tests.servers.serving import TOKEN

MISLABELLED = (
    b"From: Lottery Office <claims@winners.test>\nSubject: <b>Claim</b> your prize\n\n"
    b"Congratulations dear winner! You won a million. Click here now to claim your prize money. "
    b"Urgent, guaranteed and risk free: pay the transfer fee and verify your account.\n"
)


@pytest.fixture(scope="session")
def two_models(tmp_path_factory):
    """A home to copy. Its newer model was also fitted on one spam that is labelled ham."""
    folder = str(tmp_path_factory.mktemp("page") / "home")
    train_home(database(folder), Reader().read_labelled([SAMPLES], [], []), lambda settings: settings, jobs=1)
    mails = [Mail("inbox/1", MISLABELLED, Label.HAM)]
    train_home(database(folder), mails, lambda settings: settings, force=True, jobs=1)
    return folder


@pytest.fixture
def trained_home(two_models, home):
    return str(shutil.copytree(two_models, home))


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Serves the test's home, and signs in at a phone's width."""
    with contextlib.ExitStack() as stack:

        def signed_in(*options, workers=1, tls=False):
            page = Page(browser, stack.enter_context(serving(*options, token=TOKEN, workers=workers)))
            browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
            browser.get(stack.enter_context(tls_proxy(page.service)) if tls else page.service.url)
            page.fill("form", token=TOKEN)
            browser.get_log("browser")  # the 401 that asked for the token
            return page

        yield signed_in
        # A script's error, or anything that the policy blocked, would be here.
        assert browser.get_log("browser") == []
        browser.get("about:blank")
