"""Declares Image Builder resources as plain data. Loading CDK's module for them would slow every synth."""

import re
from collections.abc import Mapping
from typing import Any

from aws_cdk import Aws, CfnResource, IResolvable, Names
from constructs import Construct

from ..support.fingerprint import fingerprint
from ..support.policies import arn


class BuilderResources:
    """Names and tags the Image Builder resources of one pipeline.

    Attributes:
        scope: The pipeline.
        name: What every name starts with. It is unique in an account's region.
        owner: The value of the tag that marks this pipeline's AMIs, wherever they are copied.
        image_arn_prefix: What the ARN of each of its builds starts with.
    """

    def __init__(self, scope: Construct, tags: IResolvable) -> None:
        self.scope = scope
        self._tags = tags
        unique = Names.unique_resource_name(scope, max_length=60, separator="-")
        self.name = re.sub(r"[^a-z0-9]+", "-", unique.lower())
        self.owner = f"{Aws.ACCOUNT_ID}/{Aws.REGION}/{self.name}"
        self.image_arn_prefix = arn("imagebuilder", f"image/{self.name}-")

    def digest(self, *parts: Any) -> str:
        """A hash of plain data, in which a token counts as what it refers to, not as its number in this process."""
        return fingerprint(self.scope, list(parts))

    def add(self, id: str, kind: str, properties: Mapping[str, Any], *, name: str | None = None) -> CfnResource:
        """One ``AWS::ImageBuilder::<kind>``, named ``<pipeline>-<name>``. A property that is ``None`` is left out."""
        everything = {"Name": name and f"{self.name}-{name}", **properties, "Tags": self._tags}
        return CfnResource(self.scope, id, type=f"AWS::ImageBuilder::{kind}", properties=without_none(everything))


def without_none(properties: Mapping[str, Any]) -> dict[str, Any]:
    """The properties that have a value."""
    return {key: value for key, value in properties.items() if value is not None}
