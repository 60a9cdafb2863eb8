"""On-Demand Capacity Reservations."""

import re
from collections.abc import Iterator

from aws_cdk import CfnResource, ReferenceStrength, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from ..config import instances
from ..config.facts import ReservationFacts
from ..config.findings import Finding, error, warning
from ..config.tokens import is_unknown
from ..config.wording import shown
from ..config.zones import is_zone_id, zone_findings
from ..network.cluster_network import ClusterNetwork
from ..support.choices import plain
from ..support.fingerprint import fingerprint
from ..support.numbers import number_or, range_findings
from ..support.policies import arn
from ..support.removal import checked_removal_policy, keep_with
from ..support.reporting import report


class ReservedCapacity(Construct):
    """Reserved instances, ours or imported, as a queue sees them.

    Attributes:
        reservation_id: The reservation's id.
        instance_type: The type that is reserved.
        instance_count: How many are reserved.
        availability_zone: Their zone, as an id or a name.
        placement_group_name: The placement group that they are in, if any.
        fingerprint: A hash of all that replaces the reservation. Empty for an imported one.
    """

    reservation_id: str
    placement_group_name: str | None = None
    fingerprint: str = ""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        instance_type: str | ec2.InstanceType,
        instance_count: float,
        availability_zone: str,
    ) -> None:
        super().__init__(scope, id)
        self.instance_type = str(plain(instance_type))
        self.instance_count = number_or(instance_count, 1)
        self.availability_zone = availability_zone
        findings = [
            *instances.instance_type_findings(plain(instance_type)),
            *range_findings("reservation-count", "instance_count", instance_count, 1),
        ]
        report(self, findings)

    @property
    def facts(self) -> ReservationFacts:
        """What the rules may rely on."""
        return ReservationFacts(
            label=self.node.path,
            instance_type=self.instance_type,
            instance_count=self.instance_count,
            zone=self.availability_zone,
            placement_group_name=self.placement_group_name,
        )


class CapacityReservation(ReservedCapacity):
    """A targeted reservation: only a queue that is given it can use it. It bills from creation, used or not.

    Args:
        scope: The parent construct.
        id: The construct's id. Changing it releases the instances and asks for new ones.
        network: The network in whose zone to reserve.
        instance_type: The type to reserve. Changing it replaces the reservation.
        instance_count: How many. It changes in place; to shrink it, shrink its queue in an earlier deploy.
        placement_group: Whether to reserve inside a new cluster placement group. Changing it replaces the
            reservation. Default: yes for a type with EFA.
        instance_platform: EC2's name for the nodes' platform; RHEL needs ``Red Hat Enterprise Linux``.
            Default: ``Linux/UNIX``.
        removal_policy: Default: released when the stack goes, since an orphaned one bills unseen.

    Attributes:
        resource: The underlying CloudFormation resource.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        network: ClusterNetwork,
        instance_type: str | ec2.InstanceType,
        instance_count: float,
        placement_group: bool | None = None,
        instance_platform: str = "Linux/UNIX",
        removal_policy: RemovalPolicy = RemovalPolicy.DESTROY,
    ) -> None:
        zone = network.availability_zone
        super().__init__(scope, id, instance_type=instance_type, instance_count=instance_count, availability_zone=zone)
        removal_policy = checked_removal_policy(self, removal_policy)
        if self._wants_placement_group() if placement_group is None else placement_group:
            self.placement_group_name = self._new_placement_group(removal_policy)

        self.resource = ec2.CfnCapacityReservation(
            self,
            "Resource",
            instance_type=self.instance_type,
            instance_count=self.instance_count,
            instance_platform=instance_platform,
            instance_match_criteria="targeted",
            availability_zone=None if is_zone_id(zone) else zone,
            availability_zone_id=zone if is_zone_id(zone) else None,
            placement_group_arn=self.placement_group_name
            and arn("ec2", f"placement-group/{self.placement_group_name}"),
        )
        self.resource.apply_removal_policy(removal_policy)
        self.resource.apply_cross_stack_reference_strength(ReferenceStrength.WEAK)
        self.reservation_id = self.resource.ref
        self.fingerprint = fingerprint(
            self, [self.reservation_id, self.instance_type, instance_platform, zone, self.placement_group_name or ""]
        )

    @staticmethod
    def from_reservation_id(
        scope: Construct,
        id: str,
        *,
        reservation_id: str,
        instance_type: str | ec2.InstanceType,
        instance_count: float,
        availability_zone: str,
        placement_group_name: str | None = None,
    ) -> ReservedCapacity:
        """A reservation that exists already. Nothing is looked up, and nothing is ever done to it.

        Args:
            scope: The parent construct.
            id: The construct's id.
            reservation_id: Its id, ``cr-...``.
            instance_type: Its type.
            instance_count: How many instances it holds.
            availability_zone: Its zone. Synth can compare an id only with an id, and a name with a name.
            placement_group_name: The placement group that it is in. Default: none.
        """
        imported = ReservedCapacity(
            scope, id, instance_type=instance_type, instance_count=instance_count, availability_zone=availability_zone
        )
        imported.reservation_id = str(reservation_id)
        imported.placement_group_name = placement_group_name
        report(imported, [*_id_findings(reservation_id), *zone_findings(availability_zone)])
        return imported

    def _wants_placement_group(self) -> bool:
        known = instances.lookup(self.instance_type)
        if known is None and not is_unknown(self.instance_type):
            message = (
                f"Whether {self.instance_type} has EFA is not known, so it gets no placement group. Say "
                "placement_group=True or False: a later release that knows the type could replace the reservation."
            )
            report(self, [warning("reservation-placement-default", message)])
        return known is not None and known.efa

    def _new_placement_group(self, removal_policy: RemovalPolicy) -> str:
        # A bare resource takes no tags. A changed tag would replace the group, and with it the reservation.
        group = CfnResource(self, "PlacementGroup", type="AWS::EC2::PlacementGroup", properties={"Strategy": "cluster"})
        keep_with(group, removal_policy)
        group.apply_cross_stack_reference_strength(ReferenceStrength.WEAK)
        return group.ref


def _id_findings(reservation_id: object) -> Iterator[Finding]:
    if not is_unknown(reservation_id) and not re.fullmatch(r"cr-[0-9a-f]{8,17}", str(reservation_id)):
        message = f"{shown(reservation_id)} is not a reservation's id. Give one such as cr-0123456789abcdef0."
        yield error("reservation-id", message)
