"""Looks after what Image Builder makes outside the stack: AMIs, snapshots, logs and the candidate's parameter."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import boto3

from ..aws_errors import ignoring
from ..image_tags import IN_USE_TAG, KIND_TAG, OWNER_TAG
from .store import Event, Outcome

logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)

_RECORD_TAG = "Ec2ImageBuilderArn"


def set_up(event: Event) -> Outcome:
    """Create the builds' log group. As a resource of the stack, a failed first build would take it along."""
    properties = event["ResourceProperties"]
    logs = boto3.client("logs")
    with ignoring("ResourceAlreadyExistsException"):
        logs.create_log_group(logGroupName=properties["LogGroupName"])
    days = int(properties["LogRetentionDays"])
    logs.put_retention_policy(logGroupName=properties["LogGroupName"], retentionInDays=days)
    return properties["Owner"], {}


def tear_down(event: Event) -> None:
    """Delete all but the AMIs that a cluster claims and, in a rollback, the logs that say why."""
    properties = event["ResourceProperties"]
    sweep({**properties, "Keep": 0})
    with ignoring("ParameterNotFound"):
        boto3.client("ssm").delete_parameter(Name=properties["CandidateParameter"])
    (stack,) = boto3.client("cloudformation").describe_stacks(StackName=event["StackId"])["Stacks"]
    if "ROLLBACK" not in stack["StackStatus"]:
        with ignoring("ResourceNotFoundException"):
            boto3.client("logs").delete_log_group(logGroupName=properties["LogGroupName"])


def sweep(request: Event) -> None:
    """In each of ``Regions``, delete ``Owner``'s unused AMIs beyond the newest ``Keep`` of each kind of build.

    ``Current`` lists the AMI id and the Image Builder ARN of the stack's own image, which stays with its copies.
    """
    for region in dict.fromkeys(request["Regions"]):
        ec2 = boto3.client("ec2", region_name=region)
        pages = ec2.get_paginator("describe_images").paginate(
            Owners=["self"], Filters=[{"Name": f"tag:{OWNER_TAG}", "Values": [request["Owner"]]}]
        )
        images = [image for page in pages for image in page["Images"]]
        for image in _surplus(images, int(request["Keep"]), set(request.get("Current", ()))):
            _delete(ec2, image, at_home=region == request["Regions"][0])


def _surplus(images: list[dict[str, Any]], keep: int, current: set[str]) -> Iterator[dict[str, Any]]:
    seen: Counter[str | None] = Counter()
    for image in sorted(images, key=lambda image: image["CreationDate"], reverse=True):
        tags = _tags(image)
        protected = image.get("DeregistrationProtection", "disabled") != "disabled"
        if IN_USE_TAG in tags or protected or current & {image["ImageId"], tags.get(_RECORD_TAG)}:
            continue
        # An AMI that has not passed its tests has no kind, so it never pushes out one that has.
        seen[tags.get(KIND_TAG)] += 1
        if seen[tags.get(KIND_TAG)] > keep:
            yield image


def _delete(ec2: Any, image: dict[str, Any], *, at_home: bool) -> None:
    logger.info("Deleting %s in %s", image["ImageId"], ec2.meta.region_name)
    with ignoring("InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"):
        # In one call, since a snapshot that outlives its AMI cannot be found again. One that is shared is skipped.
        answer = ec2.deregister_image(ImageId=image["ImageId"], DeleteAssociatedSnapshots=True)
        for result in answer.get("DeleteSnapshotResults", ()):
            if result["ReturnCode"] not in ("success", "skipped"):
                raise RuntimeError(
                    f"{image['ImageId']} in {ec2.meta.region_name} is deleted, but its snapshot {result['SnapshotId']} "
                    f"is not ({result['ReturnCode']}). Delete the snapshot yourself."
                )
    tags = _tags(image)
    # CloudFormation deletes the record of a deploy's own build.
    if at_home and tags.get(KIND_TAG) == "candidate" and _RECORD_TAG in tags:
        with ignoring("ResourceNotFoundException", "ResourceDependencyException"):
            boto3.client("imagebuilder").delete_image(imageBuildVersionArn=tags[_RECORD_TAG])


def _tags(image: dict[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in image.get("Tags", ())}
