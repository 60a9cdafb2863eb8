"""Makes a cluster: the first one, or one that replaces another."""

import json
import re
from typing import Any

from . import delete, fleet, submission
from .boot_files import boot_files
from .cluster_stack import ClusterStack, release
from .documents import EXTERNAL_STORAGE_IDS, Document, iam_path
from .errors import Failure, Wait
from .layout import STUB_KEY
from .operation import Operation, Outcome
from .records import Record
from .update import converge


def create(op: Operation, replaces: str | None = None) -> Outcome:
    """Return once the template's cluster is up."""
    name, physical_id = op.request.template.name, op.request.new_physical_id
    stack, record = op.own_or_free(name), op.records.get(name)
    if stack is None:
        config = op.owned(op.request.template.config)
        suppressed = submission.dry_run(op, config)
        submission.prepare_account(op, config)
        previous = op.request.previous
        lists = boot_files(previous.head_node_scripts, previous.login_node_scripts) if replaces else {}
        lists.pop(STUB_KEY, None)
        op.records.put(name, Record(physical_id=physical_id, replaces=replaces, replaced_lists=lists))
        submission.publish_scripts(op)
        op.pcluster.create(name, config, suppressed)
        raise Wait(f"the creation of {name}")
    if stack.is_busy:
        raise Wait(f"the stack {name}, which is {stack.status}")
    if not stack.is_usable and not (record and record.established):
        if record and record.physical_id == physical_id:
            raise op.stack_failure(stack, f"The cluster {name} could not be created")
        delete.remove(op, name)
        raise Wait(f"the failed cluster {name} to go")

    # It may be left from an attempt that CloudFormation gave up on, and have that attempt's config.
    if record is None:
        op.records.put(name, Record(physical_id=physical_id))
    op.records.unlink(name)
    op.records.change(name, physical_id=physical_id, replaces=replaces)
    drift = converge(op, stack, lambda _, wanted: wanted)
    op.records.change(name, established=True)
    return Outcome(physical_id=physical_id, stack=stack, drift=drift)


def replace(op: Operation) -> Outcome:
    """Make the new cluster with the old one's fleet stopped. CloudFormation deletes the old one afterwards."""
    template, old_name = op.request.template, op.request.current_name
    delete.discard_replacements(op, old_name, keep=template.name)
    new = op.own_or_free(template.name)
    record = op.records.get(template.name)
    if new and record and record.established and record.replaces != old_name:
        raise Failure(
            f"The name {template.name} is still held by a cluster that this stack once replaced, but did not delete.",
            "Nothing was changed. Delete that cluster with pcluster, or choose another cluster_name.",
        )
    # Once the new cluster is begun, the old one has been seen to.
    if (old := op.own_stack(old_name)) and not (record and record.physical_id == op.request.new_physical_id):
        if old.is_busy:
            raise Wait(f"the stack {old_name}, which is {old.status}")
        _refuse_unsafe_replacement(op, old)
        if new is None:
            submission.dry_run(op, op.owned(template.config))
        if op.records.get(old_name) is None:
            op.records.put(old_name, Record(physical_id=str(op.request.physical_id), established=True))
        _make_room(op, old)
    return create(op, replaces=old_name)


def _make_room(op: Operation, old: ClusterStack) -> None:
    """The old cluster's static nodes fill the reservation. A broken one cannot be stopped, but may be replaced."""
    try:
        fleet.await_usable(op, old)
    except Failure as broken:
        if _reservations(op.request.previous.config) & _reservations(op.request.template.config):
            advice = "Its fleet cannot be stopped and may fill the reservation, so mend or delete that cluster first."
            raise Failure(str(broken), advice) from None
        fleet.confirm_jobs_may_end(op, old)
    else:
        fleet.stop(op, old)


def _reservations(config: Document) -> set[str]:
    return set(re.findall(r'"CapacityReservation(?:Id|ResourceGroupArn)": "([^"]+)"', json.dumps(config)))


def _refuse_unsafe_replacement(op: Operation, old: ClusterStack) -> None:
    template, previous = op.request.template, op.request.previous
    # Not the template's: a change to it may never have been applied.
    storage = op.pcluster.deployed_config(old.name).get("SharedStorage", [])
    reasons = []
    if previous.deletion_protection:
        reasons.append("It has deletion protection. Turn deletion_protection off in a deploy of its own first.")
    if release(template.version) < release(old.version):
        reasons.append(
            f"It is on pcluster {old.version}, which the older {template.version} can neither stop nor delete. To "
            "downgrade, remove the cluster from the app and deploy, then add it with the older version."
        )
    if iam_path(previous.config) != iam_path(template.config):
        reasons.append(
            "The path of iam_resource_prefix changes, and the provider could then no longer delete the old roles. "
            "Remove the cluster from the app and deploy, then add it with the new prefix."
        )
    if template.stop_fleet == "never":
        reasons.append(f"That ends its jobs. Allow it with {fleet.OPT_IN}.")
    if not template.accept_home_loss and not any(item["MountDir"].strip("/") == "home" for item in storage):
        reasons.append(
            "Its /home is on its head node, and would be lost with it. Copy what you need to a shared file system, "
            "then set accept_home_loss=True."
        )
    reasons += [
        f"pcluster made its storage {item['Name']}, and would delete it too. Give that DeletionPolicy: Retain in a "
        "deploy of its own first, with a new `revision` if the template says so already."
        for item in storage
        if _is_deleted_with_cluster(item)
    ]
    if reasons:
        heading = f"The new name {template.name} would replace the cluster {old.name}. Nothing was changed, because:"
        raise Failure(heading, *(f"- {reason}" for reason in reasons))


def _is_deleted_with_cluster(storage: dict[str, Any]) -> bool:
    settings = storage.get(f"{storage['StorageType']}Settings", {})
    return not settings.keys() & EXTERNAL_STORAGE_IDS and settings.get("DeletionPolicy", "Delete") == "Delete"
