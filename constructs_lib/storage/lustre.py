"""FSx for Lustre."""

from typing import Any

from aws_cdk import RemovalPolicy
from aws_cdk import aws_fsx as fsx
from constructs import Construct

from ..config.rules.lustre import lustre_findings
from ..network.cluster_network import ClusterNetwork
from ..support.numbers import number_or
from ..support.removal import KEEP
from ..support.reporting import report
from .fsx import FsxFileSystem, PortRange

_DEPLOYMENT_TYPE = "PERSISTENT_2"
# pcluster checks only the first. FSx needs both.
_PORTS = (PortRange("tcp", 988, 988), PortRange("tcp", 1018, 1023))


class LustreFileSystem(FsxFileSystem):
    """A PERSISTENT_2 file system on Lustre 2.15, compressed with LZ4 and encrypted at rest.

    Args:
        scope: The parent construct.
        id: The construct's id. Changing it makes a new, empty file system.
        network: Where it is, and whose nodes may reach it.
        storage_capacity_gib: 1200, or a multiple of 2400. It can grow in place, and never shrink.
        per_unit_storage_throughput: MB/s for each TiB: 125, 250, 500 or 1000. Default: 125.
        removal_policy: Default: kept on delete and on replacement, with its group, subnet and VPC, but not when
            its own creation is rolled back.

    Attributes:
        mount_name: The name that follows the DNS name in a ``mount`` command.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        network: ClusterNetwork,
        storage_capacity_gib: float,
        per_unit_storage_throughput: float = 125,
        removal_policy: RemovalPolicy = KEEP,
    ) -> None:
        super().__init__(
            scope,
            id,
            network=network,
            ports=_PORTS,
            servers_call_back=True,
            removal_policy=removal_policy,
            file_system_type="LUSTRE",
            file_system_type_version="2.15",
            storage_capacity=number_or(storage_capacity_gib),
            lustre_configuration=fsx.CfnFileSystem.LustreConfigurationProperty(
                deployment_type=_DEPLOYMENT_TYPE,
                per_unit_storage_throughput=number_or(per_unit_storage_throughput),
                data_compression_type="LZ4",
            ),
        )
        self.mount_name: str = self.resource.attr_lustre_mount_name
        findings = lustre_findings(
            deployment_type=_DEPLOYMENT_TYPE,
            storage_capacity_gib=storage_capacity_gib,
            per_unit_storage_throughput=per_unit_storage_throughput,
        )
        report(self, findings)

    def shared_storage_settings(self) -> dict[str, Any]:
        """Its entry in pcluster's ``SharedStorage``, but for ``Name`` and ``MountDir``."""
        return {"StorageType": "FsxLustre", "FsxLustreSettings": {"FileSystemId": self.file_system_id}}
