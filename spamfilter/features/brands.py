"""A sender's name that poses as a well-known brand."""

from itertools import pairwise

from spamfilter.features.text import fold
from spamfilter.patterns import lazy_pattern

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
