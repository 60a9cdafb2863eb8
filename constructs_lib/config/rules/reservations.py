"""Capacity reservations, and the queues that launch into them."""

from collections import defaultdict
from collections.abc import Iterator

from constructs_lib.config.facts import ReservationFacts
from constructs_lib.config.rules.cluster import Cluster, ComputeResource, known
from constructs_lib.config.rules.registry import Problems, rule
from constructs_lib.config.tokens import is_unknown
from constructs_lib.config.versions import is_at_least
from constructs_lib.config.wording import listed, shown
from constructs_lib.config.zones import zones_differ


def _reserved(cluster: Cluster) -> Iterator[tuple[ComputeResource, ReservationFacts]]:
    return ((resource, resource.reservation) for resource in cluster.resources if resource.reservation)


def _usage(cluster: Cluster) -> Iterator[tuple[ReservationFacts, float, list[ComputeResource]]]:
    """Each reservation of known size, with that size and the compute resources that use it."""
    users = defaultdict(list)
    for resource, _ in _reserved(cluster):
        users[resource.reservation_id.reference].append(resource)
    for reference, reservation in cluster.facts.reservations.items():
        if reservation.instance_count is not None and not is_unknown(reservation.instance_count):
            yield reservation, reservation.instance_count, users[reference]


@rule(
    "reservation-target",
    "error",
    "A `CapacityReservationTarget` without exactly one key, or a reservation id beside `Instances`.",
    "no_coexist_id_and_group_arn",
    "CapacityReservationValidator",
)
def _target(cluster: Cluster) -> Problems:
    for queue in cluster.queues:
        for owner in (queue.setting, *(resource.setting for resource in queue.resources)):
            target = owner["CapacityReservationTarget"]
            one, group = target["CapacityReservationId"], target["CapacityReservationResourceGroupArn"]
            if target.present and ((one.filled and group.filled) or (one.empty and group.empty)):
                message = f"CapacityReservationTarget in {queue.label} needs exactly one of {one.key} and {group.key}."
                yield target, f"{message} Give one, or remove the section."
    for resource in cluster.resources:
        if resource.is_flexible and resource.reservation_id.filled:
            message = f"A CapacityReservationId cannot be used with Instances, in {resource.label}."
            yield resource.setting["Instances"], f"{message} Use InstanceType, or a resource group of reservations."


@rule("reservation-size", "error", "More nodes than are reserved, over all queues.", "CapacityReservationSizeValidator")
def _size(cluster: Cluster) -> Problems:
    for reservation, reserved, users in _usage(cluster):
        wanted = sum(user.max_count or 0 for user in users)
        if users and wanted > reserved:
            shares = listed((f"{user.max_count} in {user.label}" for user in users if user.max_count), "and")
            message = f"The reservation {reservation.label} holds {reserved:g}, but MaxCount asks for {wanted} nodes"
            yield users[-1].setting["MaxCount"], f"{message}: {shares}. Lower MaxCount, or reserve more."


@rule("reservation-unused", "warning", "Reserved nodes that no queue can use.")
def _unused(cluster: Cluster) -> Problems:
    groups = (resource.target["CapacityReservationResourceGroupArn"] for resource in cluster.resources)
    if any(not group.absent and group.reference not in cluster.facts.reservation_groups for group in groups):
        return  # The group may hold any of them.
    for reservation, reserved, users in _usage(cluster):
        wanted = sum(user.max_count or 0 for user in users) + reservation.used_elsewhere
        if wanted < reserved and all(user.max_count for user in users):
            message = f"The reservation {reservation.label} bills for {reserved:g} nodes, and queues can use {wanted}."
            if users:
                yield users[-1].setting["MaxCount"], f"{message} Raise MaxCount of {users[-1].label}, or reserve fewer."
            else:
                yield cluster.root["Scheduling.SlurmQueues"], f"{message} Give it to a queue, or release it."


@rule("reservation-type", "error", "A reservation for another instance type.", "CapacityReservationValidator")
def _type(cluster: Cluster) -> Problems:
    for resource, reservation in _reserved(cluster):
        reserved = known(reservation.instance_type)
        for machine in resource.machines:
            if reserved and machine.name != reserved:
                message = f"The reservation {reservation.label} is for {reserved}, but {resource.label} asks for"
                yield machine.setting, f"{message} {shown(machine.name)}. Use {reserved}, or another reservation."


