"""Telling this host and site from others: whom to trust, and where a password may travel unencrypted."""

import ipaddress

# `is_private` also takes in ranges that are merely reserved, to which no site's own mail links.
_INTERNAL = (
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
)


def parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name. An IPv4 address that an IPv6 socket has wrapped is unwrapped."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_internal(host: str) -> bool:
    address = parse_ip(host)
    return address is not None and any(address in ipaddress.ip_network(each) for each in _INTERNAL)


def is_loopback(host: str) -> bool:
    """Names other than localhost are not looked up: the answer could change before we connect."""
    address = parse_ip(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


def is_local(peer: str) -> bool:
    """Whether a client came over loopback, or over a Unix socket (which gives no address)."""
    return peer in ("127.0.0.1", "") or is_loopback(peer)
