import pytest

from spamfilter.mail.message import Defect
from spamfilter.mail.parse import parse
from spamfilter.model.vectorise import FeatureOptions, tokenise
from tests.building import html, text_of


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<p>one</p><p>two<br>three</p>", "one two three"),
        ("V<b>i</b>a<!-- x > y -->g<made-up>ra", "Viagra"),
        ("<title>no</title><style>p>a{x:y}</style><script>a<b</script>yes", "yes"),
        ("fish &amp; chips &#8364;5 a < b", "fish & chips €5 a < b"),
        ("&#" + "0" * 5000 + "65;&#" + "9" * 5000 + ";", "A\ufffd"),
        ("<!--[if !mso]><!-->shown<!--<![endif]-->", "shown"),
        ("shown<!-- never closed", "shown"),
    ],
    ids=lambda value: value[:20],
)
def test_visible_text(source, text):
    assert text_of(html(source)) == text


@pytest.mark.parametrize(
    "hiding",
    [
        '<div style="display:none">{}</div>',
        "<DIV STYLE='DISPLAY: NONE'><div>{}</div><p style='font-size:14px'>{}</p></DIV>",
        '<span style="font-size:0">{}</span>',
        '<span style="font-size: 1px">{}</span>',
        '<p style="visibility:hidden">{}</p>',
        '<p style="opacity:0">{}</p>',
        '<p style="color:transparent">{}</p>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="overflow:hidden;height:0px">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<font color="#FFFFFF">{}</font>',
        '<span style="color:white;background:white">{}</span>',
        "<div hidden>{}</div>",
        '<style>.a, .b {{ display: none }}</style><div class="c b">{}</div>',
    ],
)
def test_hidden_text_is_set_aside(hiding):
    raw = html("before " + hiding.format("secret", "secret") + " after")
    assert text_of(raw) == "before after"
    assert "secret" in parse(raw).hidden_text


@pytest.mark.parametrize(
    "showing",
    [
        '<td style="font-size:0"><div style="font-size:14px">shown</div></td>',
        '<p style="font-size:0.9em;opacity:0.5;line-height:0;overflow:hidden">shown</p>',
        '<td bgcolor="#003366"><a style="color:#ffffff">shown</a></td>',
        '<style>@media (max-width:600px) { .a { display:none } }</style><p class="a">shown</p>',
        '<img style="display:none" src="x"> shown',
        '<!--[if mso]><td style="font-size:0"><![endif]--><div>shown</div><!--[if mso]></td><![endif]-->',
        '<a title="<!--"></a>shown<!-- x -->',
        '<p title="a hidden gem">shown</p>',
        '<table><tr><td style="font-size:0"><td>shown</table>',
    ],
)
def test_ordinary_layout_hides_nothing(showing):
    assert text_of(html(showing)) == "shown"


def test_a_child_restores_its_own_size_only():
    source = '<td style="font-size:0">pad <span style="font-size:14px">shown</span> pad</td>'
    assert text_of(html(source)) == "shown"


def test_html_that_shows_nothing_is_read_as_it_stands():
    message = parse(html("<!--#never closed> " + "cheap pills " * 20))
    assert "cheap pills" in message.text and message.defects == {Defect.BLANK_HTML}


def test_links_and_images():
    message = parse(
        html(
            '<a class="x" HREF="http://a.example/?q=1"><img alt="" src=//b.example/i.png></a> https://C.example/x'
        )
    )
    assert message.link_hosts == {"a.example", "c.example"}
    assert message.images == ["//b.example/i.png"]


@pytest.mark.parametrize(
    ("target", "deceives"),
    [
        ("http://login.test/", True),
        ("http://bank.example@login.test/", True),
        ("http://go.bank.example/", False),
    ],
)
def test_link_text_that_names_another_host(target, deceives):
    message = parse(html(f'<a href="{target}"><b>www.bank.example</b></a>'))
    assert ("link text names another host" in tokenise(message, FeatureOptions()).signs) == deceives
