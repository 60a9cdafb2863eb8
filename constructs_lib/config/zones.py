"""Availability Zones. An id (``use1-az4``) is one place for everyone; a name (``us-east-1a``) differs by account."""

import re

from constructs_lib.config.findings import Finding, error
from constructs_lib.config.tokens import is_unknown
from constructs_lib.config.wording import shown

# use1-az4, a Local Zone's usw2-lax1-az1, a Wavelength Zone's use1-wl1-bos-wlz1.
_ID = re.compile(r"[a-z]{3,}[0-9]+(-[a-z0-9]+)*-(az|wlz)[0-9]+")
# us-east-1a, us-gov-west-1b, us-west-2-lax-1a, us-east-1-wl1-bos-wlz-1.
_NAME = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+([a-z]|-[a-z]+-[0-9]+[a-z]|(-[a-z0-9]+)+-wlz-[0-9]+)")


def is_zone_id(zone: object) -> bool:
    """Whether this is a zone id. A token is not."""
    return isinstance(zone, str) and _ID.fullmatch(zone) is not None


def _is_zone_name(zone: object) -> bool:
    return isinstance(zone, str) and _NAME.fullmatch(zone) is not None


def zone_findings(zone: object) -> list[Finding]:
    """An error for what is neither a zone id nor a zone name. A token passes."""
    if is_unknown(zone) or is_zone_id(zone) or _is_zone_name(zone):
        return []
    message = f"{shown(zone)} is not an Availability Zone. Give an id such as use1-az4, or a name such as us-east-1a."
    return [error("zone", message)]


def zones_differ(a: object, b: object) -> bool:
    """Whether these are sure to be two zones. An id and a name may be the same one, and so may a token."""
    return a != b and ((is_zone_id(a) and is_zone_id(b)) or (_is_zone_name(a) and _is_zone_name(b)))
