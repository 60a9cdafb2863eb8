"""The pipeline's bucket. A resource that keeps an object there has that object's key as its physical id."""

import hashlib
from typing import Any

import boto3

Event = dict[str, Any]
#: A physical id, and the resource's attributes.
Outcome = tuple[str, dict[str, str]]


def key_for(folder: str, identity: str, extension: str) -> str:
    """A key that changes when, and only when, ``identity`` does."""
    return f"{folder}/{hashlib.sha256(identity.encode()).hexdigest()}.{extension}"


def read(event: Event, key: str) -> str | None:
    """An object's text, or ``None`` when there is no such object."""
    s3 = boto3.client("s3")
    try:
        return str(s3.get_object(Bucket=event["ResourceProperties"]["Bucket"], Key=key)["Body"].read().decode())
    except s3.exceptions.NoSuchKey:
        return None


def write(event: Event, key: str, text: str) -> str:
    """Store the text, and return its ``s3://`` address."""
    bucket = event["ResourceProperties"]["Bucket"]
    boto3.client("s3").put_object(Bucket=bucket, Key=key, Body=text.encode())
    return f"s3://{bucket}/{key}"


def discard(event: Event) -> None:
    """Delete the resource's object, so that the bucket is empty by the time its own turn comes."""
    boto3.client("s3").delete_object(Bucket=event["ResourceProperties"]["Bucket"], Key=event["PhysicalResourceId"])
