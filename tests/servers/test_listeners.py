from unittest.mock import Mock

import pytest

from spamfilter.config import load_config
from spamfilter.servers.intake import Intake
from spamfilter.servers.listeners import CONNECTIONS, Shared


@pytest.mark.parametrize("protocol", CONNECTIONS)
@pytest.mark.parametrize(
    ("peer", "own", "admitted"),
    [
        (("::1", 1, 0, 0), ("::1", 2, 0, 0), True),
        (("192.0.2.7", 1), ("192.0.2.1", 2), True),
        (("198.51.100.7", 1), ("192.0.2.1", 2), False),
        (None, ("192.0.2.1", 2), False),
        ("", "/run/spamfilter/socket", True),
    ],
)
def test_only_local_and_allowed_clients_may_connect(protocol, peer, own, admitted):
    service = Mock(config=load_config(allow=["192.0.2.0/24"]))
    transport = Mock(get_extra_info={"peername": peer, "sockname": own}.get)
    CONNECTIONS[protocol](Shared(service, None, None, set()), Intake(100, 60)).connection_made(transport)
    assert transport.abort.called != admitted
