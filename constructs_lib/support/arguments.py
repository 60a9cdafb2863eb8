"""Arguments of the wrong Python type. Unlike a bad value, one raises at once: nothing can be built on it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..config.wording import shown

# By the name of the type that is wanted. These classes are in layers above this one.
_FIXES = {
    "bool": "Give True or False. CDK context from the command line is text.",
    "Sequence": "Give a list.",
    "Mapping": "Give a dict.",
    "NodeNetwork": "Give a ClusterNetwork, or ClusterNetwork.from_vpc(...) for an existing VPC.",
    "ClusterImage": "Give a pipeline's .image, or ClusterImage.from_ami(...) for an existing AMI.",
    "ClusterConfig": "Give ClusterConfig.from_file(path).",
    "CapacityTarget": "Give a CapacityReservation, or CapacityReservation.from_reservation_id(...) for an id.",
    "SlurmCluster": "Give the SlurmCluster itself.",
    "IBucket": "Give an s3.IBucket, such as s3.Bucket.from_bucket_name(...).",
    "IConnectable": "Give what has .connections, such as a security group or ec2.Peer.ipv4(...).",
    "IGrantable": "Give a role, a group or a user, such as iam.Role.from_role_name(...).",
    "IKey": "Give a kms.IKey, such as kms.Key.from_key_arn(...).",
    "ILayerVersion": "Give a lambda.ILayerVersion, such as LayerVersion.from_layer_version_arn(...).",
    "IRole": "Give an iam.IRole, such as iam.Role.from_role_arn(...).",
    "ISecret": "Give a secretsmanager.ISecret, such as Secret.from_secret_complete_arn(...).",
    "ISecurityGroup": "Give an ec2.ISecurityGroup, such as ec2.SecurityGroup.from_security_group_id(...).",
    "ITopic": "Give an sns.ITopic, such as sns.Topic.from_topic_arn(...).",
    "IVpc": "Give an ec2.IVpc, such as ec2.Vpc.from_vpc_attributes(...).",
}
# How CDK writes the one item of a list whose length only the deploy knows.
_LIST_TOKEN = "#{Token["
_DATA = (str, int, float, Sequence, Mapping)


def require_types(owner: str, *, required: Collection[str] = (), **arguments: tuple[object, Any]) -> None:
    """Raise ``TypeError`` unless each value, given beside the type that is wanted, has it.

    Any may be ``None``, but for those named in ``required``.
    """
    problems = [
        f"{name} is {problem}"
        for name, (value, wanted) in arguments.items()
        if (value is not None or name in required) and (problem := _problem(value, wanted))
    ]
    if problems:
        raise TypeError(f"[{owner}] {' '.join(problems)}")


def _problem(value: object, wanted: Any) -> str | None:
    if value is None or not _is_a(value, wanted):
        return f"{_described(value)}. {_FIXES.get(wanted.__name__, f'Give a {wanted.__name__}.')}"
    if wanted is Sequence and isinstance(value, list) and any(map(_is_list_token, value)):
        return "a list token. Give a list of known length, whose items may be tokens, as from Fn.select(...)."
    return None


def _is_a(value: object, wanted: Any) -> bool:
    # One of CDK's interfaces cannot be tested for, but an id or an ARN is surely not one.
    if hasattr(wanted, "__jsii_proxy_class__") and wanted.__name__.startswith("I"):
        return not isinstance(value, _DATA)
    return isinstance(value, wanted) and not (wanted is Sequence and isinstance(value, str))


def _is_list_token(item: object) -> bool:
    return isinstance(item, str) and item.startswith(_LIST_TOKEN)


def _described(value: object) -> str:
    return shown(value) if value is None or isinstance(value, _DATA) else f"of the type {type(value).__name__}"
