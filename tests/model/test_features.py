import unicodedata

import numpy as np
import pytest

from spamfilter import Model
from spamfilter.mail.parse import parse
from spamfilter.model.likeness import count_templates, likeness, sketch_of
from spamfilter.model.model import STARTER_PATH
from spamfilter.model.vectorise import FeatureOptions, vectorise
from tests.building import HEAD, features_of, html, mail, multipart, part, tokens_of
from tests.conftest import SAMPLES

PITCH = "Congratulations winner! Claim your free prize now. Click here to verify your account, urgent offer."
OFFICE = " ".join(parse(path.read_bytes()).text for path in sorted((SAMPLES / "ham").glob("work*")))


def signs(raw):
    return set(tokens_of(raw).signs)


@pytest.mark.parametrize("tokens", ["words", "ngrams", "both"])
def test_unspaced_sentences_share_their_phrase(tokens):
    first, second, other = (
        features_of(mail(text), tokens=tokens)
        for text in ("本公司代开发票欢迎来电", "优惠代开发票请联系", "明天下午开会")
    )
    assert len(first & second) >= len(first & other) + 5


@pytest.mark.parametrize(
    ("disguised", "sign"),
    [
        ("Free Viаgrа", "look-alike letters"),
        ("Frеe Vιagra", "look-alike letters"),
        ("𝐅𝐫𝐞𝐞 𝓥𝓲𝓪𝓰𝓻𝓪", "styled letters"),
        ("Ｆｒｅｅ Ｖｉａｇｒａ", "styled letters"),
        ("ꜰʀᴇᴇ 🆅🅸🅰🅶🆁🅰", "styled letters"),
        ("F\u200br\u00adee Via\u2060\U000e0041g\ufe0fr\u3164a", "invisible characters in words"),
        ("F\u0336r\u0336ee Viagra", "invisible characters in words"),
    ],
)
def test_a_disguise_gives_the_plain_words_and_a_sign(disguised, sign):
    assert tokens_of(mail(disguised)).text == tokens_of(mail("Free Viagra")).text
    assert signs(mail(disguised)) == {sign}


def test_every_format_character_is_invisible():
    formats = [chr(code) for code in range(0x110000) if unicodedata.category(chr(code)) == "Cf"]
    assert all(b"prize" in tokens_of(mail(f"pr{character}ize")).words for character in formats)


@pytest.mark.parametrize(
    "text", ["Сосед уехал с утра, а сор остался. Отчёт в Excel", "Καλημέρα, το και", "Grüße, café"]
)
def test_real_languages_are_left_alone(text):
    assert text.lower().encode() in tokens_of(mail(text)).text
    assert not signs(mail(text))


@pytest.mark.parametrize(
    "padded",
    [
        pytest.param(f'<div style="display:none">{OFFICE * 5}</div>{PITCH}', id="hidden words"),
        pytest.param("&nbsp;<br>\n" * 20_000 + PITCH, id="blanks"),
        pytest.param("\u200b " * 20_000 + PITCH, id="invisible characters"),
        pytest.param("- " * 20_000 + PITCH, id="rules"),
        pytest.param("." * 50_000 + " " + PITCH, id="one long word"),
        pytest.param("lorem ipsum " * 5000 + PITCH, id="filler"),
        pytest.param(f"<!-- {OFFICE * 50} -->{PITCH}", id="comment"),
    ],
)
def test_padding_does_not_hide_the_text(padded):
    model = Model.load(STARTER_PATH)
    plain, scored = (model.score(html(body).removeprefix(HEAD)) for body in (PITCH, padded))
    assert PITCH.lower().encode() in tokens_of(html(padded)).text
    assert min(scored.margin, plain.margin) > model.thresholds.leaning


def test_a_preheader_is_no_sign_but_a_hidden_essay_is():
    hidden = '<div style="display:none">{}</div><p>This week in the garden'
    assert features_of(html(hidden.format("Spring is here" + "&nbsp;&zwnj;" * 300))) == features_of(
        html(hidden.format(""))
    )
    assert signs(html(hidden.format(OFFICE))) == {"hidden text"}


def test_mail_without_text_has_links_structure_and_sender():
    image = tokens_of(html('<a href="http://shop.test/x"><img src="http://cdn.test/a.png"></a>')).facts
    assert {"link:shop.test", "image:cdn.test", "from:example.org"} <= set(image)
    document = tokens_of(
        multipart(part(""), part("AAAA", "application/pdf; name=Invoice.pdf", "base64"))
    ).facts
    assert {"attachment:.pdf", "attachment:invoice", "attachment:application/pdf"} <= set(document)


@pytest.mark.parametrize(
    "header",
    [
        b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9",
        b"X-Spamfilter-Verdict: spam",
        b"X-Microsoft-Antispam: BCL:9\nX-Barracuda-Spam-Score: 9\nX-Bogosity: Spam",
        b"Date: Mon, 5 Jan 2026 10:00:00 +0000\nReceived: from a.test by b.test\nReturn-Path: <a@b.test>",
        b"Status: RO\nX-Gmail-Labels: Spam\nX-Mozilla-Status: 0001",
    ],
)
def test_verdicts_dates_routes_and_mailbox_state_are_no_features(header):
    assert features_of(header + b"\n" + mail(PITCH)) == features_of(mail(PITCH))


