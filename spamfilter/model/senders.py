"""Signs of deceit in who a message says that it is from, and the domains that anybody can have."""

from collections.abc import Iterator
from itertools import pairwise

from spamfilter.mail.addresses import domain_of, site_of
from spamfilter.model.text import fold
from spamfilter.patterns import lazy_pattern

_NAME_WORD = lazy_pattern(r"[a-z]{3,}")
_NAMED_DOMAIN = lazy_pattern(r"\b[\w-]{1,60}+\.(?:com|net|org)\b")
_UNPRONOUNCEABLE = lazy_pattern(r"[b-df-hj-np-tv-xz]{6}|q[b-df-hj-np-tv-xz]{2}|[b-df-hj-np-tv-xz]{3}[jqxz]")
# Each makes a mail server check another address than the one that the reader is shown, or none.
_MISLEADING_FORM = lazy_pattern(r",[ (]*+<|>[^<]*+<[^>]*@| >$")
_GENERATED = lazy_pattern(r"[a-z_.-]\d{5,}$|[b-df-hj-np-tv-xz]{7}|(?:\d++[a-z]++){3}|^[a-z-]{40}")
_QUOTED = lazy_pattern(r'"[^"]*+"')
_PICTURE = lazy_pattern("[\u2600-\u27bf\U0001f300-\U0001faff]")

# No one else is called these.
_UNIQUE = {
    "barclays", "binance", "bradesco", "coinbase", "costco", "dhl", "docusign", "dropbox", "ebay", "facebook",
    "fedex", "hsbc", "icloud", "ikea", "instagram", "lidl", "mastercard", "metamask", "microsoft", "netflix",
    "paypal", "postnl", "spotify", "trezor", "usps", "walmart", "wetransfer", "whatsapp",
}  # fmt: skip
# These are also words, places or surnames, and count only with nothing but a desk's title beside them.
_SHARED = {
    "adobe", "amazon", "apple", "correios", "disney", "dpd", "ledger", "mcafee", "norton", "ripple",
    "santander", "sparkasse", "ups",
}  # fmt: skip
_DESK = lazy_pattern(
    r"(?:account|alert|bank|billing|care|center|centre|com|customer|delivery|department|desk|express|help|id|inc"
    r"|info|kundenservice|live|no|notice|notification|official|online|order|package|parcel|pay|payment|plus|prime"
    r"|renewal|reply|reward|security|service|shipping|store|support|team|the|total|tracking|update|wallet)s?"
)
_ALSO_OWNED = {
    "apple": ("itunes",), "icloud": ("apple",), "disney": ("disneyplus", "disneystore"),
    "facebook": ("facebookmail", "meta"), "instagram": ("facebookmail", "meta"), "dropbox": ("dropboxmail",),
    "microsoft": ("microsoftonline", "office", "office365", "azure", "sharepointonline", "xbox"),
    "norton": ("nortonlifelock",), "adobe": ("adobesign", "echosign"), "costco": ("costcotravel",),
}  # fmt: skip
_WORD = lazy_pattern(r"[a-z0-9]+")
# Small L, capital i and one look the same, as do o and zero.
_LOOKS = str.maketrans("l10", "iio")
_BY_LOOK = {brand.translate(_LOOKS): brand for brand in _UNIQUE | _SHARED}

_FREE_MAIL = (
    "126", "163", "aol", "gmail", "gmx", "googlemail", "hotmail", "icloud", "live", "mail", "naver",
    "outlook", "proton", "protonmail", "qq", "yahoo", "yandex", "ymail", "zoho", "zohomail",
)  # fmt: skip
_OPEN_HOSTS = (
    ".bit.ly", ".tinyurl.com", ".t.co", ".is.gd", ".cutt.ly", ".rb.gy", ".t.ly", ".rebrand.ly", ".v.gd",
    ".shorturl.at", ".tiny.cc", ".s.id", ".clck.ru", ".qrco.de", ".telegra.ph", ".translate.goog",
    ".storage.googleapis.com", ".firebasestorage.googleapis.com", ".cloudfunctions.net",
    ".run.app", ".web.app", ".firebaseapp.com", ".appspot.com", ".page.link", ".script.google.com",
    ".blogspot.com", ".pages.dev", ".workers.dev", ".r2.dev", ".trycloudflare.com", ".web.core.windows.net",
    ".blob.core.windows.net", ".azurewebsites.net", ".netlify.app", ".vercel.app", ".glitch.me",
    ".weebly.com", ".wixsite.com", ".webflow.io", ".duckdns.org", ".ddns.net", ".ipfs.io", ".dweb.link",
    ".digitaloceanspaces.com", ".linodeobjects.com", ".backblazeb2.com", ".on.aws", ".host.secureserver.net",
    ".onrender.com", ".replit.app", ".surge.sh", ".ngrok-free.app",
)  # fmt: skip
# Sold for a dollar or so in the first year. Real shops use these too, but hardly ever the throwaways.
_CHEAP = (
    ".fun", ".life", ".live", ".online", ".shop", ".site", ".space", ".store", ".work", ".world", ".xyz",
)  # fmt: skip
_THROWAWAY = (
    ".autos", ".bar", ".beauty", ".best", ".boats", ".bond", ".buzz", ".cam", ".cf", ".cfd", ".click",
    ".cyou", ".forum", ".ga", ".gq", ".hair", ".help", ".homes", ".icu", ".lat", ".lol", ".makeup", ".ml",
    ".mom", ".monster", ".motorcycles", ".pics", ".pw", ".quest", ".rest", ".sbs", ".skin", ".tk", ".top",
    ".uno", ".website", ".yachts", ".biz.id", ".my.id", ".biz.ua", ".co.ua", ".pp.ua", ".com.de", ".ru.com",
    ".sa.com", ".za.com", ".onmicrosoft.com", ".firebaseapp.com",
)  # fmt: skip
_NUMERIC = lazy_pattern(r"(?:(?:0x[\da-f]++|\d++)\.?){1,4}")


