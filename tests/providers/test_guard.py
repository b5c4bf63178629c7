"""These only call the function: nothing here opens a socket."""

from ipaddress import ip_address

import pytest

from tidings.model.problems import Invalid
from tidings.providers.http.guard import check_url, permits

PRIVATE = """
    127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0.0.0.0 0 localhost LOCALHOST. app.localhost
    10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
    [::1] [::] [fe80::1] [fd00::1] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [::ffff:7f00:1] [::10.0.0.1]
    [64:ff9b::10.0.0.1] [2002:a00:1::]
"""


@pytest.mark.parametrize("host", PRIVATE.split())
def test_a_private_host_is_refused_however_it_is_spelt(host):
    with pytest.raises(Invalid, match=r"`token` names the private host .*allow_private"):
        check_url(f"https://{host}:8443/push", [], "token")


@pytest.mark.parametrize("host", ["push.example.com", "1.2.3.4", "[2600::1]", "[64:ff9b::1.2.3.4]"])
def test_a_public_host_passes(host):
    assert check_url(f"https://{host}/a?b=c%20d", [], "token") is None


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.com",
        "file:///etc/hosts",
        "https://",
        "https://a@example.com/",
        "https://example.com\\@10.0.0.1/",
        "https://example.com/a b",
        "https://example.com/\n",
        "https://example.com:99999/",
        "https://[not-an-address]/",
        "https://[:::]/",
        "https://%31%30.0.0.1/",
        "https://exämple.com/",
    ],
)
def test_anything_but_a_plain_url_is_refused(url):
    with pytest.raises(Invalid, match="`token` must be a URL"):
        check_url(url, [], "token")


@pytest.mark.parametrize(
    ("entry", "allowed"),
    [
        ("Chat.Internal", True),
        ("10.1.2.3", True),
        ("10.1.0.0/16", True),
        ("internal", False),
        ("10.1.2.4", False),
        ("fd00::/8", False),
    ],
)
def test_allow_private_lists_names_addresses_and_networks(entry, allowed):
    assert permits("chat.internal", ip_address("10.1.2.3"), [entry]) is allowed
