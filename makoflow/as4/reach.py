"""Where a URL may lead if the operator has not written it: to public addresses, and to what is allowed."""

import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

_HOST = re.compile(r"((?:[a-z0-9_-]+\.)*[a-z_-][a-z0-9_-]*|[0-9.]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?")
_NAT64, _UNICAST = IPv6Network("64:ff9b::/96"), IPv6Network("2000::/3")


class Reach:
    def __init__(self, allowed: Iterable[str] = ()) -> None:
        """Each is a network, an address, HOST or HOST:PORT. Raises `ValueError`."""
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[tuple[str, int | None]] = set()
        for each in allowed:
            try:
                self._add(each.lower())
            except ValueError:
                raise ValueError(f"{each!r} is no HOST, HOST:PORT or network such as 10.1.0.0/16") from None

    def _add(self, entry: str) -> None:
        if not (match := _HOST.fullmatch(entry)):
            self._networks.append(ip_network(entry))
            return
        host, port = match[1], int(match[2]) if match[2] else None
        if port is not None and not 0 < port < 2**16:
            raise ValueError
        if re.fullmatch(r"[0-9.]+|\[.*", host):
            host = str(ip_address(host.strip("[]")))
            if port is None:
                self._networks.append(ip_network(host))
        self._hosts.add((host, port))

    def lists(self, host: str, port: int | None) -> bool:
        """Whether a URL with these may lead anywhere."""
        return not self._hosts.isdisjoint([(host, port), (host, None)])

    def admits(self, address: str) -> bool:
        try:
            target = _target(ip_address(address))
        except ValueError:
            # Such as 127.1, which the system would still take for an address.
            return False
        return _is_public(target) or any(target in each for each in self._networks)

    def new_socket(self, found: tuple[int, int, int, str, tuple[Any, ...]]) -> socket.socket:
        """Called with each address just before it is connected to, so no later answer of DNS counts."""
        family, kind, protocol, _, (address, *_) = found
        if not self.admits(address):
            # A tenant reads this, so it does not name the address.
            raise OSError(None, "its address is not public, and the operator's [network] allow lacks it")
        return socket.socket(family, kind, protocol)


def _target(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    # `is_global` is also true of multicast, and of IPv6's retired forms such as fec0::1 and ::10.0.0.1.
    return address.is_global and not address.is_multicast and (address.version == 4 or address in _UNICAST)
