"""Finds why pcluster's stack failed, where a person would otherwise have to dig."""

import logging
from collections.abc import Iterator

from .account import Account
from .cluster_stack import ClusterStack
from .errors import describe

logger = logging.getLogger(__name__)

_BEGINNINGS = ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "DELETE_IN_PROGRESS")
# What EC2 answers the head node when it cannot launch a compute node.
_LAUNCH_ERRORS = (
    "InsufficientInstanceCapacity",
    "ReservationCapacityExceeded",
    "InsufficientReservedInstanceCapacity",
    "VcpuLimitExceeded",
    "MaxSpotInstanceCountExceeded",
    "InsufficientFreeAddressesInSubnet",
)
# What pcluster's bootstrap and our own stub write when a node cannot boot.
_BOOT_ERRORS = ('"Failed to execute"', '"Failed to download"', '"Failed to mount"', '"The script"')
_LONGEST_LOG_LINE = 400


def explain(account: Account, stack: ClusterStack, since: float) -> list[str]:
    """The resources that failed in the stack's last operation, what its nodes logged, and where to read more."""
    lines: list[str] = []
    try:
        lines += _failed_resources(account, stack.id)
        if stack.log_group:
            pattern = " ".join(f"?{term}" for term in (*_LAUNCH_ERRORS, *_BOOT_ERRORS))
            logged = account.log_lines(stack.log_group, since=since, filterPattern=pattern)
            lines += [f"- A node logged: {line[:_LONGEST_LOG_LINE]}" for event in logged for line in _causes(event)]
    except Exception as error:  # The failure must be reported whether or not it can be explained.
        logger.warning("Could not find the cause: %s", describe(error))
    where = f"The nodes' logs are in the log group {stack.log_group}. " if stack.log_group else ""
    return [*dict.fromkeys(lines), f"{where}The events are those of the stack {stack.id}."]


def _causes(event: str) -> list[str]:
    """The lines that matched. One event of cfn-init's holds all that the boot scripts printed."""
    terms = [term.strip('"') for term in (*_LAUNCH_ERRORS, *_BOOT_ERRORS)]
    return [line.strip() for line in event.splitlines() if any(term in line for term in terms)][-2:] or [event.strip()]


def _failed_resources(account: Account, stack_id: str) -> Iterator[str]:
    failed = []
    for event in account.stack_events(stack_id):
        reason = event.get("ResourceStatusReason", "")
        if event.get("PhysicalResourceId") == stack_id:
            if event["ResourceStatus"] in _BEGINNINGS:
                break
        elif event["ResourceStatus"].endswith("_FAILED") and "cancelled" not in reason:
            failed.append(event)
    for event in reversed(failed):
        nested = event["ResourceType"] == "AWS::CloudFormation::Stack" and event.get("PhysicalResourceId")
        inner = list(_failed_resources(account, nested)) if nested else []
        yield from inner or [f"- {event['LogicalResourceId']}: {event.get('ResourceStatusReason', 'no reason given')}"]
