"""What every FSx file system has: a group with its ports, and a life longer than any cluster's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import jsii
from aws_cdk import CfnResource, ReferenceStrength, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_fsx as fsx
from constructs import Construct

from ..config.findings import error
from ..network.cluster_network import ClusterNetwork
from ..support.removal import checked_removal_policy, keep_with
from ..support.reporting import report


@dataclass(frozen=True)
class PortRange:
    """Ports that a file system listens on."""

    protocol: str
    first: int
    last: int


@jsii.implements(ec2.IConnectable)
class FsxFileSystem(Construct):
    """An FSx file system in a network's private subnet, open to that network's nodes.

    Attributes:
        file_system_id: Its id.
        dns_name: The name by which it is mounted.
        security_group: Its own group.
        resource: The underlying CloudFormation resource.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        network: ClusterNetwork,
        ports: Sequence[PortRange],
        servers_call_back: bool,
        removal_policy: RemovalPolicy,
        **properties: Any,
    ) -> None:
        super().__init__(scope, id)
        removal_policy = checked_removal_policy(self, removal_policy)
        self._network = network
        self.security_group = ec2.SecurityGroup(self, "SecurityGroup", vpc=network.vpc, description="FSx file system")
        self._connections = ec2.Connections(
            security_groups=[self.security_group], default_port=ec2.Port.tcp(ports[0].first)
        )
        self.resource = fsx.CfnFileSystem(
            self,
            "Resource",
            subnet_ids=[network.subnet.subnet_id],
            security_group_ids=[self.security_group.security_group_id],
            storage_type="SSD",
            **properties,
        )
        self.file_system_id: str = self.resource.ref
        self.dns_name: str = self.resource.attr_dns_name

        servers, nodes = self.security_group.security_group_id, network.node_security_group.security_group_id
        self._node_rules = self._open(ports, "ServersFromNodes", group=servers, source=nodes)
        own_rules = []
        if servers_call_back:
            self._node_rules += self._open(ports, "NodesFromServers", group=nodes, source=servers)
            own_rules = self._open(ports, "ServersFromServers", group=servers, source=servers)
        # FSx checks its ports when it is created.
        self.resource.node.add_dependency(*self._node_rules, *own_rules)

        self.resource.apply_removal_policy(removal_policy)
        group = cast(CfnResource, self.security_group.node.default_child)
        # The rules that name the nodes' group are not kept, or that group could not be deleted.
        for resource in (group, *own_rules):
            keep_with(resource, removal_policy)
        network.keep_subnet(removal_policy)
        for resource in (group, self.resource):
            resource.apply_cross_stack_reference_strength(ReferenceStrength.STRONG)

    @property
    def connections(self) -> ec2.Connections:
        """Its network connections, for clients other than the network's nodes."""
        return self._connections

    def prepare_mount(self, cluster: Construct, network: ClusterNetwork, removal_policy: RemovalPolicy) -> None:
        """Its ports are open to its own network from the start, so only that network's clusters can mount it."""
        if network is not self._network:
            message = (
                f"{self.node.path} is in the network {self._network.node.path}, which the nodes in "
                f"{network.node.path} cannot reach. Give the cluster and the file system the same network."
            )
            report(cluster, [error("mount-network", message)])
        for rule in self._node_rules:
            keep_with(rule, removal_policy)

    def _open(self, ports: Sequence[PortRange], name: str, *, group: str, source: str) -> list[CfnResource]:
        return [
            ec2.CfnSecurityGroupIngress(
                self,
                f"{name}{port.protocol.title()}{port.first}",
                group_id=group,
                source_security_group_id=source,
                ip_protocol=port.protocol,
                from_port=port.first,
                to_port=port.last,
                description="FSx",
            )
            for port in ports
        ]
