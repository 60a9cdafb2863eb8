"""Deletes clusters, and only those that carry our owner tag."""

from contextlib import suppress

from . import fleet
from .cluster_stack import ClusterStack, release
from .errors import Failure, Wait
from .layout import REPORT_LOG_PREFIX
from .operation import Operation, Outcome


def delete(op: Operation) -> Outcome:
    """Delete the cluster that the physical id stands for, if there is one."""
    request, name = op.request, op.request.current_name
    record = op.records.get(name)
    is_rollback = bool(op.progress.is_rollback)
    is_established = record is None or record.established
    if request.has_our_id:
        is_meant = record is None or record.physical_id == request.physical_id
    else:
        is_meant = is_rollback or not is_established
    if is_meant:
        is_farewell = is_established and not is_rollback
        stack = op.own_stack(name)
        if stack and is_farewell and request.template.deletion_protection:
            raise Failure(
                f"The cluster {name} has deletion protection, and was left alone.",
                "To delete it, deploy with deletion_protection=False first. If this stack can no longer be updated, "
                f"run `pcluster delete-cluster --cluster-name {name}` and delete the stack again.",
            )
        # The logs of a cluster that failed, or that a rollback takes away, are what tells why.
        if record and stack and is_farewell and request.template.delete_logs and not record.log_groups:
            groups = [*op.account.log_groups_of(stack), f"{REPORT_LOG_PREFIX}{name}"]
            op.records.change(name, log_groups=groups)
        if record and record.replaces and is_rollback:
            discard(op, name)
            fleet.restore(op, record.replaces)
        elif not is_rollback:
            # Only a replacement that CloudFormation never heard of: it holds the one that succeeded.
            for other, entry in op.records:
                if entry.replaces == name and not entry.established:
                    remove(op, other)
        remove(op, name)
    if not any(op.own_stack(other) for other, _ in op.records):
        op.account.empty_bucket()
    return Outcome(physical_id=str(request.physical_id))


def remove(op: Operation, name: str) -> None:
    """Return once our cluster of this name is gone, with the logs that its record lists."""
    if stack := op.own_stack(name):
        if stack.status != "DELETE_IN_PROGRESS":
            _begin_deletion(op, stack)
        raise Wait(f"the deletion of {name}")
    if record := op.records.get(name):
        op.account.delete_log_groups(record.log_groups)
    op.records.forget(name)


def discard(op: Operation, name: str) -> None:
    """Begin to remove a cluster, and do not wait for it or fail with it."""
    with suppress(Wait, Failure):
        remove(op, name)


def discard_replacements(op: Operation, name: str, keep: str | None = None) -> None:
    """Begin to remove what was made to replace a cluster that CloudFormation still holds. Default: all of it."""
    for other in op.records.replacements_of(name):
        if other != keep:
            discard(op, other)


def remove_replacements(op: Operation, name: str) -> None:
    """Return once all that was made to replace this cluster is gone."""
    for other in op.records.replacements_of(name):
        remove(op, other)


def _begin_deletion(op: Operation, stack: ClusterStack) -> None:
    if stack.is_busy and stack.status != "CREATE_IN_PROGRESS":
        raise Wait(f"the stack {stack.name}, which is {stack.status}")
    attempt = f"delete {stack.id}"
    if stack.status == "DELETE_FAILED" and not op.progress.first_try(attempt):
        advice = "Remove what is in the way, then try again."
        raise op.stack_failure(stack, f"The cluster {stack.name} could not be deleted", advice)
    if release(stack.version) > release(op.pcluster.version):
        # A rollback has brought the older layer back, which refuses a newer cluster. This is all that it would do.
        op.account.delete_stack(stack)
    else:
        op.pcluster.delete(stack.name)
    op.progress.tried.append(attempt)
