import pytest

from spamfilter.mail.addresses import site_of


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("mail.example.com", "example.com"),
        ("www.example.de", "example.de"),
        ("a.b.example.co.uk", "example.co.uk"),
        ("www.example.go.jp", "example.go.jp"),
        ("example.k12.ca.us", "example.k12.ca.us"),
        ("a..co.uk", "co.uk"),
        ("192.0.2.11", "2.11"),
        ("localhost", "localhost"),
    ],
)
def test_the_site_of_a_host(host, site):
    assert site_of(host) == site
