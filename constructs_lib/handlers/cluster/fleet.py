"""Stops a compute fleet when the template allows it, and starts again what a deploy has stopped."""

from .cluster_stack import ClusterStack
from .errors import Failure, Wait
from .operation import Operation

_STOPPING = ("STOP_REQUESTED", "STOPPING")
_JOBS_SHOWN = 10
# The head node looks for a request to stop once a minute. Nothing lifts the hold, so it should not outlast an update.
_HOLD_MINUTES = 10
OPT_IN = 'stop_fleet="when-idle" (only if no job is running) or stop_fleet="always" (which ends every running job)'


def status(op: Operation, name: str) -> str:
    """The fleet's state. pcluster says UNKNOWN for any passing fault."""
    state = op.pcluster.fleet_status(name)
    if state == "UNKNOWN":
        raise Wait(f"the state of {name}'s compute fleet")
    return state


def is_stopped_or_stopping(op: Operation, name: str) -> bool:
    """Whether the fleet has no jobs left to lose."""
    return status(op, name) in (*_STOPPING, "STOPPED")


def confirm_jobs_may_end(op: Operation, stack: ClusterStack, hold_minutes: int = 0) -> None:
    """Fail unless the template allows an end to whatever is running now, or may start in ``hold_minutes``."""
    policy = op.request.template.stop_fleet
    if op.progress.is_rollback or policy not in ("always", "when-idle"):
        raise Failure(f"This deploy may not stop the nodes of {stack.name}. Allow it with {OPT_IN}.")
    if policy == "when-idle" and (jobs := op.account.running_jobs(stack, hold_minutes)):
        raise Failure(
            f"Nodes of {stack.name} must be stopped, but {len(jobs)} job(s) are running: "
            f"{', '.join(jobs[:_JOBS_SHOWN])}. They were left alone.",
            'Deploy again when they have ended, or end them with stop_fleet="always".',
        )


def stop(op: Operation, stack: ClusterStack) -> None:
    """Return once the fleet is stopped. One that somebody else has stopped is not ours to start again."""
    state = status(op, stack.name)
    if state == "STOPPED":
        return
    if state not in _STOPPING:
        confirm_jobs_may_end(op, stack, _HOLD_MINUTES)
        op.records.change(stack.name, restart_fleet=True)
        op.pcluster.request_fleet(stack.name, "STOP_REQUESTED")
    raise Wait(f"the compute fleet of {stack.name} to stop")


def restore(op: Operation, name: str) -> None:
    """Start the fleet if a deploy has stopped it. The request is durable, so the head node need not be waited for."""
    record = op.records.get(name)
    if not record or not record.restart_fleet:
        return
    if stack := op.own_stack(name):
        await_usable(op, stack)
        state = status(op, name)
        if state == "STOPPING":
            raise Wait(f"the compute fleet of {name} to stop, so that it can be started")
        if state in ("STOP_REQUESTED", "STOPPED"):
            op.pcluster.request_fleet(name, "START_REQUESTED")
    op.records.change(name, restart_fleet=False)


def await_usable(op: Operation, stack: ClusterStack) -> None:
    """Return once pcluster can work on the stack."""
    if stack.is_busy:
        raise Wait(f"the stack {stack.name}, which is {stack.status}")
    # Its rollback may have wanted a permission which the role has got back since.
    if stack.status == "UPDATE_ROLLBACK_FAILED" and op.progress.first_try("resume rollback"):
        op.account.resume_rollback(stack)
        op.progress.tried.append("resume rollback")
        raise Wait(f"the stack {stack.name} to roll back")
    if not stack.is_usable:
        advice = "Mend that stack in CloudFormation, or replace the cluster."
        raise op.stack_failure(stack, f"The cluster {stack.name} is in a state that pcluster cannot work on", advice)
