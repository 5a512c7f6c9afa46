"""Driving the page in headless Chromium, by keyboard wherever a person could."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.conftest import require
from tests.running import free_port, is_listening, wait_for
from tests.servers.serving import recipe

PHONE = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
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
        for _ in range(80):
            if self.browser.switch_to.active_element == target:
                return
            self.press(Keys.TAB)
        pytest.fail(f"the keyboard does not reach {selector}")

    def choose(self, selector):
        self.tab_to(selector)
        self.after(self.press, Keys.ENTER)

    def verdict(self):
        return self.find("#result .verdict .badge").text

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return [each.text for each in self.browser.find_elements(By.CSS_SELECTOR, selector)]

    def open(self, section):
        self.choose(f"header nav a[href$='{section}']")

    def fill(self, form, **fields):
        """And submit it with its first button."""
        for name, value in fields.items():
            self.tab_to(field := f"{form} [name={name}]")
            if self.find(field).tag_name != "select":
                self.find(field).clear()
            self.find(field).send_keys(value)
        self.choose(f"{form} button")

    def unfold(self, selector):
        self.tab_to(f"{selector} summary")
        self.press(Keys.ENTER)

    def upload(self, raw):
        with tempfile.NamedTemporaryFile(suffix=".eml") as file:
            Path(file.name).write_bytes(raw)
            self.after(self.find("input[type=file]").send_keys, file.name)

    def fits_a_phone(self):
        return self.browser.execute_script("return document.documentElement.scrollWidth") <= PHONE["width"]


@contextlib.contextmanager
def chromium():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location, options.accept_insecure_certs = shutil.which("chromium"), True
    for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
        yield browser


@contextlib.contextmanager
def tls_proxy(service):
    """nginx with the manual's recipe. Yields its address."""
    require("nginx", "openssl")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out certificate"
        subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
        spools = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        server = f"listen 127.0.0.1:{port} ssl; ssl_certificate certificate; ssl_certificate_key key;"
        location = recipe("nginx, in a server block with TLS", service)
        http = f"access_log off; {spools} server {{ {server}\n{location} }}"
        Path(folder, "conf").write_text(f"daemon off; pid pid; events {{}} http {{ {http} }}")
        nginx = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
        with subprocess.Popen([nginx, "-p", folder, "-e", "log", "-c", "conf"]) as process:
            try:
                wait_for(lambda: is_listening(port))
                yield f"https://127.0.0.1:{port}/"
            finally:
                process.terminate()
