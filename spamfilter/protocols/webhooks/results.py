"""Each provider's checks of the sender, rewritten as the value of an Authentication-Results header."""

import re

from spamfilter.delivery.parcel import Parcel
from spamfilter.mail.addresses import domain_of
from spamfilter.mail.headers import first_fields


def of_mailgun(parcel: Parcel) -> str:
    """Mailgun does not say whose signature it checked, so a pass shows nothing."""
    spf, dkim, author = first_fields(parcel.raw, "x-mailgun-spf", "x-mailgun-dkim-check-result", "from")
    return _spf(spf, parcel) + _dkim("fail", domain_of(author)) * (dkim.lower() == "fail")


def of_sendgrid(parcel: Parcel, spf: str, dkim: str) -> str:
    signatures = re.findall(r"@([\w.-]++) *+: *+(\w++)", dkim[:4096])
    return _spf(spf, parcel) + "".join(_dkim(result, domain) for domain, result in signatures)


def of_postmark(parcel: Parcel, headers: list[tuple[str, str]]) -> tuple[str, str | None]:
    """With the client's address. Only the topmost header of each name is Postmark's own."""
    topmost = {name.lower(): value for name, value in reversed(headers)}
    spf, author = topmost.get("received-spf", ""), domain_of(*first_fields(parcel.raw, "from"))
    is_signed = "DKIM_VALID_AU" in topmost.get("x-spam-tests", "")
    return _spf(spf, parcel) + _dkim("pass", author) * is_signed, _client(spf)


def of_ses(parcel: Parcel, spf: str, dkim: str, dmarc: str) -> tuple[str, str | None]:
    """With the client's address. SES does not say whose signature it checked, so a pass shows nothing."""
    received_spf, author = first_fields(parcel.raw, "received-spf", "from")
    spf, dkim, dmarc = (each.lower() if each in ("PASS", "FAIL") else "none" for each in (spf, dkim, dmarc))
    checks = f"dmarc={dmarc};" + _spf(spf, parcel) + _dkim("fail", domain_of(author)) * (dkim == "fail")
    return checks, _client(received_spf)


def _client(received_spf: str) -> str | None:
    found = re.search(r"client-ip=([\da-fA-F.:]++)", received_spf)
    return found[1] if found else None


def _spf(result: str, parcel: Parcel) -> str:
    word = re.match(r"\s*+(\w++)", result)
    return f"spf={word[1]} smtp.mailfrom={domain_of(parcel.sender)};" if word else ""


def _dkim(result: str, domain: str) -> str:
    return f"dkim={result} header.d={domain};"
