"""Answers CloudFormation for an image pipeline's custom resources, and runs its daily clean-up."""

import json
import logging
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import document, housekeeping, parent, store
from .store import Event, Outcome

logger = logging.getLogger(__name__)

# What each resource does on Create and Update, and on Delete.
_RESOURCES: dict[str, tuple[Callable[[Event], Outcome], Callable[[Event], None]]] = {
    "Custom::ParentImage": (parent.hold, store.discard),
    "Custom::ParallelClusterDocument": (document.publish, store.discard),
    "Custom::ImageHousekeeping": (housekeeping.set_up, housekeeping.tear_down),
}
_NEVER_CREATED = "never-created"
_SECONDS_TO_ANSWER = 60
_ATTEMPTS = 4
# A response may have 4096 bytes, of which the ids take up to about 600.
_LONGEST_REASON = 3000


def handler(event: Event, context: Any) -> None:
    """Lambda's entry point."""
    if "RequestType" not in event:
        housekeeping.sweep(event)
        return
    response = {
        **{key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")},
        "PhysicalResourceId": event.get("PhysicalResourceId", _NEVER_CREATED),
    }
    # In a thread, so that a call which hangs cannot keep CloudFormation waiting for an hour.
    worker = ThreadPoolExecutor(max_workers=1)
    try:
        seconds = context.get_remaining_time_in_millis() / 1000 - _SECONDS_TO_ANSWER
        response.update(worker.submit(_act, event).result(timeout=seconds), Status="SUCCESS")
    except Exception as failure:
        logger.exception("%s of %s failed", event["RequestType"], event["LogicalResourceId"])
        response.update(Status="FAILED", Reason=_reason(failure))
    worker.shutdown(wait=False)
    _send(event["ResponseURL"], response)


def _act(event: Event) -> dict[str, Any]:
    put, delete = _RESOURCES[event["ResourceType"]]
    if event["RequestType"] != "Delete":
        physical_id, data = put(event)
        return {"PhysicalResourceId": physical_id, "Data": data}
    if event["PhysicalResourceId"] != _NEVER_CREATED:
        delete(event)
    return {}


def _reason(failure: Exception) -> str:
    reason = (str(failure) or type(failure).__name__)[:_LONGEST_REASON]
    while len(json.dumps(reason)) > _LONGEST_REASON:
        reason = reason[:-100]
    return reason


def _send(url: str, response: dict[str, Any]) -> None:
    # The URL is signed for an empty content type. It is a credential, so no message may hold it.
    request = urllib.request.Request(url, json.dumps(response).encode(), {"Content-Type": ""}, method="PUT")
    for attempt in range(_ATTEMPTS):
        try:
            urllib.request.urlopen(request, timeout=10).close()
        except OSError as failure:
            logger.warning("Could not answer CloudFormation: %s", type(failure).__name__)
            time.sleep(attempt)
        else:
            return
    raise RuntimeError(f"CloudFormation did not take the answer in {_ATTEMPTS} attempts.")
