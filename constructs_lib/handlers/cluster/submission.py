"""What comes before pcluster is given a config."""

from collections.abc import Sequence

from .boot_files import boot_files
from .documents import Document
from .errors import Failure, PclusterError
from .operation import Operation


def dry_run(op: Operation, config: Document, deployed: Document | None = None) -> Sequence[str]:
    """Fail if pcluster's validators refuse the config, and give those that the real run is to skip.

    Args:
        op: The operation.
        config: The config to try.
        deployed: For an update, what the cluster has now. Default: this is a create.
    """
    template = op.request.template
    if op.progress.suppressed is not None:
        return op.progress.suppressed
    if op.pcluster.version != template.version:
        raise Failure(
            f"The Lambda layer holds pcluster {op.pcluster.version}, but pcluster_version is {template.version}.",
            "Give pcluster_layer a layer of that version, or leave it out.",
        )
    # A validator looks for the stub.
    publish_scripts(op)
    suppressed = list(template.suppress_validators)
    objections = op.pcluster.check(template.name, config, suppressed, exists=deployed is not None)
    if objections and deployed is not None:
        # What is as true of the running cluster, such as a leftover or an expired reservation, must not block this.
        standing = op.pcluster.check(template.name, deployed, suppressed, exists=True)
        suppressed += dict.fromkeys(objection.validator for objection in objections if objection in standing)
        objections = [objection for objection in objections if objection not in standing]
    if objections:
        # Not a Failure: a validator reports a throttled call as an error in the config.
        raise PclusterError("\n".join(["pcluster refuses the config, so nothing was changed:", *map(str, objections)]))
    op.progress.suppressed = suppressed
    return suppressed


def publish_scripts(op: Operation) -> None:
    """Put the template's scripts where nodes look for them: first the scripts, then the lists that name them."""
    template = op.request.template
    if template.script_copies:
        op.account.copy_files(template.script_copies)
    op.account.write_files(boot_files(template.head_node_scripts, template.login_node_scripts))


def prepare_account(op: Operation, config: Document) -> None:
    """Do what the config needs and pcluster does not."""
    queues = config["Scheduling"].get("SlurmQueues", [])
    sections = [config, config["HeadNode"], *queues, *config.get("LoginNodes", {}).get("Pools", [])]
    ami_ids = {section.get("Image", {}).get("CustomAmi") for section in sections}
    op.account.mark_images_in_use(sorted(filter(None, ami_ids)))
    # Only if the template asks: a leftover Spot queue has had its role, and ours may no longer make one.
    asked = op.request.template.config["Scheduling"].get("SlurmQueues", [])
    if any(queue.get("CapacityType") == "SPOT" for queue in asked):
        op.account.ensure_spot_role()
