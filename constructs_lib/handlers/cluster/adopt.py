"""Takes over a cluster that the pcluster command made. It changes nothing, so there is nothing to roll back."""

from . import documents, fleet
from .errors import Failure
from .operation import Operation, Outcome
from .pcluster_api import Needs
from .records import Record


def adopt(op: Operation) -> Outcome:
    """Record the cluster as ours. Where it differs from the template, that is drift for a `revision` to reconcile."""
    template = op.request.template
    stack = op.account.stack(template.name)
    if stack is None or not stack.version:
        raise Failure(
            f"There is no ParallelCluster cluster named {template.name} in this account and region to adopt.",
            "Check the name, or leave adopt out to create it.",
        )
    if stack.owner and not op.is_ours(stack):
        raise Failure(f"The cluster {template.name} belongs to the stack that has the bucket {stack.owner}.")
    if stack.version != template.version:
        raise Failure(
            f'The cluster {template.name} was made by another version. Set pcluster_version="{stack.version}".'
        )
    if not stack.is_busy and not stack.is_usable:
        raise Failure(f"The cluster {template.name} is {stack.status}. Mend it with pcluster before adopting it.")
    fleet.await_usable(op, stack)

    deployed = op.pcluster.deployed_config(stack.name)
    changes = op.pcluster.changes(stack.name, deployed, documents.spelt_like(op.owned(template.config), deployed))
    if frozen := [f"- {change.label}" for change in changes if change.needs is Needs.NEW_CLUSTER]:
        raise Failure(
            f"The config differs from the cluster {template.name} in fields that can never change:",
            *frozen,
            "Give it the file that it was made from. `pcluster describe-cluster` has a link to that.",
        )
    physical_id = op.request.new_physical_id
    op.records.put(stack.name, Record(physical_id=physical_id, established=True, adopted_stack=stack.id))
    return Outcome(physical_id=physical_id, stack=stack, drift=tuple(change.label for change in changes))


def confirm_reach(op: Operation) -> None:
    """Refuse an update whose template no longer gives the provider's role its rights over an adopted cluster."""
    name, template = op.request.current_name, op.request.template
    record = op.records.get(name)
    was_adopted = record is not None and record.adopted_stack is not None and op.own_stack(name) is not None
    if was_adopted and template.adopt != name:
        raise Failure(f'The cluster {name} was adopted. Keep adopt="{name}" for as long as it exists.')
    if not was_adopted and template.adopt == template.name:
        raise Failure("Only a new SlurmCluster can adopt a cluster. Leave adopt out here.")
