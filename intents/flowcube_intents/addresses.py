"""An address as rows and keys hold it: 16 bytes in network order, IPv4 as IPv4-mapped."""

from ipaddress import IPv4Address, IPv6Address, ip_address

MAPPED_PREFIX = bytes(10) + b"\xff\xff"
IPV4_MAPPED = int.from_bytes(MAPPED_PREFIX) << 32
"""The first IPv4 address, as a number."""


def pack_address(address: str | IPv4Address | IPv6Address) -> bytes:
    packed = ip_address(address).packed
    return MAPPED_PREFIX + packed if len(packed) == 4 else packed


def unpack_address(packed: bytes) -> IPv4Address | IPv6Address:
    address = IPv6Address(packed)
    return address.ipv4_mapped or address
