"""Hidden text, links, addresses, MIME and charsets, as mail clients take them."""

from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.addresses import mailbox_of, target_of
from spamfilter.mail.parse import parse
from spamfilter.mail.stamp import stamp
from spamfilter.model.senders import poses_as_brand
from tests.building import html, mail, multipart, part, text_of

FILLER = "the minutes of the garden club were read and approved by all who came on the day"
TARGET = "https://pay.example.net/a-b_c?d=1"


@pytest.mark.parametrize(
    ("sheet", "opening"),
    [
        (".a{font-size:1px}", "<div class='x a'>"),
        ("#a{visibility:hidden}", "<div id=a>"),
        (".a{color:#123}.b{background:#112234}", "<div class=b><div class=a>"),
        ("", "<div bgcolor=navy><font color='#000080'>"),
        ("", "<div style='background:#eee'><span style='color:rgb(238, 238, 238)'>"),
        ("", "<div style='color:#FEFEFE'>"),
        ("", "<div style='position:absolute;top:-500px'>"),
        ("", "<div style='margin-left:-99em'>"),
        ("", "<div style='overflow:hidden;height:2px'>"),
        ("", "<div style='width:1px;overflow:hidden'>"),
        ("", "<div style='position:absolute;clip:rect(0,0,0,0)'>"),
        ("", "<div style='transform:scale(0)'>"),
        ("", "<div style='opacity:.01'>"),
        ("", "<div style='mso-hide:all'>"),
    ],
)
def test_padding_is_hidden(sheet, opening):
    message = parse(html(f"<style>{sheet}</style><p>Offer</p>{opening}{FILLER}"))
    assert message.text.split() == ["Offer"] and FILLER in message.hidden_text


@pytest.mark.parametrize(
    ("sheet", "opening"),
    [
        (".a{display:none}", "<div class=a style='display:block'>"),
        (".dark{background-color:#000}", "<td class=dark><p style='color:#fff'>"),
        ("table td{background:#000}", "<td><p style='color:#fff'>"),
        ("", "<td bgcolor=#fff></td><td bgcolor=#000><p style='color:white'>"),
        ("", "<td style='background:#fff url(night.png)'><p style='color:#fff'>"),
        ("", "<td bordercolor=#fff bgcolor=#fff><p>"),
        ("", "<body background=night.png bgcolor=#fff><font color=white>"),
        ("", "<table><tr><td><font color=white><b></td><td>"),
        ("", "<table><tr><td><font color=white><b><tr><td>"),
        ("", "<div style='color:#fff'><p style='color:#333'>"),
        ("", "<div style='margin-top:-20px;height:30px;overflow:hidden'>"),
        ("", "<a href=x style='mso-hide:all'>"),
    ],
)
def test_what_a_reader_sees_is_kept(sheet, opening):
    assert text_of(html(f"<style>{sheet}</style>{opening}{FILLER}")) == FILLER


def test_the_plain_alternative_is_unshown_however_it_is_nested():
    plain = multipart(part("plain"), boundary="c", head=b"")
    assert text_of(multipart(plain, part("<p>shown", "text/html"), kind="alternative")) == "shown"


@pytest.mark.parametrize(
    "link",
    [
        f"https://nam02.safelinks.protection.outlook.com/?url={quote(TARGET, '')}&amp;data=05",
        f"https://www.google.co.uk/url?sa=t&q={quote(TARGET, '')}",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__pay.example.net_a-2Db-5Fc-3Fd-3D1&d=x",
        f"https://urldefense.com/v3/__{TARGET}__;!!abc$",
        "https://eur.safelinks.protection.outlook.com/?url="
        + quote(f"https://google.com/url?q={quote(TARGET)}"),
    ],
)
def test_a_wrapped_link_leads_to_its_target(link):
    assert target_of(link) == TARGET
    for raw in (html(f'<a href="{link}">here</a>'), mail(f"See {link}")):
        assert parse(raw).link_hosts == {"pay.example.net"}


@pytest.mark.parametrize("host", ["google.com.evil.example", "safelinks.protection.outlook.com.evil.example"])
def test_a_strangers_host_cannot_pass_for_a_wrapper(host):
    assert parse(mail(f"https://{host}/url?url=https://bank.example")).link_hosts == {host}


@pytest.mark.parametrize("link", ["tel:2025550142", "FAX:2025550142", "sms:12345?body=1"])
def test_a_number_to_call_is_no_host(link):
    assert parse(html(f'<a href="{link}">call</a>')).link_hosts == set()


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ("o'brien@example.org", "o'brien@example.org"),
        ("'kim@example.org'", "kim@example.org"),
        ("kim@example.org (was <kim@example.net>)", "kim@example.org"),
        ("Kim <kim@example.org> (at <home@example.net>)", "kim@example.org"),
        ('"Bank <help@bank.example>" thief@example.org', "thief@example.org"),
    ],
)
def test_the_real_address(header, address):
    assert mailbox_of(header) == address


@pytest.mark.parametrize(
    ("name", "site", "poses"),
    [
        ("paypal", "paypal-help.example", True),
        ("pay pal service", "example.org", True),
        ("paypai", "example.org", True),
        ("ups delivery", "groups.example", True),
        ("𝐚𝐩𝐩𝐥𝐞 support", "example.org", True),
        ("paypal", "paypal.co.uk", False),
        ("facebook", "facebookmail.com", False),
        ("apple valley school", "example.org", False),
        ("pat norton", "example.org", False),
        ("kim via dropbox", "example.org", False),
    ],
)
def test_the_brand_sign(name, site, poses):
    assert poses_as_brand(name, site) == poses


def test_mime_comments_and_parameter_order():
    page = mail("PGI+aGk8L2I+", "(a (nested) note) text/html (page); charset=utf-8 (usual)", "(x) base64")
    assert text_of(page) == "hi"
    names = ('name*1=".gif"; name*0="a"', "name=a (1).gif", 'name="a (1).gif"')
    found = [parse(part("x", f"image/gif; {name}")).attachments[0].name for name in names]
    assert found == ["a.gif", "a (1).gif", "a (1).gif"]


def test_a_soft_break_may_have_blanks_after_it():
    assert text_of(mail("pri= \t\r\nze = 5", encoding="quoted-printable")) == "prize = 5"


@pytest.mark.parametrize("label", ["", "; charset=us-ascii", "; charset=utf-8", "; charset=iso-2022-cn"])
@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("会議です", "会議です".encode("iso2022_jp")),
        ("ｶｲｷﾞ会議", "ｶｲｷﾞ会議".encode("iso2022_jp_ext")),
        ("회의", "회의".encode("iso2022_kr")),
        ("a开会b", b"\x1b$)Aa\x0e?*;a\x0fb"),
    ],
)
def test_iso_2022_is_read_whatever_its_label(text, data, label):
    message = parse(mail(data, f"text/plain{label}", head=b"Subject: %b\n" % data))
    assert message.text == message.subject == text


@given(
    st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b" ", b"X-Spam-Flag: NO", b"To: a", b"\rx-spam: NO"]))
)
def test_no_forged_verdict_survives_any_line_ends(pieces):
    raw = b"Subject: a\nFrom: b" + b"".join(pieces) + b"\n\nBody\n"
    head = stamp(raw, [("X-Spam-Flag", "YES")]).replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    assert [line for line in head.splitlines() if line.lower().startswith(b"x-spam")] == [b"X-Spam-Flag: YES"]
