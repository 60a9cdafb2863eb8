"""Adopts the cluster `legacy`, from the file in the context value `file`."""

from aws_cdk import App, Stack

from constructs_lib import ClusterConfig, SlurmCluster
from tests.e2e.apps.breaking import break_after

app = App()
context = app.node.try_get_context
stack = Stack(app, "Hpc")
config = ClusterConfig.from_file(context("file"), variables={"NODES": context("nodes")})
cluster = SlurmCluster(stack, "Cluster", cluster_name="legacy", config=config, pcluster_version="3.16.1", adopt=True)
if context("breaks_afterwards"):
    break_after(cluster)
app.synth()
