import subprocess
import sys

import spamfilter
from tests.homes import Admin, copy_trained, message, words

RAW = message(words("ham", "unseen"))


def test_decide_follows_the_homes_corrections(home):
    copy_trained(home)
    decision = spamfilter.decide(RAW)
    assert (decision.verdict, decision.decided_by, decision.reject) == ("ham", "model", False)
    Admin().learn(RAW, spamfilter.Label.SPAM)
    decision = spamfilter.decide(RAW.decode(), home=home)
    assert (decision.verdict, decision.decided_by) == ("spam", "correction")
    assert spamfilter.load_model().score(RAW.decode()).verdict == "ham"


def test_mail_that_came_cut_short_is_not_ham(home):
    copy_trained(home)
    assert spamfilter.decide(RAW, spamfilter.Envelope(whole=False)).verdict == "unsure"


def test_deciding_imports_no_heavy_library_but_numpy():
    code = "import sys, spamfilter; spamfilter.decide('hello'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded and not {"sklearn", "scipy", "pandas", "sqlalchemy", "flask", "click"} & set(
        loaded
    )
