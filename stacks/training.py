"""A cluster for distributed training on reserved p4de nodes, with g5 nodes for batch inference.

Its stacks are split by lifetime, so that a failed cluster neither rolls back an hour's image build nor releases
scarce GPUs. CDK context (``-c name=value``) sets:

- ``zone``: a zone id or name. Default: ``use1-az6``.
- ``training_nodes``: how many p4de nodes are reserved and always run. Default: 4.
- ``inference_nodes``: the most g5 nodes. Default: 10.
- ``reservation_id``: an existing reservation of that many nodes in that zone. Default: one is created.
- ``reservation_placement_group``: the name of that reservation's placement group. Default: it has none.
- ``destroy_data``: ``true`` to delete the file systems with their stack. Default: they are kept.
"""

from aws_cdk import Duration, Environment, Stack, Stage
from aws_cdk import aws_iam as iam
from constructs import Construct

from constructs_lib import (
    CapacityReservation,
    ClusterImage,
    ClusterNetwork,
    HeadNode,
    ImagePipeline,
    LustreFileSystem,
    OpenZfsFileSystem,
    ReservedCapacity,
    SlurmCluster,
    SlurmQueue,
)

from .context import data_removal_policy, setting, zone

_TRAINING_TYPE = "p4de.24xlarge"
_HEAD_NODE_POLICIES = ("AmazonSSMManagedInstanceCore", "AmazonS3ReadOnlyAccess", "AmazonEC2ContainerRegistryReadOnly")
_JOB_ACCOUNTING = {
    "JobCompType": "jobcomp/filetxt",
    "JobCompLoc": "/home/slurm/slurm-job-completions.txt",
    "JobAcctGatherType": "jobacct_gather/linux",
}


class Training(Stage):
    """The stacks ``Data``, ``Image``, ``Capacity`` (unless a reservation is imported) and ``Cluster``.

    Args:
        scope: The app.
        id: The stage's id, with which each stack's name begins.
        env: The account and region. Default: whichever it is deployed to.
    """

    def __init__(self, scope: Construct, id: str, *, env: Environment | None = None) -> None:
        super().__init__(scope, id, env=env)
        data = Stack(self, "Data")
        network = ClusterNetwork(data, "Network", availability_zone=zone(self))
        policy = data_removal_policy(self)
        lustre = LustreFileSystem(
            data,
            "Lustre",
            network=network,
            storage_capacity_gib=4800,
            per_unit_storage_throughput=250,
            removal_policy=policy,
        )
        home = OpenZfsFileSystem(data, "Home", network=network, removal_policy=policy)

        images = ImagePipeline(
            Stack(self, "Image"), "Images", network=network, os="ubuntu2204", pcluster_version="3.16.1"
        )

        stack = Stack(self, "Cluster")
        self.cluster = SlurmCluster(
            stack,
            "Cluster",
            cluster_name="training",
            network=network,
            image=images.image,
            mounts={"/fsx": lustre, "/home": home},
            head_node=HeadNode(
                instance_type="m5.8xlarge",
                root_volume_gib=500,
                managed_policies=[iam.ManagedPolicy.from_aws_managed_policy_name(name) for name in _HEAD_NODE_POLICIES],
            ),
            queues=[
                SlurmQueue(
                    name="compute-gpu",
                    compute_resource_name="distributed-ml",
                    reservation=self._reservation(stack, network),
                    exclusive=True,
                    root_volume_gib=_at_least(200, images.image),
                ),
                SlurmQueue(
                    name="inference-gpu",
                    compute_resource_name="inference-ml",
                    instance_types=["g5.12xlarge"],
                    max_count=setting(self, "inference_nodes", 10),
                    root_volume_gib=_at_least(100, images.image),
                ),
            ],
            scaledown_idle_time=Duration.minutes(60),
            custom_slurm_settings=_JOB_ACCOUNTING,
            detailed_monitoring=True,
        )

    def _reservation(self, cluster_stack: Stack, network: ClusterNetwork) -> ReservedCapacity:
        count = setting(self, "training_nodes", 4)
        if reservation_id := setting(self, "reservation_id"):
            return CapacityReservation.from_reservation_id(
                cluster_stack,
                "Gpus",
                reservation_id=reservation_id,
                instance_type=_TRAINING_TYPE,
                instance_count=count,
                availability_zone=network.availability_zone,
                placement_group_name=setting(self, "reservation_placement_group"),
            )
        return CapacityReservation(
            Stack(self, "Capacity"), "Gpus", network=network, instance_type=_TRAINING_TYPE, instance_count=count
        )


def _at_least(size_gib: int, image: ClusterImage) -> float:
    return max(size_gib, image.root_volume_gib or 0)
