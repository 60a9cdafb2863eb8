"""Finds a parent image once, and holds it for as long as the code names the same source."""

import json
from typing import Any

import boto3
from botocore.exceptions import ClientError

from . import store
from .store import Event, Outcome


def hold(event: Event) -> Outcome:
    """The parent's id and root device.

    The answer is stored under its source, so that not even a rollback to "the latest" can move it.
    """
    properties = event["ResourceProperties"]
    source = properties["Source"]
    key = store.key_for("parents", json.dumps(source, sort_keys=True), "json")
    held = store.read(event, key)
    parent = json.loads(held) if held else _summary(_find(source))
    _check(parent, properties["Architecture"], int(properties["RootVolumeGib"]))
    if not held:
        store.write(event, key, json.dumps(parent))
    return key, parent


def _find(source: dict[str, str]) -> dict[str, Any]:
    query: dict[str, Any]
    if "Name" in source:
        wanted = f"named {source['Name']!r}"
        query = {"Owners": ["amazon"], "Filters": [{"Name": "name", "Values": [source["Name"]]}]}
    else:
        wanted = source.get("ImageId") or _parameter_value(source["Parameter"])
        query = {"ImageIds": [wanted]}
    try:
        images = boto3.client("ec2").describe_images(IncludeDeprecated=True, **query)["Images"]
    except ClientError as failure:
        if not failure.response["Error"]["Code"].startswith("InvalidAMIID"):
            raise
        images = []
    if not images:
        raise LookupError(f"This account sees no AMI {wanted} in this region. Give the pipeline another parent.")
    return dict(max(images, key=lambda image: image.get("CreationDate", "")))


def _parameter_value(name: str) -> str:
    ssm = boto3.client("ssm")
    try:
        return str(ssm.get_parameter(Name=name)["Parameter"]["Value"])
    except ssm.exceptions.ParameterNotFound:
        raise LookupError(f"This region has no SSM parameter {name}. Give the pipeline another parent.") from None


def _summary(image: dict[str, Any]) -> dict[str, str]:
    device = image["RootDeviceName"]
    sizes = (each["Ebs"]["VolumeSize"] for each in image["BlockDeviceMappings"] if each["DeviceName"] == device)
    return {
        "ImageId": image["ImageId"],
        "Name": image.get("Name", ""),
        "Architecture": image["Architecture"],
        "RootDeviceName": device,
        "RootVolumeGib": str(max(sizes, default=0)),
    }


def _check(parent: dict[str, str], architecture: str, root_volume_gib: int) -> None:
    if parent["Architecture"] != architecture:
        raise ValueError(
            f"The parent {parent['ImageId']} is {parent['Architecture']}, and the pipeline builds {architecture}. "
            "Change the pipeline's architecture or its parent."
        )
    if int(parent["RootVolumeGib"]) > root_volume_gib:
        raise ValueError(
            f"The parent {parent['ImageId']} has {parent['RootVolumeGib']} GiB, and the pipeline's root_volume_gib "
            f"is {root_volume_gib}. Raise it to the parent's size plus about 40."
        )
