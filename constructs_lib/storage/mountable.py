"""What a cluster needs of anything that it mounts."""

from typing import Any, Protocol

from aws_cdk import RemovalPolicy
from constructs import Construct

from ..network.cluster_network import ClusterNetwork


class Mountable(Protocol):
    """A file system that ``SlurmCluster`` can mount on every node."""

    def shared_storage_settings(self) -> dict[str, Any]:
        """Its entry in pcluster's ``SharedStorage``, but for ``Name`` and ``MountDir``."""

    def prepare_mount(self, cluster: Construct, network: ClusterNetwork, removal_policy: RemovalPolicy) -> None:
        """Make it reachable from the network's nodes for as long as the cluster lasts, or report why it is not."""
