"""The two versions of IP. Plans name nodes by their IPv4 address under both."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address
from typing import Literal

IpVersion = Literal[4, 6]

# RFC 5180 sets it aside for benchmarks.
_IPV6_NETWORK = IPv6Address("2001:2::")


def in_version(
    addresses: Mapping[str, IPv4Address], version: IpVersion
) -> Mapping[str, IPv4Address | IPv6Address]:
    """As programs and people see them."""
    if version == 4:
        return addresses
    return {role: _IPV6_NETWORK + int(address) for role, address in addresses.items()}