@rule("reservation-zone", "error", "A reservation in another zone than its queue.", "CapacityReservationValidator")
def _zone(cluster: Cluster) -> Problems:
    for resource, reservation in _reserved(cluster):
        for subnet in resource.queue.subnets[:1]:
            zone = cluster.subnet(subnet).zone
            if zones_differ(reservation.zone, zone):
                message = f"The reservation {reservation.label} is in {reservation.zone}, but the subnet of"
                fix = f"Give the queue a subnet in {reservation.zone}, or reserve in {zone}."
                yield subnet, f"{message} {resource.queue.label} is in {zone}. {fix}"


@rule("reservation-platform", "error", "A reservation for another OS's platform.", "CapacityReservationValidator")
def _platform(cluster: Cluster) -> Problems:
    if cluster.os is None:
        return
    needed = "Red Hat Enterprise Linux" if cluster.os.startswith("rhel") else "Linux/UNIX"
    for resource, reservation in _reserved(cluster):
        if known(reservation.platform) not in (None, needed):
            message = f"The reservation {reservation.label} of {resource.label} is for {reservation.platform}"
            yield resource.reservation_id, f"{message}, and {cluster.os} needs {needed}. Reserve that platform."


@rule(
    "reservation-capacity-type",
    "error",
    "A Capacity Block in an on-demand queue, or the reverse.",
    "CapacityReservationValidator",
    stricter="pcluster does not check the first, and EC2 then refuses each launch.",
)
def _capacity_type(cluster: Cluster) -> Problems:
    for resource, reservation in _reserved(cluster):
        actual, is_block = resource.queue.capacity_type, reservation.capacity_block
        if actual and is_block is not None and is_block != (actual == "CAPACITY_BLOCK"):
            kind, needed = ("a", "CAPACITY_BLOCK") if is_block else ("not a", "ONDEMAND")
            message = f"{reservation.label} is {kind} Capacity Block, but {resource.queue.label} is {actual}."
            yield resource.queue.setting["CapacityType"], f"{message} Set CapacityType to {needed}."


@rule("reservation-on-spot", "warning", "A reservation on a Spot queue, whose nodes launch outside it.")
def _on_spot(cluster: Cluster) -> Problems:
    for resource in cluster.resources:
        if resource.queue.capacity_type == "SPOT" and resource.target.filled:
            message = f"The Spot nodes of {resource.label} cannot use a reservation, which bills all the same."
            yield resource.target, f"{message} Use ONDEMAND, or remove the reservation."


@rule(
    "reservation-placement",
    "error",
    "A queue that is not in its reservation's placement group.",
    "PlacementGroupCapacityReservationValidator",
)
def _placement(cluster: Cluster) -> Problems:
    for resource, reservation in _reserved(cluster):
        group, chosen = reservation.placement_group_name, resource.placement_group_name
        if group is None or resource.has_placement_group is None:
            continue
        if not resource.has_placement_group:
            is_wrong = not is_at_least(cluster.version, "3.15")
        else:
            is_wrong = chosen.empty or bool(known(group) and chosen.text() not in (None, group))
        if is_wrong:
            message = f"The reservation {reservation.label} has a placement group, and {resource.label} is not in it."
            yield resource.placement_group, f"{message} Set PlacementGroup.Name to {known(group) or 'that group'}."


@rule(
    "reservation-other-placement",
    "warning",
    "A placement group on a Capacity Block, or a new one beside a reservation.",
    "PlacementGroupCapacityTypeValidator",
    "PlacementGroupCapacityReservationValidator",
)
def _other_placement(cluster: Cluster) -> Problems:
    for resource in cluster.resources:
        if not resource.has_placement_group or (resource.reservation and resource.reservation.placement_group_name):
            continue
        risk = f"The placement group of {resource.label} can block launches while reserved nodes are free."
        if resource.queue.capacity_type == "CAPACITY_BLOCK":
            yield resource.placement_group, f"{risk} A Capacity Block is placed already, so set Enabled: false."
        elif resource.target.filled and resource.placement_group_name.empty:
            yield resource.placement_group, f"{risk} Give the Name of the reservation's group, or set Enabled: false."
