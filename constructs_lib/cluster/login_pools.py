"""Pools of login nodes, as values and as sections of the config."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aws_cdk import Duration
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam

from ..config.findings import Finding, error, warning
from ..image.cluster_image import ClusterImage
from ..network.node_network import NodeNetwork
from ..support.choices import plain
from ..support.numbers import as_number
from ..support.policies import aws_managed_policy_arn
from . import defaults, render
from .node_access import attach_policies
from .nodes import require_node_types
from .render import Section

SESSION_MANAGER_POLICY = "AmazonSSMManagedInstanceCore"
# pcluster's own group for a pool opens SSH to one block, by default the whole internet. No packet comes from this one.
_NOBODY = "127.0.0.1/32"


@dataclass(frozen=True, kw_only=True)
class LoginPool:
    """Private machines on which people edit code and submit jobs, so that they cannot overload the head node.

    pcluster gives each pool an Auto Scaling group and a Network Load Balancer. Only ``count`` and ``grace_period``
    can change while the pool runs.

    Attributes:
        name: Lower case letters, digits and hyphens, a letter first, at most 25. Default: ``login``.
        instance_type: Default: ``m6i.xlarge``, or ``m6g.xlarge`` in an arm64 cluster.
        count: How many nodes run. 0 stops the pool. Default: 1.
        grace_period: The notice that people get before their node goes, from 3 to 120 minutes. Default: 10 minutes.
        image: Default: AWS's own for the cluster's OS and version, or the one that its config file gives every node.
        availability_zone: One of the network's zones. Default: the first.
        managed_policies: IAM policies, or their ARNs, for these nodes alone. Default: only Session Manager's.
        role: Your own role in place of the one that pcluster makes. It needs pcluster's documented permissions.
            Default: pcluster's.
    """

    name: str = "login"
    instance_type: str | ec2.InstanceType | None = None
    count: float = 1
    grace_period: Duration | None = None
    image: ClusterImage | None = None
    availability_zone: str | None = None
    managed_policies: Sequence[iam.IManagedPolicy | str] = ()
    role: iam.IRole | None = None

    def __post_init__(self) -> None:
        require_node_types(f"LoginPool {self.name}", self)


def pool_section(pool: LoginPool, architecture: str, network: NodeNetwork | None) -> Section:
    """A pool, but for its boot stub and what the cluster grants it."""
    section: Section = render.pruned(
        {
            "Name": pool.name,
            "InstanceType": plain(pool.instance_type) or defaults.LOGIN_NODE_TYPES[architecture],
            "Count": as_number(pool.count),
            "GracetimePeriod": render.whole_units(pool.grace_period, "minutes"),
            "Image": {"CustomAmi": pool.image and pool.image.ami_id},
            "Iam": render.iam_section(pool),
        }
    )
    attach_policies(section, [aws_managed_policy_arn(SESSION_MANAGER_POLICY)])
    if network:
        subnet = network.subnet_in(pool.availability_zone or "") or network.subnet
        groups = [network.node_security_group.security_group_id]
        section["Networking"] = {"SubnetIds": [subnet.subnet_id], "SecurityGroups": groups}
    return section


def keep_private(section: Section) -> None:
    """Finish a pool that has been given the networking of a config file's queue."""
    networking = section["Networking"]
    if isinstance(networking.get("SubnetIds"), list):
        del networking["SubnetIds"][1:]
    if "SecurityGroups" not in networking:
        section["Ssh"] = {"AllowedIps": _NOBODY}


def pool_findings(pool: LoginPool, network: NodeNetwork | None) -> Iterator[Finding]:
    """What the config cannot show. The rules check the rest."""
    if pool.availability_zone is not None:
        no_network = "A zone needs the cluster's network. Give network=, or leave availability_zone out."
        if problem := network.zone_problem(pool.availability_zone) if network else no_network:
            yield error("network-zone", f"The login pool {pool.name} cannot be placed. {problem}")
    if pool.image and pool.image.ami_id and not pool.image.pinned:
        yield warning(
            "login-pool-image",
            f"The login pool {pool.name} must stop each time that {pool.image.label} is built again. "
            "Leave its image out, or pin one build with ClusterImage.from_ami().",
        )
