"""The VPC of a cluster."""

import jsii
from aws_cdk import Aws, CfnResource, CfnTag, ReferenceStrength, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_logs as logs
from constructs import Construct, DependencyGroup, IDependable

from ..config.zones import is_zone_id, zone_findings
from ..support.removal import keep_with
from ..support.reporting import report
from .address_plan import DEFAULT_CIDR, cidr_findings, private_block, public_block
from .node_security_group import node_security_group

_ANYWHERE = "0.0.0.0/0"


@jsii.implements(ec2.IConnectable)
class ClusterNetwork(Construct):
    """A VPC with one large private subnet for every node and file system.

    It deploys one NAT gateway, which bills by the hour, gateways for S3 and DynamoDB, flow logs, and the security
    group that every node joins. Nothing can be reached from the internet.

    Args:
        scope: The parent construct.
        id: The construct's id.
        availability_zone: A zone id (``use1-az4``) or name (``us-east-1a``). A token is taken as a name. Changing
            it replaces the subnet, and with it every file system.
        cidr: The VPC's block, from /16 to /20. The private subnet takes half. Default: ``10.0.0.0/16``.
        flow_log_retention: How long flow logs are kept. Default: one month.

    Attributes:
        availability_zone: The zone, as it was given.
        vpc: The VPC, for CDK's own constructs.
        subnet: The private subnet.
        node_security_group: The group of every node of every cluster in this network.
        ready: What must exist before a machine can boot here: the routes out and the group's rules.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        availability_zone: str,
        cidr: str = DEFAULT_CIDR,
        flow_log_retention: logs.RetentionDays = logs.RetentionDays.ONE_MONTH,
    ) -> None:
        super().__init__(scope, id)
        bad_cidr = list(cidr_findings(cidr))
        report(self, [*zone_findings(availability_zone), *bad_cidr])
        cidr = DEFAULT_CIDR if bad_cidr else cidr
        self.availability_zone = str(availability_zone)

        self._vpc = ec2.CfnVPC(
            self, "Vpc", cidr_block=cidr, enable_dns_hostnames=True, enable_dns_support=True, tags=_name_tag(self)
        )
        private = self._subnet("PrivateSubnet0", private_block(cidr, 0))
        public = self._subnet("PublicSubnet0", public_block(cidr, 0))
        self._private_subnet = private.subnet
        way_out = self._route_out(private, public)
        gateways = [self._gateway_endpoint(service, private) for service in ("S3", "DynamoDB")]

        self.vpc: ec2.IVpc = ec2.Vpc.from_vpc_attributes(
            self,
            "VpcView",
            vpc_id=self._vpc.ref,
            vpc_cidr_block=cidr,
            availability_zones=[private.subnet.attr_availability_zone],
            private_subnet_ids=[private.subnet.ref],
            private_subnet_route_table_ids=[private.route_table.ref],
            private_subnet_ipv4_cidr_blocks=[private_block(cidr, 0)],
            public_subnet_ids=[public.subnet.ref],
            public_subnet_route_table_ids=[public.route_table.ref],
            public_subnet_ipv4_cidr_blocks=[public_block(cidr, 0)],
        )
        self.subnet: ec2.ISubnet = self.vpc.private_subnets[0]
        self.node_security_group, rules = node_security_group(self, self.vpc)
        self.ready: IDependable = DependencyGroup(way_out, private.association, *gateways, *rules)

        log_group = logs.LogGroup(self, "FlowLogs", retention=flow_log_retention, removal_policy=RemovalPolicy.DESTROY)
        ec2.FlowLog(
            self,
            "FlowLog",
            resource_type=ec2.FlowLogResourceType.from_vpc(self.vpc),
            destination=ec2.FlowLogDestination.to_cloud_watch_logs(log_group),
        )
        for resource in (self._vpc, private.subnet):
            resource.apply_cross_stack_reference_strength(ReferenceStrength.STRONG)

    @property
    def connections(self) -> ec2.Connections:
        """The network connections of every node."""
        return self.node_security_group.connections

    def keep_subnet(self, removal_policy: RemovalPolicy) -> None:
        """Keep the private subnet and the VPC whenever something with this policy, and interfaces there, is kept."""
        for resource in (self._vpc, self._private_subnet):
            keep_with(resource, removal_policy)

    def keep_all(self, removal_policy: RemovalPolicy) -> None:
        """Keep the whole network, NAT gateway and all, whenever a cluster with this policy is kept."""
        if removal_policy != RemovalPolicy.DESTROY:
            for resource in self.node.find_all():
                if isinstance(resource, CfnResource):
                    keep_with(resource, removal_policy)

    def _subnet(self, id: str, block: str) -> "_RoutedSubnet":
        return _RoutedSubnet(self, id, vpc_id=self._vpc.ref, zone=self.availability_zone, block=block)

    def _route_out(self, private: "_RoutedSubnet", public: "_RoutedSubnet") -> ec2.CfnRoute:
        gateway = ec2.CfnInternetGateway(self, "InternetGateway", tags=_name_tag(self))
        attachment = ec2.CfnVPCGatewayAttachment(
            self, "InternetGatewayAttachment", vpc_id=self._vpc.ref, internet_gateway_id=gateway.ref
        )
        public_route = ec2.CfnRoute(
            public,
            "DefaultRoute",
            route_table_id=public.route_table.ref,
            destination_cidr_block=_ANYWHERE,
            gateway_id=gateway.ref,
        )
        address = ec2.CfnEIP(self, "NatAddress", domain="vpc", tags=_name_tag(self))
        nat = ec2.CfnNatGateway(
            self,
            "NatGateway",
            subnet_id=public.subnet.ref,
            allocation_id=address.attr_allocation_id,
            tags=_name_tag(self),
        )
        public_route.node.add_dependency(attachment)
        address.node.add_dependency(attachment)
        nat.node.add_dependency(public_route, public.association)
        return ec2.CfnRoute(
            private,
            "DefaultRoute",
            route_table_id=private.route_table.ref,
            destination_cidr_block=_ANYWHERE,
            nat_gateway_id=nat.ref,
        )

    def _gateway_endpoint(self, service: str, private: "_RoutedSubnet") -> ec2.CfnVPCEndpoint:
        return ec2.CfnVPCEndpoint(
            self,
            f"{service}Gateway",
            vpc_id=self._vpc.ref,
            service_name=f"com.amazonaws.{Aws.REGION}.{service.lower()}",
            vpc_endpoint_type="Gateway",
            route_table_ids=[private.route_table.ref],
        )


class _RoutedSubnet(Construct):
    """A subnet with a route table of its own. ``ec2.Subnet`` takes no zone id."""

    def __init__(self, scope: Construct, id: str, *, vpc_id: str, zone: str, block: str) -> None:
        super().__init__(scope, id)
        self.subnet = ec2.CfnSubnet(
            self,
            "Subnet",
            vpc_id=vpc_id,
            cidr_block=block,
            availability_zone=None if is_zone_id(zone) else zone,
            availability_zone_id=zone if is_zone_id(zone) else None,
            map_public_ip_on_launch=False,
            tags=_name_tag(self),
        )
        self.route_table = ec2.CfnRouteTable(self, "RouteTable", vpc_id=vpc_id, tags=_name_tag(self))
        self.association = ec2.CfnSubnetRouteTableAssociation(
            self, "RouteTableAssociation", subnet_id=self.subnet.ref, route_table_id=self.route_table.ref
        )


def _name_tag(construct: Construct) -> list[CfnTag]:
    return [CfnTag(key="Name", value=construct.node.path)]
