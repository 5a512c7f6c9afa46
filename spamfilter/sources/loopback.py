"""Where a password may travel without encryption."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Names other than localhost are not looked up: the answer could change before we connect."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
