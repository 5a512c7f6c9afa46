"""The page in headless Chromium, served by two worker processes."""

import os
import select
import shutil
import socket

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from spamfilter.labels import Label
from tests.conftest import SAMPLES, require
from tests.homes import Admin
from tests.running import serving, wait_for
from tests.servers.page.conftest import MISLABELLED

TOKEN = "a-token-for-tests"
SPAM = SAMPLES / "spam" / "advance-fee-lottery.eml"
FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)  # fmt: skip


class Page:
    def __init__(self, browser, service):
        self.browser, self.service = browser, service

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return len(self.browser.find_elements(By.CSS_SELECTOR, selector))

    def after(self, action, *arguments):
        """Do something that loads a new page, and wait for that."""
        self.browser.execute_script("window.isOld = true")
        action(*arguments)
        is_new = "return !window.isOld && document.readyState == 'complete'"
        wait_for(lambda: self.browser.execute_script(is_new))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        target = self.find(selector)
        for _ in range(40):
            if self.browser.switch_to.active_element == target:
                return
            self.press(Keys.TAB)
        pytest.fail(f"the keyboard does not reach {selector}")

    def choose(self, selector):
        self.tab_to(selector)
        self.after(self.press, Keys.ENTER)

    def verdict(self):
        return self.find("#result .verdict .badge").text


@pytest.fixture(scope="module")
def browser():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@pytest.fixture(scope="module")
def service(two_models, tmp_path_factory):
    folder = str(shutil.copytree(two_models, tmp_path_factory.mktemp("served") / "home"))
    with serving("--home", folder, token=TOKEN, workers=2) as service:
        service.admin = Admin(folder)
        yield service


@pytest.fixture
def page(browser, service):
    page = Page(browser, service)
    browser.get(service.url)
    page.tab_to("#token")
    page.after(page.press, TOKEN, Keys.ENTER)
    browser.get_log("browser")  # the 401 that asked for the token
    yield page
    # A script's error, or anything that the policy blocked, would be here.
    assert browser.get_log("browser") == []
    page.choose("header button")
    assert page.count("#token") and not page.count("#model")


def test_score_teach_relabel_and_roll_back_by_keyboard(page):
    page.tab_to("#text")
    page.press("Claim your prize money now")
    page.choose("#score button")
    assert page.find("#result mark.spam").text in "Claim your prize money now"

    page.after(page.find("input[type=file]").send_keys, str(SPAM))
    assert page.verdict() == page.service.score(SPAM.read_bytes())["verdict"] != "ham"
    page.choose("#result button[value=ham]")
    assert page.verdict() == page.service.score(SPAM.read_bytes())["verdict"] == "ham"

    admin = page.service.admin
    assert page.find("#suspects .subject").text == "<b>Claim</b> your prize"
    page.choose("#suspects button")
    assert admin.label_of(MISLABELLED) is Label.SPAM
    assert "relabelled spam" in page.find("#suspects li").text

    oldest = admin.models()[-1].id
    assert page.find("#model-id").text != oldest
    page.choose(f"#history button[value='{oldest}']")
    assert page.find("#model-id").text == page.service.score(b"hello")["model"] == oldest


def test_a_dropped_message_full_of_markup_stays_text_and_fits_a_phone(page):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"http://127.0.0.1:{trap.getsockname()[1]}/{'long' * 50}"
        markup = f"</pre></textarea>\"'><script>document.title='ran'</script><img src={url}> {{{{ 7 * 7 }}}}"
        raw = (
            f"From: {markup}\nSubject: {markup}\nContent-Type: multipart/mixed; boundary=b\n\n"
            f"--b\nContent-Type: text/plain\n\nprize {markup}\n"
            f"--b\nContent-Type: text/html\n\n<a href={url}>claim</a><img src={url}><iframe src={url}>\n"
            '--b\nContent-Type: image/png; name="<img src=x>.png"\n\nx\n--b--\n'
        )
        drop = """
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([arguments[0]], "dropped.eml"));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        """
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        page.after(page.browser.execute_script, drop, raw)
        assert page.find("#result .mail").get_property("textContent").count(markup) == 3
        assert page.count("#result :is(script, img, iframe, a)") == 0
        assert page.browser.title == "spamfilter"
        assert page.browser.execute_script("return document.documentElement.scrollWidth") <= phone["width"]
        assert select.select([trap], [], [], 0)[0] == []
