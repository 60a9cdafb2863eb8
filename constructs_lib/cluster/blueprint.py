"""Gathers what a cluster is given, and makes of it one config document and the facts beside it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from aws_cdk import RemovalPolicy
from aws_cdk import aws_efs as efs
from constructs import Construct, DependencyGroup

from ..capacity.reserved import CapacityTarget, ReservedCapacity
from ..config.facts import Facts
from ..config.findings import Finding, error, warning
from ..config.overrides import merge
from ..config.tokens import is_unknown
from ..config.wording import shown
from ..image.cluster_image import ClusterImage
from ..network.node_network import NodeNetwork
from ..storage.efs_mount import EfsMount
from ..storage.mountable import Mountable
from ..support.numbers import is_number
from ..support.reporting import report
from . import cluster_in_network, defaults, queue_capacity, render
from .nodes import HeadNode, SlurmQueue
from .render import Section

# The handler must report within CloudFormation's hour, and stops waiting after 50 minutes.
_LONGEST_BOOT_SECONDS = 45 * 60


@dataclass(kw_only=True)
class Blueprint:
    """The typed parts of a cluster. ``settings`` holds the sections that are not about any one node."""

    cluster: Construct
    removal_policy: RemovalPolicy
    network: NodeNetwork
    os: str
    pcluster_version: str
    image: ClusterImage | None
    head_node: HeadNode
    settings: Section
    queues: list[SlurmQueue] = field(default_factory=list)
    mounts: list[tuple[str, Mountable]] = field(default_factory=list)
    overrides: list[Mapping[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        #: What must exist before a node boots.
        self.ready = DependencyGroup(self.network.ready)
        self._head_node_access = cluster_in_network.head_node_access(
            self.cluster, self.head_node, self.network, self.removal_policy
        )
        cluster_in_network.derive_endpoints(self.cluster, self.network, self.document)

    def document(self, *extras: Section) -> Section:
        """The config: the typed parts, then ``extras`` merged in, then the user's overrides."""
        architecture = render.cluster_architecture(self.image, self.queues)
        queues = [render.queue_section(queue, queue.image or self.image, self.network) for queue in self.queues]
        boot_timeout = render.whole_units(self.head_node.boot_timeout, "seconds") or defaults.BOOT_TIMEOUT_SECONDS
        typed = {
            "Imds": {"ImdsSupport": "v2.0"},
            "Image": {"Os": self.os},
            "HeadNode": {**render.head_node_section(self.head_node, architecture), **self._head_node_access},
            "Scheduling": {
                "Scheduler": "slurm",
                "SlurmQueues": queues,
                **cluster_in_network.dns_settings(self.network),
            },
            "SharedStorage": [render.mount_section(*mount) for mount in self.mounts],
            "DevSettings": {"Timeouts": {"HeadNodeBootstrapTimeout": boot_timeout}},
        }
        document: Section = render.pruned(typed)
        for layer in (*map(render.pruned, (self.settings, *extras)), *self.overrides):
            document = merge(document, layer)
        return document

    def add_mount(self, mount_dir: str, file_system: Mountable | efs.IFileSystem) -> None:
        """Mount a file system on every node, and have the cluster wait until it can be reached."""
        if hasattr(file_system, "mount_targets_available"):
            file_system = EfsMount(cast(efs.IFileSystem, file_system))
        if not hasattr(file_system, "prepare_mount"):
            fix = "Give a LustreFileSystem, an OpenZfsFileSystem, one of their imports, or an efs.IFileSystem."
            report(self.cluster, [error("mount", f"{shown(file_system)} cannot be mounted at {mount_dir}. {fix}")])
            return
        self.mounts.append((mount_dir, file_system))
        self.ready.add(*file_system.prepare_mount(self.cluster, self.network, self.removal_policy))

    def facts(self, cluster_name: str) -> Facts:
        """What the constructs know of the ids in the document."""
        reserved = [(each, each.facts_for(self.cluster)) for each in self._reservations()]
        return Facts(
            cluster_name=cluster_name,
            subnets=self.network.subnet_facts(),
            reservations={each.target: facts for each, facts in reserved if isinstance(each, ReservedCapacity)},
            reservation_groups={
                each.target: facts for each, facts in reserved if not isinstance(each, ReservedCapacity)
            },
            file_systems={key: facts for _, each in self.mounts for key, facts in each.storage_facts().items()},
            images={image.ami_id: image.facts for image in self._images() if image.ami_id},
        )

    def fingerprints(self) -> list[str]:
        """A hash for each thing whose id may come from another stack by a weak reference."""
        hashes = [image.fingerprint for image in self._images()]
        hashes += [reservation.fingerprint for reservation in self._reservations()]
        return sorted(set(filter(None, hashes)))

    def findings(self) -> Iterator[Finding]:
        """Mistakes in the arguments that the document no longer shows."""
        for queue in self.queues:
            yield from queue_capacity.capacity_findings(queue, self.network)
        for image in self._images():
            yield from image.findings()
            if image.ami_id is None and (image.os, image.pcluster_version) != (self.os, self.pcluster_version):
                yield error(
                    "image-mismatch",
                    f"{image.label} is for {image.os} and pcluster {image.pcluster_version}, but the cluster is on "
                    f"{self.os} and {self.pcluster_version}. Every node must have the cluster's OS and version.",
                )
        yield from self._head_node_findings()

    def _head_node_findings(self) -> Iterator[Finding]:
        image = self.head_node.image
        if image and not image.pinned:
            yield error(
                "head-node-image",
                f"The head node's image can never change, and {image.label} changes whenever it is built again. "
                "Leave HeadNode.image out, or pin one build with ClusterImage.from_ami().",
            )
        seconds = render.whole_units(self.head_node.boot_timeout, "seconds")
        if is_number(seconds) and not is_unknown(seconds) and seconds > _LONGEST_BOOT_SECONDS:
            yield warning(
                "head-node-boot-timeout",
                f"boot_timeout is {seconds / 60:g} minutes, but a deploy gives up on the whole cluster after 50, since "
                "CloudFormation allows one hour. Use 45 or less, and move slow steps into the image.",
            )

    def _images(self) -> list[ClusterImage]:
        images = [self.head_node.image, *(queue.image or self.image for queue in self.queues)]
        return list({id(image): image for image in images if image}.values())

    def _reservations(self) -> list[CapacityTarget]:
        return list(dict.fromkeys(target for queue in self.queues for target in queue_capacity.targets(queue)))
