"""Mistakes that concern the construct and its handler, and that no config file can have."""

from collections.abc import Iterator

from aws_cdk import Stack
from constructs import Construct

from ..config.findings import Finding, error
from ..config.wording import listed, shown
from .choices import FleetStop
from .nodes import HeadNode
from .sections import values_at

# pcluster takes 40, and a rule reports any more than that.
_MOST_TAGS = 39


def top_stack(construct: Construct) -> Stack:
    """The stack that ``cdk deploy`` deploys, of which the construct's own may be a nested one."""
    stack = Stack.of(construct)
    return top_stack(stack.nested_stack_parent) if stack.nested_stack_parent else stack


def argument_findings(
    config: object, head_node: HeadNode | None, stop_fleet: object, *, adopt: bool | str, cluster_name: str | None
) -> Iterator[Finding]:
    """Arguments that are wrong, alone or together."""
    if config and head_node:
        message = "The config has the head node, so head_node cannot be given too. Change the file, or use overrides."
        yield error("cluster-config", message)
    if adopt and not (config and cluster_name):
        message = "adopt needs the running cluster's name as cluster_name, and the file that made it as config."
        yield error("cluster-adopt", message)
    if isinstance(adopt, str) and adopt.lower() in ("true", "false"):
        yield error(
            "cluster-adopt", f"adopt is the text {adopt!r}, which would be a cluster's name. Give True or False."
        )
    if stop_fleet not in list(FleetStop):
        choices = listed(repr(choice.value) for choice in FleetStop)
        yield error("stop-fleet", f"stop_fleet is {shown(stop_fleet)}. Use {choices}, or the FleetStop of that name.")


def ownership_findings(cluster: Construct, cluster_name: str, document: object) -> Iterator[Finding]:
    """What would keep the handler from making the cluster's stack, or from marking it as its own."""
    if cluster_name == top_stack(cluster).stack_name:
        yield error(
            "cluster-name",
            f"The cluster and its stack are both named {cluster_name}. pcluster makes a stack of the cluster's name, "
            "so give one of them another.",
        )
    if len(tags := list(values_at(document, "Tags"))) == _MOST_TAGS + 1:
        message = f"The cluster has {len(tags)} tags. Give at most {_MOST_TAGS}: one more marks it as this stack's."
        yield error("owner-tag", message, ("Tags",))
