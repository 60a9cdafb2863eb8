"""Add-ons of which a cluster can have only one, since they own fixed files on its nodes."""

from constructs import Construct

from ..config.findings import error
from ..support.reporting import report

_ADDED = "pcluster-cdk:add-on"


def claim(cluster: Construct, name: str) -> bool:
    """Mark the cluster as having this add-on, and say whether it had not before."""
    if any(entry.type == _ADDED and entry.data == name for entry in cluster.node.metadata):
        return False
    cluster.node.add_metadata(_ADDED, name)
    return True


def only_one(cluster: Construct, add_on: Construct, name: str) -> None:
    """Report an add-on that the cluster has already."""
    if not claim(cluster, name):
        message = f"{cluster.node.path} has {name} already, and a second would overwrite it. Remove one."
        report(add_on, [error("add-on-twice", message)])
