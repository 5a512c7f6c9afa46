import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilter.errors import SourceError
from spamfilter.mail.message import compose
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.reader import Reader
from spamfilter.sources.tables import grids
from tests.sources.made import message, write

ROWS = [
    ("ham", "Lunch at noon, by the café?"),
    ("spam", 'Win £500 now; say "yes" to 80082'),
    ("ham", "NA"),
    ("spam", "Cheap loans | no checks"),
    ("ham", "Can you send the notes"),
]
EXPECTED = [(label, compose(text)) for label, text in ROWS]


def delimited(rows, separator=",", line_end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.fixture
def table(tmp_path):
    def save(data, name="table.csv"):
        return write(tmp_path, {name: data.encode() if isinstance(data, str) else data}) / name

    return save


def learned(*sources, ham=(), spam=(), **options):
    reader = Reader(ReadOptions(**options))
    return [(mail.label, mail.raw) for mail in reader.read_labelled(sources, ham, spam)]


def scored(path, **options):
    reader = Reader(ReadOptions(**options))
    found = [mail.raw for mail in reader.read([path])]
    return reader.failures or found


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "top",
    [
        [],
        [("label", "text")],
        [(" CATEGORY ", "Message")],
        [("Kelas", "Teks")],
        [("0", "1")],
        [("Messages",), (), ("Exported", "on Monday"), ("", ""), ("label", "text"), ()],
        [("Subject: my messages",), (), ("Kelas", "Teks")],
        [("My messages",)],
    ],
)
def test_separators_headers_and_titles(table, separator, top):
    assert learned(table(delimited([*top, *ROWS, ()], separator))) == EXPECTED


def test_a_markdown_fence_is_no_row(table):
    rows = delimited([("label", "text"), *ROWS])
    assert scored(table(f"```csv\n{rows}```\n")) == [raw for _, raw in EXPECTED]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends_in_a_file_with_no_suffix(table, encoding, line_end):
    data = delimited([("v1", "v2"), *ROWS], line_end=line_end).encode(encoding)
    assert learned(table(data, "collection")) == EXPECTED


def test_an_encoding_can_be_named(table):
    path = table("label,text\nham,Toplantı başladı\n".encode("cp1254"))
    assert learned(path, encoding="cp1254") == [("ham", compose("Toplantı başladı"))]
    assert "--encoding utf-8 does not fit" in scored(path, encoding="utf-8")[0]


@pytest.mark.parametrize(
    ("name", "ham", "spam"),
    [
        ("label", "HAM", " Spam"),
        ("spam", "0", "1"),
        ("class", "0.0", "1.0"),
        ("Is Spam?", "FALSE", "True"),
        ("flag", "no", "Yes"),
        ("folder", "not_spam", "Junk"),
    ],
)
def test_label_spellings(table, name, ham, spam):
    rows = [(text, ham if label == "ham" else spam) for label, text in ROWS]
    assert learned(table(delimited([("text", name), *rows]))) == EXPECTED


def test_json_and_workbooks(table):
    records = [{"id": 7, "spam": label == "spam", "body": text} for label, text in ROWS]
    lines = "\n".join(map(json.dumps, records))
    book = workbook(Notes=[("About this file",), ("Made on Monday",)], Data=[("Title",), ("y", "sms"), *ROWS])
    for data in (lines, json.dumps(records, indent=1), gzip.compress(lines.encode()), book):
        assert learned(table(data, "data")) == EXPECTED


def test_columns_are_found_among_others(table):
    header = ("", "email", "read", "Subject", "content", "label", "label_num")
    rows = [
        (n, "ann@example.org", "yes", "Hi", t, label, int(label == "spam"))
        for n, (label, t) in enumerate(ROWS)
    ]
    assert learned(table(delimited([header, *rows]))) == [(label, compose(t, "Hi")) for label, t in ROWS]


@pytest.mark.parametrize("closing", ["", '"'])
def test_stray_quotes_in_a_tsv_do_not_swallow_rows(table, closing):
    texts = ['"Hello there', "Win a prize", f"See you then{closing}"]
    data = "".join(f"ham\t{text}\n" for text in texts)
    assert learned(table(data, "collection")) == [("ham", compose(text)) for text in texts]


def test_stray_quotes_in_a_csv(table):
    assert len(learned(table('label,text\nham,"Hi" she said\nspam,"Win, now"\n'))) == 2
    assert len(learned(table('label,text\nham,"Hi there\nspam,Win now\nham,See you\n'))) == 3
    assert "at or before line 4" in scored(table('label,text\nham,"a, b"\nham,"Hi there\nspam,Win\n'))[0]


@pytest.mark.parametrize("header", ["", "label,text\n", "v1,v2,,,\n"])
@pytest.mark.parametrize("last", ["Win a prize", "Win a prize, this week"])
def test_unquoted_commas_stay_in_the_text(table, header, last):
    data = f"{header}ham,Well now, see you, then\nspam,{last}\n"
    assert learned(table(data)) == [("ham", compose("Well now, see you, then")), ("spam", compose(last))]


