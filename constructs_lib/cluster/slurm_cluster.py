"""A Slurm cluster on AWS ParallelCluster."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import jsii
from aws_cdk import Aws, CfnOutput, CustomResource, Duration, ITaggableV2, RemovalPolicy, Stack, TagManager, TagType
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_efs as efs
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from ..capacity.usage import track_usage
from ..config import rules
from ..config.findings import Finding, error
from ..config.versions import schema_version
from ..config.wording import listed, shown
from ..image.cluster_image import ClusterImage
from ..network.node_network import NodeNetwork
from ..storage.mountable import Mountable
from ..support.choices import OperatingSystem, PclusterVersion, plain
from ..support.lazy import lazy
from ..support.numbers import as_number
from ..support.removal import checked_removal_policy
from ..support.reporting import report, report_at_synth
from . import defaults, permissions, render
from .blueprint import Blueprint
from .choices import FleetStop, QueueUpdateStrategy
from .head_node_boot import HeadNodeBoot
from .node_access import NodeAccess
from .nodes import HeadNode, SlurmQueue, SlurmSettings
from .provider import ClusterProvider
from .sections import iam_path, values_at

RESOURCE_TYPE = "Custom::ParallelCluster"
# pcluster takes 40, and a rule reports any more than that.
_MOST_TAGS = 39


@jsii.implements(ec2.IConnectable, iam.IGrantable, ITaggableV2)
class SlurmCluster(Construct):
    """A cluster that the real pcluster creates, updates and deletes as part of a deploy.

    It deploys one Lambda function with a powerful role, a state machine, a small bucket and an alarm. pcluster
    deploys the cluster as a stack of its own. Nodes are private, use IMDSv2 and have encrypted disks.

    Args:
        scope: The parent construct.
        id: The construct's id. Changing it makes a new cluster.
        network: Where every node is.
        cluster_name: Changing it makes a new cluster. Default: made of the stack's name and the construct's path.
        image: The queues' image, which also gives ``os`` and ``pcluster_version``. Default: AWS's own.
        os: Fixed for the cluster's life. Default: the image's.
        pcluster_version: Fixed for the cluster's life. Default: the image's.
        head_node: Default: ``HeadNode()``.
        queues: The first is Slurm's default. Default: none; a cluster needs at least one.
        mounts: File systems by the directory at which every node mounts them. Default: none.
        custom_slurm_settings: Lines for slurm.conf: a mapping with a line for each entry, or a list with a mapping
            for each line. Default: none.
        scaledown_idle_time: How long a node above ``min_count`` idles before it goes. Default: 10 minutes.
        logs: Whether the nodes' logs go to CloudWatch. Fixed for the cluster's life. Default: yes.
        log_retention_days: Default: 180.
        log_removal_policy: Whether the logs go when the cluster is deleted. Those of a failed creation always
            stay. Default: they go.
        dashboard: Whether pcluster makes a CloudWatch dashboard. Default: yes.
        detailed_monitoring: Whether EC2 reports on compute nodes each minute, at a charge. Default: no.
        overrides: Any part of a pcluster config, merged over the rest. See ``add_overrides``. Default: none.
        queue_update_strategy: What happens to the nodes of a queue that changes. Default: they drain.
        stop_fleet: When a deploy may stop every compute node. Default: never.
        accept_home_loss: Whether a new ``cluster_name`` may go ahead though ``/home`` is lost with the old head
            node. Default: no.
        revision: Any text. A new one makes the next deploy bring the cluster wholly in line with the template.
            Default: none.
        deletion_protection: Whether deleting or replacing the cluster is refused. It also turns on the stack's
            termination protection. Default: no.
        removal_policy: A kept cluster keeps its network and policies too. Default: deleted with the stack.
        suppress_validators: Names of pcluster's validators to skip at deploy time. Default: none.
        iam_resource_prefix: A path, a name prefix or both for pcluster's roles, as in ``/team/hpc-``. Fixed for
            the cluster's life. Default: the path ``/parallelcluster/``.
        provider_role: The role that runs pcluster. It gets our policies unless it is immutable. Default: a new one.
        pcluster_layer: A Lambda layer with that version of pcluster and ``bin/node``. Default: AWS's.

    Attributes:
        cluster_name: Its name, for the ``pcluster`` command.
        head_node_instance_id: The head node's EC2 id.
        head_node_private_ip: The head node's address.
        provider_role: The role that runs pcluster.
        drift_alarm: In alarm while the cluster differs from its template.
        resource: The underlying custom resource.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        network: NodeNetwork,
        cluster_name: str | None = None,
        image: ClusterImage | None = None,
        os: str | OperatingSystem | None = None,
        pcluster_version: str | PclusterVersion | None = None,
        head_node: HeadNode | None = None,
        queues: Sequence[SlurmQueue] = (),
        mounts: Mapping[str, Mountable | efs.IFileSystem] | None = None,
        custom_slurm_settings: SlurmSettings | Sequence[SlurmSettings] = (),
        scaledown_idle_time: Duration | None = None,
        logs: bool = True,
        log_retention_days: float = defaults.LOG_RETENTION_DAYS,
        log_removal_policy: RemovalPolicy = RemovalPolicy.DESTROY,
        dashboard: bool = True,
        detailed_monitoring: bool = False,
        overrides: Mapping[str, Any] | None = None,
        queue_update_strategy: str | QueueUpdateStrategy = QueueUpdateStrategy.DRAIN,
        stop_fleet: str | FleetStop = FleetStop.NEVER,
        accept_home_loss: bool = False,
        revision: str | None = None,
        deletion_protection: bool = False,
        removal_policy: RemovalPolicy = RemovalPolicy.DESTROY,
        suppress_validators: Sequence[str] = (),
        iam_resource_prefix: str | None = None,
        provider_role: iam.IRole | None = None,
        pcluster_layer: lambda_.ILayerVersion | None = None,
    ) -> None:
        super().__init__(scope, id)
        self.cluster_name = defaults.generated_cluster_name(self) if cluster_name is None else cluster_name
        self._removal_policy = checked_removal_policy(self, removal_policy)
        self._tags = TagManager(TagType.MAP, RESOURCE_TYPE)
        head_node = head_node or HeadNode()
        slurm = {
            "QueueUpdateStrategy": plain(queue_update_strategy),
            "ScaledownIdletime": render.whole_units(scaledown_idle_time, "minutes"),
            "CustomSlurmSettings": render.slurm_settings(custom_slurm_settings),
        }
        monitoring = {
            "DetailedMonitoring": detailed_monitoring,
            "Logs": {"CloudWatch": {"Enabled": logs, "RetentionInDays": as_number(log_retention_days)}},
            "Dashboards": {"CloudWatch": {"Enabled": dashboard}},
        }
        self._blueprint = Blueprint(
            cluster=self,
            removal_policy=self._removal_policy,
            network=network,
            os=plain(os or (image and image.os)),
            pcluster_version=plain(pcluster_version or (image and image.pcluster_version)),
            image=image,
            head_node=head_node,
            settings={
                "Scheduling": {"SlurmSettings": slurm},
                "Monitoring": monitoring,
                "Iam": {"ResourcePrefix": iam_resource_prefix},
            },
        )
        version = str(self._blueprint.pcluster_version or schema_version(None))
        self._provider = ClusterProvider(
            self,
            "Provider",
            pcluster_version=version,
            layer=pcluster_layer,
            role=provider_role,
            removal_policy=self._removal_policy,
        )
        self.provider_role: iam.IRole = self._provider.role
        self.drift_alarm: cloudwatch.Alarm = self._provider.drift_alarm
        self._boot = HeadNodeBoot(
            self,
            "Boot",
            bucket=self._provider.bucket,
            scripts=head_node.scripts,
            role=head_node.role,
            removal_policy=self._removal_policy,
        )
        self._access = NodeAccess(self, "Nodes", role_pattern=self._role_pattern, removal_policy=self._removal_policy)
        self._access.add_role(head_node.role)
        for queue in queues:
            self.add_queue(queue)
        for mount_dir, file_system in (mounts or {}).items():
            self.add_mount(mount_dir, file_system)
        self.add_overrides(overrides or {})

        stop_fleet = plain(stop_fleet)
        self._provider.follow_config(
            lambda: permissions.config_statements(
                self._document,
                cluster_name=str(self.cluster_name),
                owner=self._provider.owner,
                asks_slurm=stop_fleet == FleetStop.WHEN_IDLE,
            )
        )
        options = {
            "StopFleet": stop_fleet,
            "AcceptHomeLoss": accept_home_loss,
            "Revision": revision,
            "DeletionProtection": deletion_protection,
            "DeleteLogs": log_removal_policy == RemovalPolicy.DESTROY,
            "SuppressValidators": list(suppress_validators),
            "HeadNodeScripts": self._boot.scripts,
        }
        self.resource = self._custom_resource(version, render.pruned(options))
        self.head_node_instance_id = self.resource.get_att_string("HeadNodeInstanceId")
        self.head_node_private_ip = self.resource.get_att_string("HeadNodePrivateIp")
        self._add_outputs()
        network.keep_all(self._removal_policy)
        if deletion_protection:
            _top_stack(self).termination_protection = True
        report(self, _choice_findings(stop_fleet))
        track_usage(self, lambda: self._document)
        report_at_synth(self, self._findings)

    @property
    def connections(self) -> ec2.Connections:
        """The network connections of every node. All clusters in one network share them."""
        return self._blueprint.network.connections

    @property
    def grant_principal(self) -> iam.IPrincipal:
        """Stands for the head node and every other node in a grant."""
        return self._access.principal

    @property
    def cdk_tag_manager(self) -> TagManager:
        """Takes the tags of ``Tags.of(...)`` to the nodes and their volumes."""
        return self._tags

    def add_queue(self, queue: SlurmQueue) -> None:
        """Add a queue after the others."""
        self._blueprint.queues.append(queue)
        self._access.add_role(queue.role)

    def add_mount(self, mount_dir: str, file_system: Mountable | efs.IFileSystem) -> None:
        """Mount a file system on every node. ``/home`` can be given only before the cluster's first deploy."""
        self._blueprint.add_mount(mount_dir, file_system)

    def add_managed_policy(self, policy: iam.IManagedPolicy) -> None:
        """Attach an IAM policy to every node."""
        self._access.add_managed_policy(policy)

    def add_overrides(self, overrides: Mapping[str, Any]) -> None:
        """Merge any part of a pcluster config over what the arguments give. The rules check the result.

        Mappings merge key by key, and ``None`` removes a key. Queues, compute resources, storage and tags merge
        item by item, by name. Any other list is replaced.
        """
        if isinstance(overrides, Mapping):
            self._blueprint.overrides.append(overrides)
        else:
            message = f"The overrides are {shown(overrides)}. Give a dict in the shape of a pcluster config."
            report(self, [error("overrides", message)])

    @cached_property
    def _document(self) -> dict[str, Any]:
        """The finished config. It is first asked for at synth, when aspects have given the tags and the boundary."""
        tags = [{"Key": key, "Value": value} for key, value in sorted(self._tags.tag_values().items())]
        from_aspects = {"Tags": tags, "Iam": {"PermissionsBoundary": self._provider.permissions_boundary}}
        document = self._blueprint.document(self._boot.custom_actions(), from_aspects)
        self._boot.attach_in(document)
        self._access.attach_in(document)
        return document

    def _role_pattern(self) -> str:
        return f"{iam_path(self._blueprint.document())}{self.cluster_name}/*"

    def _custom_resource(self, version: str, options: dict[str, Any]) -> CustomResource:
        resource = CustomResource(
            self,
            "Resource",
            resource_type=RESOURCE_TYPE,
            service_token=self._provider.function.function_arn,
            removal_policy=self._removal_policy,
            properties={
                "ClusterName": self.cluster_name,
                "PclusterVersion": version,
                "ClusterConfiguration": lazy(lambda: self._document),
                # A weak reference alone would not deploy this stack again when its value changes.
                "Fingerprints": lazy(self._blueprint.fingerprints),
                "Workflow": self._provider.workflow_arn,
                **options,
            },
        )
        resource.node.add_dependency(self._blueprint.ready, *self._provider.ready)
        return resource

    def _add_outputs(self) -> None:
        user = self.resource.get_att_string("DefaultUser")
        shell = (
            f"aws ssm start-session --region {Aws.REGION} --target {self.head_node_instance_id} "
            f"--document-name AWS-StartInteractiveCommand --parameters 'command=sudo -iu {user}'"
        )
        for id, value, description in (
            ("Name", self.resource.get_att_string("ClusterName"), "The cluster's name, for the pcluster command"),
            ("HeadNodeShell", shell, "Opens a shell on the head node"),
            ("LogGroup", self.resource.get_att_string("LogGroup"), "The nodes' logs"),
            ("Drift", self.resource.get_att_string("Drift"), "How the cluster differs from this template"),
        ):
            CfnOutput(self, id, value=value, description=description)

    def _findings(self) -> Iterator[Finding]:
        blueprint = self._blueprint
        missing = [name for name in ("os", "pcluster_version") if not getattr(blueprint, name)]
        if missing:
            message = (
                f"The cluster has no {listed(missing, 'and no')}. Give an image, or both of them. There is no default, "
                "since neither can change once the cluster exists."
            )
            yield error("cluster-platform", message)
        if self.cluster_name == _top_stack(self).stack_name:
            message = (
                f"The cluster and its stack are both named {self.cluster_name}. pcluster makes a stack of the "
                "cluster's name, so give one of them another."
            )
            yield error("cluster-name", message)
        if len(tags := list(values_at(self._document, "Tags"))) == _MOST_TAGS + 1:
            message = f"The cluster has {len(tags)} tags. Give at most {_MOST_TAGS}: one more marks it as this stack's."
            yield error("owner-tag", message, ("Tags",))
        yield from blueprint.findings()
        version = blueprint.pcluster_version or schema_version(None)
        yield from rules.check(self._document, version, blueprint.facts(self.cluster_name))


def _top_stack(construct: Construct) -> Stack:
    stack = Stack.of(construct)
    return _top_stack(stack.nested_stack_parent) if stack.nested_stack_parent else stack


def _choice_findings(stop_fleet: object) -> Iterator[Finding]:
    if stop_fleet not in list(FleetStop):
        choices = listed(repr(choice.value) for choice in FleetStop)
        yield error("stop-fleet", f"stop_fleet is {shown(stop_fleet)}. Use {choices}, or the FleetStop of that name.")
