"""Telling this host from others: whom to trust, and where a password may travel without encryption."""

import ipaddress


def parse_ip(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name. An IPv4 address that an IPv6 socket has wrapped is unwrapped."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    """Names other than localhost are not looked up: the answer could change before we connect."""
    address = parse_ip(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


def is_local(peer: str) -> bool:
    """Whether a client came over loopback, or over a Unix socket (which gives no address)."""
    return peer in ("127.0.0.1", "") or is_loopback(peer)
