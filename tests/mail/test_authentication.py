import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.authentication import MICROSOFT, Origin, origin_of, trusted_results

AUTHENTIC, FORGED, UNKNOWN = Origin.AUTHENTIC, Origin.FORGED, Origin.UNKNOWN


def origin(*values, trusted="mx.test", **options):
    head = "".join(f"Authentication-Results: {value}\r\n" for value in values)
    raw = f"{head}From: a@news.a.test\r\n\r\nAuthentication-Results: mx.test; dmarc=pass\r\n".encode()
    return origin_of(trusted_results(raw, trusted), "news.a.test", **options)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], UNKNOWN),
        (["mx.test; dkim=pass header.i=@a.test; spf=pass (x; dmarc=fail) smtp.mailfrom=u@a.test"], AUTHENTIC),
        (["MX.test 1;\r\n\tDMARC = Fail (p=none (nested; dmarc=pass)) header.from=news.a.test"], FORGED),
        (
            ["mx.test/4F2A; dmarc=pass header.from=a.test", "mx.test; spf=fail smtp.mailfrom=a.test"],
            AUTHENTIC,
        ),
        (["mx.test; dmarc=fail header.from=a.test", "mx.test; dmarc=pass header.from=a.test"], FORGED),
        (["mx.test; dmarc=pass header.from=evil.test"], FORGED),
        (["mx.test; dmarc=none; dkim=pass header.d=evil.test; spf=pass smtp.mailfrom=evil.test"], UNKNOWN),
        (["mx.test; dkim=pass header.d=evil.test; spf=fail smtp.mailfrom=u@a.test"], FORGED),
        (["mx.test; dkim=fail header.d=a.test; dkim=pass header.d=a.test"], AUTHENTIC),
        (['mx.test; spf=fail smtp.mailfrom="x; dmarc=pass y"@a.test'], FORGED),
        (['mx.test; dkim=none reason="header.d=a.test"; spf=pass smtp.helo=a.test'], UNKNOWN),
        (["mx.test.evil.test; dmarc=pass header.from=a.test", "evil.test; dmarc=fail (mx.test)"], UNKNOWN),
    ],
)
def test_what_the_results_show(values, expected):
    assert origin(*values) is expected


def test_a_method_that_the_server_does_not_check_is_not_believed():
    values = ("mx.test; dkim=fail header.d=a.test", "mx.test; dmarc=pass header.from=a.test")
    assert (origin(*values), origin(*values, methods=["dkim"])) == (AUTHENTIC, FORGED)


def test_of_microsofts_headers_only_the_topmost_counts():
    guess = (
        "spf=softfail (x) smtp.mailfrom=a.test; b.test; dmarc=bestguesspass action=none header.from=a.test;"
    )
    assert origin(guess, "dmarc=pass header.from=a.test", trusted=MICROSOFT) is UNKNOWN
    assert origin("dkim=none; dmarc=fail action=none header.from=a.test;", trusted=MICROSOFT) is FORGED


@given(st.text('ab=;". @', max_size=30))
def test_nothing_in_a_comment_or_in_quotes_changes_a_result(text):
    noise = f"{text}; dmarc=pass header.from=a.test "
    quoted = noise.replace('"', '\\"')
    assert origin(f'mx.test; spf=fail ({noise}) reason="{quoted}" smtp.mailfrom=a.test') is FORGED
