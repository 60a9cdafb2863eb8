"""Defaults that land on fields which pcluster never updates. Moving one would force every user into a new cluster."""

from aws_cdk import Names
from constructs import Construct

HEAD_NODE_TYPES = {"x86_64": "m6i.2xlarge", "arm64": "m6g.2xlarge"}
# A pool takes another type only while it is stopped.
LOGIN_NODE_TYPES = {"x86_64": "m6i.xlarge", "arm64": "m6g.xlarge"}
ROOT_VOLUME_GIB = 200
BOOT_TIMEOUT_SECONDS = 2100
LOG_RETENTION_DAYS = 180
# The longest name that Slurm accounting takes, so that it can be turned on later.
_NAME_LENGTH = 40


def generated_cluster_name(cluster: Construct) -> str:
    """A name made of the stack's name and the construct's path, and nothing else."""
    return Names.unique_resource_name(cluster, max_length=_NAME_LENGTH, separator="-", allowed_special_characters="-")
