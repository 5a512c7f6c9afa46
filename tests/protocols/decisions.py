from spamfilter.filter.decision import Decision
from spamfilter.labels import Verdict
from spamfilter.mail.parse import parse
from spamfilter.model.result import Reason, Result

REASONS = (Reason("word:prize", 0.21), Reason("link:win.example", 0.13), Reason("word:meeting", -0.04))
SPAM = Decision(Result(Verdict.SPAM, 1.4, 0.99, 7.3, "abc123", REASONS), False, 5.0, parse(b""))
UNSURE = SPAM._replace(result=SPAM.result._replace(verdict=Verdict.UNSURE, points=4.9))
HAM = SPAM._replace(result=SPAM.result._replace(verdict=Verdict.HAM, points=-2.0))
REJECTED = SPAM._replace(reject=True)

FORGED = (
    b"X-Spam-Flag: NO\nSubject: hello\nx-spam-flag: NO\nX-Spamfilter-Verdict:\n ham\nX-Spammy: kept\n\nBody\n"
)
