"""Keeps URLs that arrive through the API or in a receipt away from private addresses."""

import asyncio
import re
import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from tidings.model.problems import Invalid

Address = IPv4Address | IPv6Address

# Narrower than any URL parser, so that no two of them can disagree about which part is the host.
_URL = re.compile(r"(?ai)https?://([\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(?:[/?#][!-~]*)?")
_NAT64 = ip_network("64:ff9b::/96")


def check_url(url: str, allow_private: Iterable[str], field: str) -> None:
    """Refuse what can be refused without DNS. The transport checks again on the resolved address."""
    host = host_of(url)
    if host is None:
        raise Invalid(f"`{field}` must be a URL like https://example.com/path, in ASCII and with no login.")
    check_host(host, allow_private, field)


def check_host(host: str, allow_private: Iterable[str], field: str) -> None:
    address = _literal(host := _plain(host))
    if address is not None and not permits(host, address, allow_private):
        raise Invalid(
            f"`{field}` names the private host {host}. Use a public one, or list it in `server.allow_private`.",
            code="private_address",
        )


def host_of(url: str) -> str | None:
    match = _URL.fullmatch(url)
    if match is None or int(match[2] or 0) > 65535:
        return None
    host = _plain(match[1])
    return None if ":" in host and _literal(host) is None else host


def permits(host: str, address: Address, allow_private: Iterable[str]) -> bool:
    """Whether `host` may be reached at `address`. The list holds names, addresses and networks."""
    address = _unwrapped(address)
    return _is_public(address) or any(_lists(entry, host, address) for entry in allow_private)


async def connect(host: str, port: int, allow_private: Iterable[str]) -> socket.socket:
    """To the very address that was checked, so that a name cannot lead elsewhere by the time it is used."""
    loop = asyncio.get_running_loop()
    failure: OSError = PermissionError("It is at a private address that `server.allow_private` does not list.")
    for family, kind, protocol, _, target in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if permits(_plain(host), ip_address(target[0]), allow_private):
            with ExitStack() as unless_connected:
                connection = unless_connected.enter_context(socket.socket(family, kind, protocol))
                connection.setblocking(False)
                try:
                    await loop.sock_connect(connection, target)
                except OSError as error:
                    failure = error
                    continue
                unless_connected.pop_all()
                return connection
    raise failure


def is_loopback(host: str) -> bool:
    address = _literal(_plain(host))
    return address is not None and _unwrapped(address).is_loopback


def is_local(url: str) -> bool:
    """Whether no other machine could follow it: its host is loopback, or the 0.0.0.0 that a server binds to."""
    try:
        address = _literal(_plain(urlsplit(url).hostname or ""))
    except ValueError:
        return False
    return address is not None and (address.is_unspecified or _unwrapped(address).is_loopback)


def _plain(host: str) -> str:
    return host.strip("[]").rstrip(".").lower()


def _literal(host: str) -> Address | None:
    """The address that a host stands for without DNS, in spellings such as 0x7f.1 too."""
    if host == "localhost" or host.endswith(".localhost"):
        return IPv4Address("127.0.0.1")
    with suppress(OSError, ValueError):
        return IPv6Address(host) if ":" in host else IPv4Address(socket.inet_aton(host))
    return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one only carries, if it is such a one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return ip_address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)


def _lists(entry: str, host: str, address: Address) -> bool:
    try:
        return address in ip_network(_plain(entry), strict=False)
    except ValueError:
        return _plain(entry) == host
