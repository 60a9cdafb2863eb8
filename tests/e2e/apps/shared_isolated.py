"""Two clusters, each in a stack of its own, on one isolated network and its file systems."""

import zipfile
from pathlib import Path

from aws_cdk import App, Stack
from aws_cdk import aws_efs as efs
from aws_cdk import aws_s3 as s3

from constructs_lib import ClusterNetwork, LustreFileSystem, RootSquash, SlurmCluster, SlurmQueue

app = App()
is_grown = app.node.try_get_context("grown") == "true"
package = Path(app.outdir, "efa-client.zip")
with zipfile.ZipFile(package, "w") as archive:
    archive.writestr(zipfile.ZipInfo("configure-efa-fsx-lustre-client/setup.sh"), "true\n")
base = Stack(app, "Shared")
network = ClusterNetwork(
    base, "Network", availability_zone="use1-az4", additional_zones=["use1-az6"] * is_grown, isolated=True
)
lustre = LustreFileSystem(
    base,
    "Data",
    network=network,
    storage_capacity_gib=9600 if is_grown else 4800,
    per_unit_storage_throughput=1000,
    efa=True,
    efa_client_package=package,
    root_squash=RootSquash(trusted_nids=["10.0.0.9@tcp"] * is_grown),
)
lustre.link_bucket(s3.Bucket.from_bucket_name(base, "Datasets", "datasets"), path="/datasets")
files = efs.FileSystem(Stack(app, "Files"), "Files", vpc=network.vpc)

for name in ("red", "blue"):
    SlurmCluster(
        Stack(app, f"Team-{name}"),
        "Cluster",
        cluster_name=name,
        network=network,
        os="ubuntu2204",
        pcluster_version="3.16.1",
        mounts={"/fsx": lustre, "/shared": files},
        queues=[SlurmQueue(name="cpu", instance_types=["c6i.32xlarge"], efa=name == "red")],
    )
app.synth()