def sender_signs(headers: dict[str, str], mailbox: str, hosts: set[str]) -> Iterator[str]:
    """`hosts` are those of the message's links."""
    written, (local, _, domain) = headers["from"][:300], mailbox.rpartition("@")
    site = site_of(domain)
    if "@" not in headers.get("to", "") and "cc" not in headers:
        yield "no recipient is named"
    # A server's own reports come from a bare host name too, but link to nothing.
    if ("." not in domain and hosts) or _MISLEADING_FORM.search(_QUOTED.sub("", written)):
        yield "sender's address is malformed"
    if _UNPRONOUNCEABLE.search(site):
        yield "sender's domain looks random"
    links_home = f".{site} " in f".{' .'.join(hosts)} "
    if is_throwaway(domain):
        yield "sender's domain is a throwaway"
    elif is_cheap(domain):
        yield "sender's domain has a cheap ending"
    elif links_home:
        yield "links to the sender's own site"
    if "list-id" in headers:
        return  # lists rewrite the sender and the reply address
    # What follows a plus is a tag, and people's own free addresses often end in a number.
    if _GENERATED.search(local.partition("+")[0]) and not is_free_mail(domain):
        yield "sender's address looks generated"
    name = written.rpartition("<")[0][:100].lower()
    words = _NAME_WORD.findall(name)
    if not name.isascii() and _PICTURE.search(name):
        yield "sender's name has emoji"
    if "." in name and (named := _NAMED_DOMAIN.search(name)) and named[0].partition(".")[0] not in domain:
        yield "sender's name shows another domain"
    elif poses_as_brand(name, site):
        yield "sender's name shows a brand that the domain lacks"
    elif hosts and words and not links_home and not any(word in mailbox for word in words):
        yield "sender's name and links are foreign to the domain"
    if (reply := domain_of(headers.get("reply-to", ""))) and site_of(reply) != site:
        if is_free_mail(reply):
            yield "replies go to another, free mailbox"
        elif not links_home and not any(word in reply for word in words):
            yield "replies go to an unrelated domain"


def poses_as_brand(name: str, site: str) -> bool:
    """`name` is in lower case. A domain that merely contains the brand is not the brand's."""
    words = _WORD.findall(
        (name if name.isascii() else fold(name, set()).decode(errors="ignore")).partition(" via ")[0]
    )
    joined = [*words, *map("".join, pairwise(words)), "".join(words)]
    for written in joined:
        brand = _BY_LOOK.get(written.translate(_LOOKS))
        if brand and (brand in _UNIQUE or all(word in written or _DESK.fullmatch(word) for word in words)):
            owner = site.partition(".")[0]
            # Savings banks each have a domain of their own.
            is_local_bank = brand == "sparkasse" and site.endswith(".de") and owner.startswith(brand)
            return owner != brand and owner not in _ALSO_OWNED.get(brand, ()) and not is_local_bank
    return False


def is_free_mail(domain: str) -> bool:
    return domain.partition(".")[0] in _FREE_MAIL and site_of(domain) == domain


def is_open_host(host: str) -> bool:
    """A shortener, or hosting that asks for no domain of one's own."""
    return f".{host}".endswith(_OPEN_HOSTS)


def is_cheap(host: str) -> bool:
    return host.endswith(_CHEAP)


def is_throwaway(host: str) -> bool:
    return host.endswith(_THROWAWAY)


def is_ip_address(host: str) -> bool:
    """A public one, in any of the spellings that browsers take."""
    if not (host[0].isdigit() and _NUMERIC.fullmatch(host)):
        return False
    from spamfilter.networks import is_internal  # 2 ms, which most mail is spared

    return not is_internal(host)
