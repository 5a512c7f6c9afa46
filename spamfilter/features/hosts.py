"""Domains that anybody can have for nothing, or next to it."""

from spamfilter.mail.addresses import site_of
from spamfilter.patterns import lazy_pattern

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
_NUMERIC = lazy_pattern(r"(?!127\.|10\.|192\.168\.)(?:(?:0x[\da-f]++|\d++)\.?){1,4}")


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
    return host[0].isdigit() and bool(_NUMERIC.fullmatch(host))
