import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import SpamFilterError
from spamfilter.filter.rules import Rule, RuleIndex, Rules, pattern_of
from spamfilter.home.people import add_rules
from spamfilter.labels import Label
from tests.homes import Admin, Scoring, database, message

ANN, BOB = "ann@example.org", "bob@example.org"


def rules(*lines):
    add_rules(
        database(),
        [
            Rule(" ".join(user), pattern_of(pattern), action)
            for action, pattern, *user in map(str.split, lines)
        ],
    )


def ruling(sender, *users, headers="", **envelope):
    return (
        Scoring(authserv_id="mx.test")
        .score(message("Hello", sender, headers=headers), *users, **envelope)
        .rule
    )


def test_the_users_rule_comes_first_then_the_more_specific_and_block_wins_a_tie():
    rules(
        "block @a.test", "allow kim@a.test", "allow news*@a.test", "block *ters@a.test", f"allow *.test {ANN}"
    )
    assert ruling("Lee <LEE@A.test>") == "block @a.test"
    assert ruling("kim+orders@a.test") == "allow kim@a.test"
    assert ruling("newsdesk@a.test") == "allow news*@a.test"
    assert ruling("newsletters@a.test") == "block *ters@a.test"
    assert ruling("lee@mail.a.test") is None
    assert ruling("lee@a.test", "<Ann+x@Example.org>") == ruling("lee@a.test", BOB, ANN) == "allow *.test"
    assert ruling("lee@a.test", BOB) == "block @a.test"


@pytest.mark.parametrize(
    "sender",
    [
        '"kim@a.test" <x@evil.test>',
        "kim@a.test <x@evil.test>",
        "x@evil.test (<kim@a.test>)",
        "=?utf-8?q?=3Ckim=40a.test=3E?= x@evil.test",
        "kim@a.test.evil.test",
        "kim@evila.test",
        'Kim <"kim@a.test"@evil.test>',
        "<kim@a.test@evil.test>",
    ],
)
def test_only_the_real_address_is_allowed(sender):
    rules("allow @a.test", "allow kim@a.test")
    assert Scoring().score(message("Hello", sender), sender="kim@a.test").rule is None


@pytest.mark.parametrize(
    "sender", ['"Lee, K" <"k lee"@müller.test>', "K@XN--MLLER-KVA.test", "k@müller.test."]
)
def test_an_address_is_matched_however_it_is_spelled(sender):
    rules("allow @Müller.test")
    results = "Authentication-Results: mx.test; dmarc=pass header.from=xn--mller-kva.test\n"
    assert ruling(sender, headers=results) == "allow @xn--mller-kva.test"


def test_a_block_also_matches_the_envelope_unless_from_is_allowed():
    rules("block @bulk.test", "allow @a.test")
    assert Scoring().score(message("Hello", "k@a.test"), sender="b@bulk.test").verdict == "ham"
    assert Scoring().score(message("Hello"), sender="Bounce@Bulk.test").verdict == "spam"


@pytest.mark.parametrize(
    ("results", "plain", "authenticated"),
    [
        ("", True, False),
        ("mx.test; dmarc=pass", True, True),
        ("mx.test; dmarc=fail", False, False),
        ("other.test; dmarc=pass", True, False),
    ],
)
def test_a_forgery_is_not_allowed(results, plain, authenticated):
    rules("allow @a.test", "allow-authenticated @b.test")
    found = [
        ruling(sender, headers=f"Authentication-Results: {results}\n") for sender in ("x@a.test", "x@b.test")
    ]
    assert list(map(bool, found)) == [plain, authenticated]


def test_a_correction_of_the_very_message_outranks_a_rule():
    rules("block @shop.example")
    Admin().learn(message("Hello"), Label.HAM, user=ANN)
    assert [Scoring().score(message("Hello"), user).verdict for user in (ANN, BOB)] == ["ham", "spam"]


@given(
    st.lists(st.from_regex(r"[ab*?\[]{0,7}@[ab*]{1,3}\.test|\*[ab]{3,7}\*", fullmatch=True), max_size=12),
    st.from_regex(r"[ab\[]{1,7}@[ab]{1,3}\.test", fullmatch=True),
)
def test_the_index_finds_what_trying_every_rule_finds(written, address):
    patterns = set(map(pattern_of, written))
    index = Rules(RuleIndex.of(Rule("", pattern, "block") for pattern in {"@c.test", *patterns})._asdict())

    def matches(pattern):
        expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
        return re.fullmatch(".*" * pattern.startswith("@") + expression, address)

    assert sorted(rule.pattern for rule in index.matching(address)) == sorted(filter(matches, patterns))


@pytest.mark.parametrize(
    "text", ["", "kim", "@", "a b@c.test", "a@b@c.test", "a@b.test,c@d.test", "a@\x1b.test", "a@" + "b" * 400]
)
def test_what_is_no_pattern_is_refused(text):
    with pytest.raises(SpamFilterError, match="is not an address"):
        pattern_of(text)


def listed(cli):
    return [
        (row["action"], row["pattern"])
        for row in map(json.loads, cli("rules", "list", "--json").out.splitlines())
    ]


def test_a_change_is_whole_or_not_made(cli):
    cli("rules", "allow", "A.test", "<Kim@b.test>")
    cli("rules", "block", "*@a.test")
    cli("rules", "block", "c.test", "no pattern", code=2)
    assert "no rule for @d.test" in cli("rules", "remove", "a.test", "d.test", code=2).err
    assert "one address" in cli("rules", "allow", "a.test", "--user", "ann", code=2).err
    assert listed(cli) == [("block", "@a.test"), ("allow", "kim@b.test")]
    assert "can be forged" in cli("status").out
    assert "forged" not in cli("status", "--authserv-id", "mx.test").out
    cli("rules", "remove", "a.test", "kim@b.test")
    assert ruling("x@a.test") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_spamassassins_lists_are_imported_and_the_rest_named(cli, encoding):
    text = """# ours
whitelist_from *@a.test kim@b.test  # suppliers
Welcomelist_Auth\t*@*.bank.test
blacklist_from x@c.test y@c.test nonsense
unblacklist_from y@c.test
whitelist_from_rcvd *@d.test d.test
if version >= 5
ifplugin X
endif
blocklist_from *@e.test
endif
"""
    done = cli("rules", "import", "-", stdin=text.replace("\n", "\r\n").encode(encoding), code=3)
    assert re.findall(r"line (\d+):", done.err) == ["4", *map(str, range(6, 12))]
    assert listed(cli) == [
        ("allow-authenticated", "*@*.bank.test"),
        ("allow", "@a.test"),
        ("allow", "kim@b.test"),
        ("block", "x@c.test"),
    ]


def test_a_map_must_say_what_it_is_for(cli):
    text = b"a.test SYMBOL:2.0\nx@a.test, kim@b.test # note\n/^x@.*$/i\n192.0.2.0/24\n"
    assert "--allow or --block" in cli("rules", "import", "-", stdin=text, code=2).err and not listed(cli)
    assert re.findall(r"line (\d):", cli("rules", "import", "--block", "-", stdin=text, code=3).err) == [
        "3",
        "4",
    ]
    assert listed(cli) == [("block", each) for each in ("@a.test", "kim@b.test", "x@a.test")]


def test_a_damaged_file_is_an_error_until_it_is_written_again(cli, home):
    rules("allow @a.test")
    (home / "rules").write_bytes((home / "rules").read_bytes()[:-1])
    assert "models sync" in cli("score", "--text", "Hello", code=2).err
    cli("models", "sync")
    assert ruling("x@a.test") == "allow @a.test"
