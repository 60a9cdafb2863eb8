"""Sets a Lustre file system's root squash, for which CloudFormation has no property."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import boto3
from botocore.config import Config

from ..response import respond, shortened

logger = logging.getLogger(__name__)

_POLL_SECONDS = 10
_SECONDS_TO_ANSWER = 120
_OFF = "0:0"
_UNDER_WAY = ("PENDING", "IN_PROGRESS")


def handler(event: Mapping[str, Any], context: Any) -> None:
    """Lambda's entry point. A Delete changes nothing, so that no kept file system is opened to root unasked."""
    properties = event["ResourceProperties"]
    response = {"PhysicalResourceId": event.get("PhysicalResourceId", "root-squash"), "Status": "SUCCESS"}
    try:
        if event["RequestType"] != "Delete":
            wanted = {"RootSquash": properties["RootSquash"], "NoSquashNids": properties.get("NoSquashNids", [])}
            _apply(properties["FileSystemId"], wanted, lambda: context.get_remaining_time_in_millis() / 1000)
    except Exception as failure:
        logger.exception("%s of %s failed", event["RequestType"], event["LogicalResourceId"])
        response.update(Status="FAILED", Reason=shortened(str(failure) or type(failure).__name__))
    respond(event, response)


def _apply(file_system_id: str, wanted: dict[str, Any], seconds_left: Callable[[], float]) -> None:
    fsx = boto3.client("fsx", config=Config(connect_timeout=10, read_timeout=20, retries={"total_max_attempts": 3}))
    is_asked = False
    while seconds_left() > _SECONDS_TO_ANSWER:
        (file_system,) = fsx.describe_file_systems(FileSystemIds=[file_system_id])["FileSystems"]
        actual = file_system["LustreConfiguration"].get("RootSquashConfiguration", {})
        if _essence(actual) == _essence(wanted):
            return
        if not is_asked and _is_free(file_system):
            fsx.update_file_system(FileSystemId=file_system_id, LustreConfiguration={"RootSquashConfiguration": wanted})
            is_asked = True
        else:
            time.sleep(_POLL_SECONDS)
    raise TimeoutError(f"{file_system_id} has not taken its root squash in time. See its updates in FSx's console.")


def _is_free(file_system: Mapping[str, Any]) -> bool:
    """Whether no update is under way, such as the same one for another cluster that mounts it."""
    return file_system["Lifecycle"] == "AVAILABLE" and not any(
        action.get("AdministrativeActionType") == "FILE_SYSTEM_UPDATE" and action.get("Status") in _UNDER_WAY
        for action in file_system.get("AdministrativeActions", [])
    )


def _essence(squash: Mapping[str, Any]) -> tuple[str, list[str]]:
    return squash.get("RootSquash", _OFF), sorted(squash.get("NoSquashNids", []))
