"""The tags that a pipeline puts on what it launches and on its AMIs."""

from collections.abc import Iterator, Mapping

from ..config.findings import Finding, error
from ..handlers.image_tags import KIND_TAG, OWNER_TAG
from .settings import BuildSettings

#: What the test machine writes.
VERSION_TAGS = [f"pcluster-cdk:{name}" for name in ("kernel", "driver-version", "cuda", "nccl")]

# Image Builder refuses these on its instances, and sets two of them on the AMI itself.
_RESERVED = ("CreatedBy", "Ec2ImageBuilderArn", "Name", "Tags")
_MOST_INSTANCE_TAGS = 30


def passed_on(tags: Mapping[str, str]) -> dict[str, str]:
    """Those of the user's tags that instances and AMIs can take."""
    return {
        key: value
        for key, value in sorted(tags.items())
        if key not in _RESERVED and not key.startswith(("aws:", "parallelcluster:"))
    }


def tag_findings(tags: Mapping[str, str]) -> Iterator[Finding]:
    """An error when there are more than Image Builder takes."""
    if len(tags) > _MOST_INSTANCE_TAGS:
        yield error(
            "image-tags",
            f"The pipeline has {len(tags)} tags, and Image Builder puts at most {_MOST_INSTANCE_TAGS} on its "
            "instances. Remove some with Tags.of(pipeline).remove(...).",
        )


def tested_image_tags(settings: BuildSettings, *, owner: str, kind: str) -> dict[str, str]:
    """What an AMI gets once it has passed its tests. With ``image_id`` too, pcluster would take it for its own."""
    return {
        "parallelcluster:version": settings.pcluster_version,
        "parallelcluster:os": settings.os,
        "parallelcluster:build_status": "available",
        "pcluster-cdk:driver": settings.driver,
        OWNER_TAG: owner,
        KIND_TAG: kind,
    }
