"""Answers CloudFormation for an image pipeline's custom resources, and runs its daily clean-up."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..response import respond, shortened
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


def handler(event: Event, context: Any) -> None:
    """Lambda's entry point."""
    if "RequestType" not in event:
        housekeeping.sweep(event)
        return
    response = {"PhysicalResourceId": event.get("PhysicalResourceId", _NEVER_CREATED)}
    # In a thread, so that a call which hangs cannot keep CloudFormation waiting for an hour.
    worker = ThreadPoolExecutor(max_workers=1)
    try:
        seconds = context.get_remaining_time_in_millis() / 1000 - _SECONDS_TO_ANSWER
        response.update(worker.submit(_act, event).result(timeout=seconds), Status="SUCCESS")
    except Exception as failure:
        logger.exception("%s of %s failed", event["RequestType"], event["LogicalResourceId"])
        response.update(Status="FAILED", Reason=shortened(str(failure) or type(failure).__name__))
    worker.shutdown(wait=False)
    respond(event, response)


def _act(event: Event) -> dict[str, Any]:
    put, delete = _RESOURCES[event["ResourceType"]]
    if event["RequestType"] != "Delete":
        physical_id, data = put(event)
        return {"PhysicalResourceId": physical_id, "Data": data}
    if event["PhysicalResourceId"] != _NEVER_CREATED:
        delete(event)
    return {}
