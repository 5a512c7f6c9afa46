"""Verdicts, rules and corrections in headless Chromium: behind a TLS proxy, and on PostgreSQL."""

import pytest

from spamfilter.filter.rules import Rule
from spamfilter.home import people
from spamfilter.labels import Label
from tests.homes import Admin, copy_trained, mails, message, train, words
from tests.postgresql import running_postgresql

ANN, BOB = "ann@example.org", "bob@example.org"
OFFER = message(words("ham", "offer"), "offers@shop.example", subject="Spring <b>sale</b>")
INVOICE = message(words("spam", "invoice"), "accounts@supplier.example", subject="Invoice 77")


@pytest.fixture(params=["behind a TLS proxy", "on PostgreSQL"])
def page(request, monkeypatch, home):
    if "TLS" in request.param:
        copy_trained(home)
    else:
        monkeypatch.setenv("SPAMFILTER_DATABASE", request.getfixturevalue("postgresql").new_database())
        train(home, mails(60, 60))
    page = request.getfixturevalue("visit")("--history-text", workers=2, tls="TLS" in request.param)
    assert page.browser.get_cookies()[0]["secure"] == ("TLS" in request.param)
    return page


@pytest.fixture(scope="module")
def postgresql():
    with running_postgresql() as server:
        yield server


def verdict(page, raw, user, queue_id=""):
    return page.service.json("POST", f"/v1/score?user={user}&queue_id={queue_id}", raw)["verdict"]


def test_a_complaint_is_found_and_put_right(page):
    assert (verdict(page, OFFER, ANN, "Q1"), verdict(page, INVOICE, BOB, "Q2")) == ("ham", "spam")
    page.open("verdicts")
    assert page.texts("#verdicts .subject") == ["Invoice 77", "Spring <b>sale</b>"] and page.fits_a_phone()
    assert "points" in page.text("#verdicts .why")
    for field, value in {
        "user": "Bob+x@example.org",
        "sender": "SUPPLIER",
        "subject": "77",
        "queue_id": "q2",
    }.items():
        page.open("verdicts")
        page.fill("[role=search]", **{field: value})
        assert page.texts("#verdicts .subject") == ["Invoice 77"]

    page.choose("#verdicts button[value=ham]")
    assert f"Learned as ham for {BOB}" in page.text("#notice") and page.count("#verdicts li") == 1
    page.choose("#verdicts li a")
    assert page.verdict() == "ham" and page.count("#result .reasons li")
    page.open("verdicts")
    assert page.texts("#days td") == ["1", "0", "1", "1", "0", "50%"]
    assert (verdict(page, INVOICE, BOB), verdict(page, INVOICE, ANN)) == ("ham", "spam")

    page.fill("[role=search]", queue_id="Q1")
    page.choose("#verdicts button[value=block]")
    assert (verdict(page, OFFER, BOB), verdict(page, OFFER, ANN)) == ("ham", "spam")
    page.open("verdicts")
    assert "the rule block offers@shop.example" in page.text("#verdicts .why")
    page.fill("[role=search]", subject="Invoice", user=ANN)
    page.fill("#verdicts li form", user="for the site")
    assert Rule("", "accounts@supplier.example", "allow") in Admin().rules()


def test_rules_and_corrections_are_listed_added_and_taken_back(page):
    admin = Admin()
    people.add_rules(admin.database, [Rule(BOB, f"@{number:02}.example", "block") for number in range(60)])
    page.open("rules")
    page.fill("#new-rule form", action="block", pattern="Shop.example", user=ANN)
    assert verdict(page, OFFER, ANN) == "spam" and page.count("#rules li") == 50 and page.fits_a_phone()
    page.after(page.find("[rel=next]").click)
    assert page.count("#rules li") == 11
    page.fill("[role=search]", user=BOB)
    page.unfold("#remove-all")
    page.choose("#remove-all button")
    assert admin.rules() == [Rule(ANN, "@shop.example", "block")]
    page.open("rules")
    page.choose("#rules li button")
    assert admin.rules() == [] and verdict(page, OFFER, ANN) == "ham"

    admin.learn_many(mails(ham=3, start=100), BOB)
    page.open("/")
    page.find("#score [name=user]").send_keys(ANN)
    page.upload(OFFER)
    page.choose("#result button[value=spam]")
    page.open("corrections")
    assert page.count("#corrections li") == 4 and ANN in page.text("#corrections li") and page.fits_a_phone()
    page.choose("#corrections li button")
    assert verdict(page, OFFER, ANN) == "ham"
    page.unfold("#corrections .forget")
    page.choose("#corrections .forget button")
    assert admin.label_of(mails(ham=1, start=102)[0].raw) is None
    page.fill("[role=search]", user=BOB)
    admin.learn(INVOICE, Label.HAM, user=BOB)  # after the page was drawn
    page.unfold("#undo-all")
    page.choose("#undo-all button")
    assert "Undid 2" in page.text("#notice") and page.texts("#corrections .subject") == ["Invoice 77"]