@pytest.mark.parametrize(
    "tag",
    [
        "[SPAM]",
        "***SPAM***",
        "*** SPAM ***",
        "{Spam?}",
        "[Possible Spam]",
        "SPAM:",
        "[SPAM 7.3]",
        "**SPAM(5.2)**",
    ],
)
def test_subject_tags_are_no_features(tag):
    assert features_of(mail(PITCH).replace(b"Notes", tag.encode() + b" Notes")) == features_of(mail(PITCH))


@pytest.mark.parametrize(
    ("sender", "link", "expected"),
    [
        ('"Bank.com" <a@mail.bank.com>', "www.bank.com", {"links to the sender's own site"}),
        ("Garden Club <garden@example.org>", "maps.test", set()),
        ('"help@bank.com" <a@other.test>', "", {"sender's name shows another domain"}),
        ("PayPal <a@other.test>", "", {"sender's name shows a brand that the domain lacks"}),
        ("PayPal <a@paypal.example>", "", set()),
        ("Parcel Desk <a@other.test>", "maps.test", {"sender's name and links are foreign to the domain"}),
        ("a@xkqzvbn.test", "", {"sender's domain looks random"}),
        ("a@bank.test", "192.0.2.1 http://maps.test", {"link to an IP address"}),
        ("a@bank.test", "172.16.4.1 http://10.0.0.7 http://maps.test", set()),
        ("a@bank.test", "0xc0000201", {"link to an IP address", "every link hides who is behind it"}),
        ("a@bank.test", "192.168.0.1", set()),
        ("a@bank.test", "bit.ly http://maps.test", {"link to a shortener or free hosting"}),
        ("a@bank.test", "prize.icu http://maps.test", {"link to a cheap or throwaway domain"}),
        ("a@bank.test", "us.bank.click", set()),
        ("a@offers.sbs", "offers.sbs", {"sender's domain is a throwaway"}),
        ("a@pottery.shop", "pottery.shop", {"sender's domain has a cheap ending"}),
        ("desk@parcels", "maps.test", {"sender's address is malformed"}),
        ("root@server", "", set()),
        ("Prize desk,(<desk@bank.test>)", "", {"sender's address is malformed"}),
        ('"Lee, Kim" <kim@bank.test>', "", set()),
        ("Lee, Kim <kim@bank.test>", "", set()),
        ("kim_lee_48213@bank.test", "", {"sender's address looks generated"}),
        ("kimlee48213@gmail.com", "", set()),
        ("reply+48213a9b7c@bank.test", "", set()),
        ("a@bank.test\nReply-To: b@other.test", "", {"replies go to an unrelated domain"}),
        ("a@mail.bank.test\nReply-To: b@bank.test", "", set()),
        ("a@bank.test\nReply-To: b@gmail.com", "", {"replies go to another, free mailbox"}),
    ],
)
def test_signs_of_the_sender(sender, link, expected):
    head = f"From: {sender}\nTo: b@example.org\n".encode()
    assert signs(mail(f"{PITCH} http://{link}" if link else PITCH, head=head)) == expected


@pytest.mark.parametrize(
    ("text", "is_call_back"),
    [
        ("We charged $489.99. To cancel, call (808) 555-0134.", True),
        ("We charged $489.99. To cancel, call (808) 555-0134 or see http://bank.test", False),
        ("The quote is $489.99. Call me on (808) 555-0134.", False),
        ("We had to cancel lunch. Call me on (808) 555-0134.", False),
    ],
)
def test_a_bill_that_can_only_be_disputed_by_phone(text, is_call_back):
    found = signs(mail(text, head=b"From: a@bank.test\n"))
    assert ("a bill with a number to call, and no link" in found) == is_call_back


@pytest.mark.parametrize(
    ("tag", "is_random"), [("#kQzWe4", True), ("#48213", False), ("#MeetUp", False), ("#AB1234", False)]
)
def test_a_random_tag_in_the_subject(tag, is_random):
    assert (
        "subject has a random tag" in signs(f"From: a@bank.test\nSubject: Your kit {tag}\n\nHi".encode())
    ) == is_random


def test_the_recipients_own_address_is_no_evidence():
    def sent_to(address):
        return features_of(mail(PITCH, head=b"From: a@bank.test\nTo: %b\n" % address))

    assert sent_to(b"kim@example.org") == sent_to(b"sales@example.net") != sent_to(b"a@x.test, b@y.test")


def test_the_tag_and_address_that_a_mailing_list_adds_are_no_features():
    def posted(name):
        head = f"From: a@b.test\nTo: {name}@lists.test\nList-Id: <{name}>\nSubject: [{name}] Prize\n"
        return mail(PITCH, head=head.encode())

    assert features_of(posted("garden")) == features_of(posted("chess"))


def test_stemming_joins_the_forms_of_a_word():
    def vector(text, stem):
        return features_of(mail(text), tokens="words", stem=stem)

    assert vector("winning prizes", "english") == vector("wins prize", "english")
    assert vector("winning prizes", None) != vector("wins prize", None)


def test_counts():
    assert vectorise(parse(mail("buy buy buy")), FeatureOptions("words", "counts")).counts.max() == 3


def test_likeness_is_about_the_share_of_word_pairs_in_common():
    def sketch(first, last):
        return sketch_of(b" ".join(b"w%d" % number for number in range(first, last)))

    sketches = np.array([sketch(0, 300), sketch(10, 310), sketch(100, 400), sketch(300, 600), sketch(0, 3)])
    assert likeness(sketches, sketch(0, 300)) == pytest.approx([1, 0.94, 0.5, 0, 0], abs=0.15)
    assert not likeness(sketches, sketch(0, 3)).any()  # a few words are like nothing
    assert count_templates(sketches[[0, 1, 3, 4, 4]]) == 4
