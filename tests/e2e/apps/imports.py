"""A cluster on a VPC, file systems and reservations that exist already. The context value `ids` names them."""

import json

from aws_cdk import App, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_efs as efs

from constructs_lib import (
    CapacityReservation,
    CapacityReservationGroup,
    ClusterNetwork,
    ComputeResource,
    HeadNode,
    LustreFileSystem,
    OpenZfsFileSystem,
    SlurmCluster,
    SlurmQueue,
)

app = App()
ids = json.loads(app.node.try_get_context("ids"))
stack = Stack(app, "Imports")
zones = ["us-east-1b", "us-east-1c"]
vpc = ec2.Vpc.from_vpc_attributes(
    stack, "Vpc", vpc_id=ids["Vpc"], availability_zones=zones, private_subnet_ids=[ids["First"], ids["Second"]]
)
public = ec2.Subnet.from_subnet_attributes(stack, "Public", subnet_id=ids["Public"], availability_zone=zones[0])
network = ClusterNetwork.from_vpc(stack, "Network", vpc=vpc, public_subnet=public)
group = ec2.SecurityGroup.from_security_group_id(stack, "Storage", ids["Group"])
mounts = {
    "/fsx": LustreFileSystem.from_file_system_id(stack, "Data", file_system_id=ids["Lustre"], security_group=group),
    "/home": OpenZfsFileSystem.from_volume_id(stack, "Home", volume_id=ids["Volume"], security_group=group),
    "/shared": efs.FileSystem(stack, "Shared", vpc=vpc),
}
bought = CapacityReservation.from_reservation_id(
    stack,
    "Bought",
    reservation_id=ids["Reservation"],
    instance_type="p4d.24xlarge",
    instance_count=3,
    availability_zone=zones[1],
)
members = [
    CapacityReservation(
        stack, f"Small{index}", network=network, instance_type="c6i.xlarge", instance_count=1, availability_zone=zone
    )
    for index, zone in enumerate(zones)
]
SlurmCluster(
    stack,
    "Cluster",
    cluster_name="imported",
    network=network,
    os="ubuntu2204",
    pcluster_version="3.16.1",
    head_node=HeadNode(public=True, ssh_from=["203.0.113.0/24"], key_pair="admin"),
    mounts=mounts,
    queues=[
        SlurmQueue(name="train", reservation=bought, max_count=2),
        SlurmQueue(name="debug", reservation=bought, max_count=1),
        SlurmQueue(name="pool", reservation=CapacityReservationGroup(stack, "Pool", reservations=members)),
        SlurmQueue(
            name="spot",
            spot=True,
            availability_zones=zones,
            compute_resources=[
                ComputeResource(name="small", instance_types=["c6i.xlarge", "c5.xlarge"], spot_price=0.1),
                ComputeResource(name="large", instance_types=["c6i.4xlarge", "c5.4xlarge"]),
            ],
        ),
    ],
)
app.synth()
