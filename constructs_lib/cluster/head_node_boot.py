"""The head node's boot stub and its script list.

pcluster never lets ``OnNodeConfigured`` change. So it names two fixed objects in the provider's bucket, which
``cdk gc`` does not touch and which the handler writes: a stub, and the list of scripts that the stub runs.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from aws_cdk import CfnResource, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_assets as s3_assets
from constructs import Construct

from ..config.findings import error
from ..handlers.cluster.layout import SCRIPT_LIST_KEY, STUB_KEY
from ..support.fingerprint import fingerprint
from ..support.policies import aws_managed_policy_arn
from ..support.removal import keep_with
from ..support.reporting import report
from .node_access import attach_policies
from .nodes import NodeScript

_SESSION_MANAGER = "AmazonSSMManagedInstanceCore"


class HeadNodeBoot(Construct):
    """Uploads the head node's scripts, and lets it read them and be reached through Session Manager.

    Attributes:
        scripts: The list, as the handler takes it.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        bucket: s3.IBucket,
        scripts: Sequence[NodeScript],
        role: iam.IRole | None,
        removal_policy: RemovalPolicy,
    ) -> None:
        super().__init__(scope, id)
        self._stub_url, self._list_url = bucket.s3_url_for_object(STUB_KEY), bucket.s3_url_for_object(SCRIPT_LIST_KEY)
        self._readable = [bucket.arn_for_objects(STUB_KEY), bucket.arn_for_objects(SCRIPT_LIST_KEY)]
        self.scripts = [self._upload(index, script) for index, script in enumerate(scripts) if self._is_usable(script)]
        self._policy = iam.ManagedPolicy(
            self, "Policy", statements=[iam.PolicyStatement(actions=["s3:GetObject"], resources=self._readable)]
        )
        keep_with(cast(CfnResource, self._policy.node.default_child), removal_policy)
        if role:
            role.add_managed_policy(self._policy)
            role.add_managed_policy(iam.ManagedPolicy.from_aws_managed_policy_name(_SESSION_MANAGER))
        self._list_version = fingerprint(self, self.scripts)

    def custom_actions(self) -> dict[str, Any]:
        """The part of the config that runs the stub."""
        actions = {
            "OnNodeConfigured": {"Script": self._stub_url, "Args": [self._list_url]},
            # The version is there so that an edited list is a change that pcluster sees.
            "OnNodeUpdated": {"Script": self._stub_url, "Args": [self._list_url, self._list_version]},
        }
        return {"HeadNode": {"CustomActions": actions}}

    def attach_in(self, document: dict[str, Any]) -> None:
        """Name the head node's policies in a finished document."""
        if isinstance(document.get("HeadNode"), dict):
            arns = [aws_managed_policy_arn(_SESSION_MANAGER), self._policy.managed_policy_arn]
            attach_policies(document["HeadNode"], arns)

    def _is_usable(self, script: NodeScript) -> bool:
        path = Path(script.path)
        problem = None
        if not path.is_file():
            problem = f"is not a file. A relative path starts from {Path.cwd()}"
        elif not (content := path.read_bytes()).startswith(b"#!"):
            problem = "does not start with #!, so a node cannot run it. Make its first line #!/bin/bash or the like"
        elif content.partition(b"\n")[0].endswith(b"\r"):
            problem = "has Windows line ends, so a node cannot run it. Save it with LF line ends"
        elif isinstance(script.args, str):
            problem = "has one string for its args. Give a list, with one item for each argument"
        if problem:
            report(self, [error("node-script", f"The script {path} {problem}.")])
        return problem is None

    def _upload(self, index: int, script: NodeScript) -> dict[str, Any]:
        asset = s3_assets.Asset(self, f"Script{index}", path=str(script.path))
        self._readable.append(asset.bucket.arn_for_objects(asset.s3_object_key))
        return {"Name": Path(script.path).name, "Url": asset.s3_object_url, "Args": [str(arg) for arg in script.args]}
