"""The cheap first cluster: a small head node, and CPU and GPU queues that scale from zero.

CDK context (``-c name=value``) sets:

- ``zone``: a zone id or name. Default: ``use1-az6``.
- ``script``: a local script that every node runs. Default: none.
- ``pytorch``: a conda environment file, from which the environment ``pytorch`` is made. Default: none.
- ``destroy_data``: ``true`` to delete ``/shared`` with its stack. Default: it is kept.
"""

from aws_cdk import Environment, Stack, Stage
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_efs as efs
from constructs import Construct

from constructs_lib import (
    AcceptanceTest,
    ClusterNetwork,
    ComputeResource,
    Containers,
    GpuHealthCheck,
    HeadNode,
    NodeScript,
    SharedConda,
    SlurmCluster,
    SlurmQueue,
)

from .context import data_removal_policy, setting, zone

_NODES_OF_A_SIZE = 4
# Each queue's sizes of node, with the types that EC2 may choose from. A t3.micro has too little memory for Ubuntu.
_SIZES = {
    "cpu": {"small": ["t3.small", "t3a.small"]},
    "gpu": {"one-gpu": ["g4dn.xlarge"], "four-gpus": ["g4dn.12xlarge"]},
}


class Playground(Stage):
    """The stacks ``Data``, with the network and ``/shared``, and ``Cluster``.

    Args:
        scope: The app.
        id: The stage's id, with which each stack's name begins.
        env: The account and region. Default: whichever it is deployed to.
    """

    def __init__(self, scope: Construct, id: str, *, env: Environment | None = None) -> None:
        super().__init__(scope, id, env=env)
        data = Stack(self, "Data")
        network = ClusterNetwork(data, "Network", availability_zone=zone(self))
        shared = efs.FileSystem(
            data,
            "Shared",
            vpc=network.vpc,
            vpc_subnets=ec2.SubnetSelection(subnets=network.subnets),
            throughput_mode=efs.ThroughputMode.ELASTIC,
            removal_policy=data_removal_policy(self),
        )

        stack = Stack(self, "Cluster")
        self.cluster = cluster = SlurmCluster(
            stack,
            "Cluster",
            cluster_name="playground",
            network=network,
            os="ubuntu2204",
            pcluster_version="3.16.1",
            head_node=HeadNode(instance_type="t3.large", root_volume_gib=60),
            queues=[_queue(kind, spot=spot) for kind in _SIZES for spot in (False, True)],
            mounts={"/shared": shared},
        )
        Containers(stack, "Containers", cluster=cluster)
        conda = SharedConda(stack, "Conda", cluster=cluster)
        GpuHealthCheck(stack, "Health", cluster=cluster)
        if pytorch := setting(self, "pytorch"):
            conda.add_environment("pytorch", pytorch)
        AcceptanceTest(stack, "Acceptance", cluster=cluster, python=conda.python_of("pytorch") if pytorch else None)
        if script := setting(self, "script"):
            cluster.add_script(NodeScript(script))


def _queue(kind: str, *, spot: bool) -> SlurmQueue:
    resources = [
        ComputeResource(name=name, instance_types=types, max_count=_NODES_OF_A_SIZE)
        for name, types in _SIZES[kind].items()
    ]
    return SlurmQueue(name=f"{kind}-spot" if spot else kind, spot=spot, compute_resources=resources, root_volume_gib=60)
