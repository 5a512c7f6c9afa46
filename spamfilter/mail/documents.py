"""An attachment as a message that can be read, whatever type it claims. Libraries open it in isolation."""

import html
import io
import re
from collections.abc import Callable
from typing import NamedTuple

from spamfilter.mail import limits
from spamfilter.mail.headers import looks_like_mail
from spamfilter.mail.message import as_raw
from spamfilter.patterns import lazy_pattern

_HTML = b"Content-Type: text/html\n\n"
_MARKUP = lazy_pattern(rb"\s*+<(?:[!?]|html|head|body|table|div|p|center|font|meta|svg|script|a|h1)", re.I)
_OFFICE_TEXT = lazy_pattern(r"word/document\.xml|content\.xml|xl/sharedStrings\.xml|ppt/slides/slide\d\.xml")
_OFFICE_BREAK = lazy_pattern(rb"</(?:w:p|text:p|text:h|a:p|si)>|<(?:w:br|w:tab|text:s)\b[^<>]*+>")
_OFFICE_LINK = lazy_pattern(rb'Target="(https?://[^"]{1,500})"')

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_TRANSPORT_HEADERS = 0x007D


class Converter(NamedTuple):
    to_message: Callable[[bytes], bytes]
    is_message: bool = False  # that someone forwarded
    is_isolated: bool = False


def converter_for(head: bytes, media_type: str, name: str) -> Converter | None:
    """For a file that starts with `head`. None if we cannot read it."""
    name, head = name.lower(), head.removeprefix(b"\xef\xbb\xbf")
    if b"%PDF-" in head[:1024]:
        return _library(_from_pdf, "pypdfium2")
    if head.startswith(b"PK\3\4"):
        return None if name.endswith(".zip") else _library(_from_office, "zipfile")
    if media_type.endswith("pkcs7-mime") or name.endswith(".p7m"):
        return _library(_from_signed, "asn1crypto.cms")
    if head.startswith(OLE_SIGNATURE):
        return _library(from_outlook, "oxmsg")._replace(is_message=True) if name.endswith(".msg") else None
    if head.lstrip().startswith(b"BEGIN:VCALENDAR"):
        return Converter(b"Content-Type: text/calendar\n\n".__add__)
    if _MARKUP.match(head) or name.endswith(("htm", "html", ".svg")):
        return Converter(_HTML.__add__)
    if media_type.startswith("message/") or name.endswith((".eml", ".mht")) or looks_like_mail(head):
        return Converter(bytes, is_message=not name.endswith(".mht"))
    return Converter(b"Content-Type: text/plain\n\n".__add__) if name.endswith(".txt") else None


def _library(convert: Callable[[bytes], bytes], module: str) -> Converter:
    def to_message(data: bytes) -> bytes:
        from spamfilter.mail.isolation import isolated

        return isolated(convert, module, data, limits.MAX_DOCUMENT_SECONDS, limits.MAX_DOCUMENT_BYTES)

    return Converter(to_message, is_isolated=True)


def _page(text: str, links: list[bytes]) -> bytes:
    anchors = b"".join(b'<a href="%b">' % link.replace(b'"', b"") for link in links[: limits.MAX_LINKS])
    shown = html.escape(text[: limits.MAX_ENCLOSED_CHARACTERS], quote=False).encode(errors="replace")
    return b"Content-Type: text/html; charset=utf-8\n\n" + anchors + shown


def _from_pdf(data: bytes) -> bytes:
    import pypdfium2

    document = pypdfium2.PdfDocument(data)
    pages = (document[number] for number in range(min(len(document), limits.MAX_PAGES)))
    text = "\n".join(page.get_textpage().get_text_bounded() for page in pages)
    return _page(text.replace("\r", ""), re.findall(rb"/URI\s*+\((https?://[^)]{1,500})", data))


def _from_office(data: bytes) -> bytes:
    """Word, Excel, PowerPoint and OpenDocument files are zipped XML."""
    import zipfile

    def read(wanted: Callable[[str], object]) -> bytes:
        return b"".join(
            archive.open(name).read(limits.MAX_TEXT_BYTES) for name in archive.namelist() if wanted(name)
        )

    archive = zipfile.ZipFile(io.BytesIO(data))
    text = re.sub(rb"<[^<>]*+>?", b"", _OFFICE_BREAK.sub(b"\n", read(_OFFICE_TEXT.fullmatch)))
    links = _OFFICE_LINK.findall(read("word/_rels/document.xml.rels".__eq__))
    return _page(html.unescape(text.decode(errors="replace")), links)


def _from_signed(data: bytes) -> bytes:
    """The signature is not checked, since anyone can sign."""
    from asn1crypto.cms import ContentInfo

    content: bytes = ContentInfo.load(data)["content"]["encap_content_info"]["content"].native
    return content


def from_outlook(data: bytes) -> bytes:
    """Raises anything at all for a file that is not one."""
    from oxmsg import Message

    from spamfilter.mail.assembly import HTML, PLAIN, Content, assemble, fields_in

    message = Message.load(data)
    if not (head := (message.properties.str_prop_value(_TRANSPORT_HEADERS) or "").strip()):
        recipients = ", ".join(recipient.email_address for recipient in message.recipients)
        fields = {"From": message.sender or "", "To": recipients, "Subject": message.subject}
        head = "\n".join(f"{name}: {' '.join(value.split())}" for name, value in fields.items())
    text, page = Content(as_raw(message.body or ""), PLAIN), Content(as_raw(message.html_body or ""), HTML)
    files = [
        Content(each.file_bytes or b"", each.mime_type or "", each.file_name) for each in message.attachments
    ]
    return assemble(fields_in(as_raw(head)), text, page, files)