def test_a_row_is_text_unless_it_is_a_whole_message(table):
    texts = ["Subject: hello there", "To: all\nDate: Monday\n\nParty", message("whole").decode()]
    found = learned(table(delimited([("text", "label"), *((text, "ham") for text in texts)])))
    assert [raw for _, raw in found] == [compose(texts[0]), compose(texts[1]), message("whole")]


@pytest.mark.parametrize(
    ("name", "values", "spam_label"),
    [
        ("label", "1 2 1 2", ["2"]),
        ("Group", "1 2 1 2", ["2"]),
        ("label", "0 1 0 2 0 2", ["1", "2"]),
        ("label", "good bad good bad", ["BAD"]),
        ("is_ham", "1 0 1 0", ["0"]),
        ("label", "ham spam ham phish ham phish", ["phish"]),
    ],
)
def test_unknown_labels_are_never_guessed(table, name, values, spam_label):
    rows = [(f"Some text {number}", value) for number, value in enumerate(values.split())]
    path = table(delimited([("text", name), *rows]), "spam/spam.csv")
    with pytest.raises(SourceError, match="--spam-label"):
        learned(path)
    with pytest.raises(SourceError, match="--spam-label"):
        learned(path, spam_label=("typo",))
    assert [label for label, _ in learned(path, spam_label=spam_label)] == ["ham", "spam"] * (len(rows) // 2)


def test_a_yes_or_no_column_about_something_else_is_not_taken_for_labels(table):
    with pytest.raises(SourceError, match="--label-column"):
        learned(table("id,text,read\n1,See you,yes\n2,Win now,no\n3,Hello you,no\n"))


def test_two_columns_of_prose_need_an_option(table):
    path = table("label,english,french\nham,See you soon,A tout de suite\nspam,Win a prize,Gagnez un prix\n")
    with pytest.raises(SourceError, match=r"--text-column .*english, french"):
        learned(path)
    with pytest.raises(SourceError, match="no such column"):
        learned(path, text_column="german")
    assert learned(path, text_column="FRENCH") == learned(path, text_column="3", label_column="1")
    assert learned(path, text_column="3")[0] == ("ham", compose("A tout de suite"))


def test_rows_that_cannot_be_learned_are_counted_but_all_are_scored(table):
    path = table(delimited([("label", "text"), *ROWS, ("", "No label"), ("ham", ""), ("Total", "7")]))
    reader = Reader()
    assert [mail.source for mail in reader.read_labelled([path])] == [f"{path}:{row}" for row in range(2, 7)]
    assert reader.summary() == [
        f"Read 3 ham and 2 spam from {path} (text in column text; labels in label)",
        f"Skipped 2 with a blank or unknown label: {path}:7, ...",
        f"Skipped 1 empty: {path}:8",
    ]
    assert len(scored(path)) == 8


@pytest.mark.parametrize("top", [[], [("text",)]])
def test_a_table_with_no_labels(table, top):
    path = table(delimited([*top, *((text,) for _, text in ROWS)]))
    assert scored(path) == [raw for _, raw in EXPECTED]
    assert learned(spam=[path]) == [("spam", raw) for _, raw in EXPECTED]


def test_a_table_given_as_ham_does_not_give_its_spam(table):
    assert learned(ham=[table(delimited(ROWS))]) == EXPECTED[::2]


def test_a_list_of_files_in_a_corpus_is_not_mail(tmp_path):
    write(tmp_path, {"ham/1": message("a"), "files.csv": b"file,checked\na,yes\nb,no\n"})
    assert learned(tmp_path) == [("ham", message("a"))]


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(table, monkeypatch, limit):
    monkeypatch.setattr(grids, limit, 1)
    lines = "\n".join(json.dumps({"label": label, "text": text}) for label, text in ROWS)
    for data in (delimited(ROWS), lines, workbook(Data=ROWS)):
        assert "over the limit" in scored(table(data))[0]


TEXT = st.text("ab ,;\t|\"\n'é", max_size=12).map(lambda middle: f"Some {middle} words")


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["ham", "spam"]), TEXT), min_size=1), st.sampled_from(",;\t|"))
def test_well_formed_tables_are_read_exactly(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "exact.csv"
    path.write_bytes(delimited([("label", "text"), *rows], separator).encode())
    assert learned(path) == [(label, compose(text)) for label, text in rows]


PIECES = st.sampled_from([*',,;\t"\n\n\r {}', "ham", "spam", "1", "0", "text", "label", "two words", '{"a"'])


@given(st.lists(PIECES, max_size=20))
def test_any_table_gives_rows_or_a_clear_refusal(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    assert scored(path)
    try:
        assert learned(path)
    except SourceError as error:
        assert "any.csv" in str(error)
