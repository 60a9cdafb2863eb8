"""Enums for the arguments that also take a string."""

from enum import Enum
from typing import Any

from aws_cdk import aws_ec2 as ec2


class OperatingSystem(str, Enum):
    """An operating system that ParallelCluster supports."""

    ALINUX2023 = "alinux2023"
    RHEL8 = "rhel8"
    RHEL9 = "rhel9"
    ROCKY8 = "rocky8"
    ROCKY9 = "rocky9"
    UBUNTU2204 = "ubuntu2204"
    UBUNTU2404 = "ubuntu2404"


class PclusterVersion(str, Enum):
    """A ParallelCluster release. There is no "latest": only the version that made a cluster can update it."""

    V3_14_0 = "3.14.0"
    V3_14_1 = "3.14.1"
    V3_14_2 = "3.14.2"
    V3_15_0 = "3.15.0"
    V3_15_1 = "3.15.1"
    V3_16_0 = "3.16.0"
    V3_16_1 = "3.16.1"


def plain(value: Any) -> Any:
    """The string behind one of our enums or an ``ec2.InstanceType``; anything else as it is, for a rule to judge."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, ec2.InstanceType):
        return value.to_string()
    return value
