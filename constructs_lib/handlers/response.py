"""Answers CloudFormation. The response URL is a credential, so no log or message here may hold it."""

import json
import logging
import time
import urllib.request
from collections.abc import Mapping
from typing import Any

logger = logging.getLogger(__name__)

_ATTEMPTS = 4
# A response may have 4096 bytes, of which the ids take up to about 700.
LONGEST_REASON = 3000


def shortened(text: str, limit: int = LONGEST_REASON, ending: str = "...") -> str:
    """The text, or as much of its start as fits in ``limit`` bytes of JSON together with ``ending``."""
    if len(json.dumps(text)) <= limit:
        return text
    start = text[:limit]
    while start and len(json.dumps(start + ending)) > limit:
        start = start[:-20]
    return start + ending


def respond(event: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
    """Send the answer to an event. ``fields`` has its ``Status``, its ``PhysicalResourceId`` and the rest."""
    body = {**{key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}, **fields}
    # The URL is signed for an empty content type.
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(body).encode(), {"Content-Type": ""}, method="PUT"
    )
    for attempt in range(_ATTEMPTS):
        try:
            urllib.request.urlopen(request, timeout=10).close()
        except OSError as failure:
            logger.warning("Could not answer CloudFormation: %s", type(failure).__name__)
            time.sleep(attempt)
        else:
            return
    raise RuntimeError(f"CloudFormation did not take the answer in {_ATTEMPTS} attempts.")
