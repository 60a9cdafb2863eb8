"""Renders typed values as sections of the pcluster config. It never raises: the rules judge the result."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from aws_cdk import Duration

from ..config import instances
from ..config.findings import Finding, error
from ..config.tokens import is_unknown
from ..image.cluster_image import ClusterImage
from ..storage.mountable import Mountable
from ..support.choices import plain
from ..support.numbers import as_number
from . import defaults
from .nodes import HeadNode, SlurmQueue, SlurmSettings

Section = dict[str, Any]
_UNRESERVED_MAX_COUNT = 10


def pruned(value: Any) -> Any:
    """The value without its ``None``s and the sections that are empty without them."""
    if isinstance(value, dict):
        entries = ((key, pruned(entry)) for key, entry in value.items())
        return {key: entry for key, entry in entries if entry not in (None, {}, [])}
    return [pruned(item) for item in value] if isinstance(value, list | tuple) else value


def head_node_section(head: HeadNode, architecture: str, subnet_id: str, groups: list[str]) -> Section:
    """The head node, but for its boot stub and what the cluster grants it."""
    return {
        "InstanceType": plain(head.instance_type) or defaults.HEAD_NODE_TYPES[architecture],
        # In place of pcluster's own group, which would open SSH to the world.
        "Networking": {"SubnetId": subnet_id, "SecurityGroups": groups},
        "LocalStorage": {"RootVolume": {**_root_volume(head.root_volume_gib, head.image), "DeleteOnTermination": True}},
        "Image": {"CustomAmi": head.image and head.image.ami_id},
        "Iam": _iam(head),
    }


def queue_section(queue: SlurmQueue, image: ClusterImage | None, subnet_id: str, groups: list[str]) -> Section:
    """A queue, but for what the cluster grants it."""
    efa = _uses_efa(queue)
    return {
        "Name": queue.name,
        "CapacityType": "SPOT" if queue.spot else "ONDEMAND",
        "CapacityReservationTarget": {"CapacityReservationId": queue.reservation and queue.reservation.reservation_id},
        "Image": {"CustomAmi": image and image.ami_id},
        "JobExclusiveAllocation": queue.exclusive or None,
        "Networking": {
            "SubnetIds": [subnet_id],
            "SecurityGroups": groups,
            "PlacementGroup": _placement_group(queue, efa),
        },
        "ComputeSettings": {
            "LocalStorage": {
                "RootVolume": _root_volume(queue.root_volume_gib, image),
                "EphemeralVolume": {"MountDir": queue.scratch_dir},
            }
        },
        "CustomSlurmSettings": dict(queue.custom_slurm_settings),
        "Iam": _iam(queue),
        "ComputeResources": [_compute_resource(queue, efa)],
    }


def queue_findings(queue: SlurmQueue) -> Iterator[Finding]:
    """Mistakes in a queue's arguments that its section no longer shows."""
    types = _instance_types(queue)
    if not queue.reservation and not types:
        yield error("queue-instances", f"The queue {queue.name} has no nodes. Give it instance_types or a reservation.")
    if queue.reservation and types and types != [queue.reservation.instance_type]:
        yield error(
            "queue-instances",
            f"The queue {queue.name} has instance_types {types}, but {queue.reservation.node.path} reserves "
            f"{queue.reservation.instance_type}. Leave instance_types out, or give those types a queue of their own.",
        )


def mount_section(mount_dir: str, file_system: Mountable) -> Section:
    """An entry of ``SharedStorage``."""
    return {"Name": _storage_name(str(mount_dir)), "MountDir": mount_dir, **file_system.shared_storage_settings()}


def slurm_settings(settings: SlurmSettings | Sequence[SlurmSettings]) -> list[Section]:
    """``CustomSlurmSettings``, in which each item is one line of slurm.conf."""
    if isinstance(settings, Mapping):
        return [{key: value} for key, value in settings.items()]
    return [dict(line) if isinstance(line, Mapping) else line for line in settings]


def whole_units(duration: Any, unit: Literal["seconds", "minutes"]) -> Any:
    """A duration as pcluster takes it. What is not a duration, or not whole, is left for the rules to refuse."""
    if not isinstance(duration, Duration):
        return duration
    try:
        return getattr(duration, f"to_{unit}")(integral=False)
    except RuntimeError:
        return f"a token that is not in {unit}"


def cluster_architecture(image: ClusterImage | None, queues: Sequence[SlurmQueue]) -> str:
    """The architecture of the image, or else of the first type that is known. The rules find any that differ."""
    if image and image.facts.architecture:
        return image.facts.architecture
    for queue in queues:
        for name in [queue.reservation.instance_type] if queue.reservation else _instance_types(queue):
            if known := instances.lookup(name):
                return known.architecture
    return "x86_64"


def _iam(node: HeadNode | SlurmQueue) -> Section:
    arns = [policy if isinstance(policy, str) else policy.managed_policy_arn for policy in node.managed_policies]
    return {
        "InstanceRole": node.role and node.role.role_arn,
        "AdditionalIamPolicies": [{"Policy": arn} for arn in dict.fromkeys(arns)],
    }


def _instance_types(queue: SlurmQueue) -> list[Any]:
    given = plain(queue.instance_types)
    return [given] if isinstance(given, str) else [plain(instance_type) for instance_type in given or ()]


def _uses_efa(queue: SlurmQueue) -> bool:
    if queue.efa is not None:
        return queue.efa
    known = instances.lookup(queue.reservation.instance_type) if queue.reservation else None
    return known is not None and known.efa


def _placement_group(queue: SlurmQueue, efa: bool) -> Section:
    group = queue.placement_group
    reserved_group = queue.reservation and queue.reservation.placement_group_name
    if reserved_group and group in (None, True):
        group = reserved_group
    if isinstance(group, str):
        return {"Enabled": True, "Name": group}
    # With EFA, pcluster demands to be told either way.
    return {"Enabled": bool(group)} if group or efa else {}


def _compute_resource(queue: SlurmQueue, efa: bool) -> Section:
    reservation = queue.reservation
    default_max = reservation.instance_count if reservation else _UNRESERVED_MAX_COUNT
    max_count = default_max if queue.max_count is None else as_number(queue.max_count)
    default_min = max_count if reservation else 0
    return {
        "Name": queue.compute_resource_name,
        # A reservation takes only InstanceType. Moving from that to Instances needs a stopped fleet.
        "InstanceType": reservation and reservation.instance_type,
        "Instances": None if reservation else [{"InstanceType": name} for name in _instance_types(queue)],
        "MinCount": default_min if queue.min_count is None else as_number(queue.min_count),
        "MaxCount": max_count,
        "Efa": {"Enabled": efa or None},
    }


def _root_volume(size_gib: float | None, image: ClusterImage | None) -> Section:
    if size_gib is None:
        least = image.facts.root_volume_gib if image else None
        size_gib = max(defaults.ROOT_VOLUME_GIB, 0 if is_unknown(least) else least or 0)
    # gp3's free baseline, spelt out: an AMI carries the speed of the disk that built it, and nodes would pay for it.
    return {"Size": as_number(size_gib), "Encrypted": True, "VolumeType": "gp3", "Iops": 3000, "Throughput": 125}


def _storage_name(mount_dir: str) -> str:
    """At most 30 characters, and different for different directories. A new name would mean an unmount."""
    name = mount_dir.strip("/")
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,29}", name) and name != "default":
        return name
    digest = hashlib.sha256(mount_dir.encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:21]}-{digest}"
