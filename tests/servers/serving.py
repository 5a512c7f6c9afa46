"""Mail, models and recipes for the tests of the service."""

import re
from dataclasses import replace

import numpy as np

from spamfilter.model.model import HeldOut, Model, Thresholds
from tests.conftest import ROOT, SAMPLES

SPAM = (SAMPLES / "spam" / "advance-fee-lottery.eml").read_bytes()
HAM = (SAMPLES / "ham" / "personal-dinner.eml").read_bytes()
FORGERY = b"X-Spam-Flag: forged\nx-spam-flag: forged\nX-Spamfilter-Verdict:\n forged\n"
TOKEN = "a-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def decisive(model_path, own_ham=40, spam_above=0.0):
    """The sample model, with thresholds that call its own spam spam, as if tuned on that much ham."""
    model = Model.load(model_path)
    held_out = HeldOut(np.zeros(own_ham), np.zeros(own_ham, bool), np.arange(own_ham, dtype=np.uint64))
    thresholds = Thresholds(spam_above - 0.5, spam_above)
    return replace(model, thresholds=thresholds, held_out=held_out, independent_ham=own_ham)


def recipe(title, service=None):
    """The block of the docs that starts with this comment, with the ports of a running service."""
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    text = re.search(rf"^```\w*\n(# {re.escape(title)}\n.*?)^```", docs, re.DOTALL | re.MULTILINE)[1]
    if service:
        ports = {"8783": service.http, "8784": service.milter, "8785": service.spamd}
        text = re.sub(r"\b878[345]\b", lambda port: str(ports[port[0]]), text)
    return text
