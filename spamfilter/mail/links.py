"""Where a link really leads. Nothing is fetched: scanners and redirectors carry the target in the link."""

import re

from spamfilter.patterns import lazy_pattern

_WRAPPER = lazy_pattern(
    r"(?:https?:)?//(?:"
    r"(?:[\w.-]++(?<=\.safelinks\.protection\.outlook\.com)/|[\w.-]++(?<=\.safelinks\.protection\.office365\.us)/"
    r"|(?:www\.|maps\.)?google\.(?:com?\.)?[a-z]{2,3}/url|lm?\.facebook\.com/l\.php|linkprotect\.cudasvc\.com/url"
    r"|urldefense\.proofpoint\.com/v1/url)[^?#]*+\?(?:[^#]*?[&;])??(?:url|q|u|a)=(?P<escaped>http[^&#]++)"
    r"|urldefense(?:\.proofpoint)?\.com/v2/url\?u=(?P<hyphens>[^&#]++)"
    r"|urldefense\.(?:com|us)/v3/__(?P<plain>http.*?)(?:__;|$)"
    r"|(?:www\.)?google\.(?:com?\.)?[a-z]{2,3}/amp/(?:s/)?(?P<bare>.++))",
    re.IGNORECASE,
)
_HINTS = ("safelinks", "google.", "urldefense", "l.php", "linkprotect")
_MOST_WRAPPERS = 4


def targets(links: list[str]) -> list[str]:
    joined = "".join(links).lower()
    return list(map(target_of, links)) if any(hint in joined for hint in _HINTS) else links


def target_of(link: str) -> str:
    for _ in range(_MOST_WRAPPERS):
        if not (found := _WRAPPER.match(link)):
            break
        from urllib.parse import unquote

        link = found[found.lastgroup or 0]
        link = unquote(link.replace("-", "%").replace("_", "/") if found["hyphens"] else link)
        link = f"//{link}" if found["bare"] else link
    return link
