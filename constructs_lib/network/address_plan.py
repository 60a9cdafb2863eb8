"""Fixed CIDR slots. A subnet's block depends only on its zone's position, so adding a zone renumbers nothing."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from ..config.findings import Finding, error

DEFAULT_CIDR = "10.0.0.0/16"
SLOTS = 8
# A VPC is at most a /16. A public subnet is a 256th of it, and at least a /28.
_PREFIX_LENGTHS = range(16, 21)


def private_block(cidr: str, slot: int) -> str:
    """The first zone, where the GPUs are, has half of the VPC. Each of seven more has a sixteenth."""
    if slot == 0:
        return _part(cidr, bits=1, index=0)
    return _part(cidr, bits=4, index=7 + slot)


def public_block(cidr: str, slot: int) -> str:
    """The public subnets share the last sixteenth."""
    return _part(cidr, bits=8, index=240 + slot)


def cidr_findings(cidr: str) -> Iterator[Finding]:
    """What keeps the block from being divided into slots."""
    try:
        usable = isinstance(cidr, str) and IPv4Network(cidr).prefixlen in _PREFIX_LENGTHS
    except ValueError:
        usable = False
    if not usable:
        yield error(
            "network-cidr",
            f"cidr {cidr!r} cannot be divided into subnets. Give a literal IPv4 block from /16 to /20 "
            f"with no host bits set, such as {DEFAULT_CIDR}.",
        )


def _part(cidr: str, *, bits: int, index: int) -> str:
    return str(list(IPv4Network(cidr).subnets(prefixlen_diff=bits))[index])
