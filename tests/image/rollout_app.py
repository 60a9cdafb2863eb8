"""The app of tests/e2e/test_image_rollout.py: a network, images and a cluster, each in a stack of its own."""

from aws_cdk import App, Stack, Tags

from constructs_lib import ClusterNetwork, ImageComponent, ImagePipeline, ParentImage, SlurmCluster, SlurmQueue

app = App()
context = app.node.try_get_context
network = ClusterNetwork(Stack(app, "Network"), "Network", availability_zone="use1-az4")

stack = Stack(app, "Images")
common = {"network": network, "os": "ubuntu2204", "pcluster_version": "3.16.1"}
images = ImagePipeline(
    stack,
    "Open",
    parent=ParentImage.dlami(release=context("release")),
    components=[ImageComponent.packages(context("package") or "htop")],
    keep_candidates=1,
    **common,
)
Tags.of(stack).add("Team", "ml")

if not context("images_only"):
    old_gpus = ImagePipeline(stack, "Proprietary", driver="proprietary", **common)
    SlurmCluster(
        Stack(app, "Cluster"),
        "Cluster",
        cluster_name="rollout",
        network=network,
        image=images.pinned(context("pin")) if context("pin") else images.image,
        queues=[
            SlurmQueue(name="a10", instance_types=["g5.xlarge"], max_count=2),
            SlurmQueue(name="t4", instance_types=["g4dn.xlarge"], max_count=2),
            SlurmQueue(name="v100", instance_types=["p3dn.24xlarge"], max_count=2, image=old_gpus.image),
        ],
    )
app.synth()
