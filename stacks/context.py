"""The settings that a stage takes from CDK context."""

from typing import Any

from aws_cdk import RemovalPolicy
from constructs import Construct


def setting(scope: Construct, key: str, default: object = None) -> Any:
    """The value of ``-c key=value``, or the default."""
    value = scope.node.try_get_context(key)
    return default if value is None else value


def zone(scope: Construct) -> str:
    """The setting ``zone``. Default: ``use1-az6``."""
    return str(setting(scope, "zone", "use1-az6"))


def data_removal_policy(scope: Construct) -> RemovalPolicy:
    """File systems are kept, unless the setting ``destroy_data`` is ``true``."""
    destroy = str(setting(scope, "destroy_data")).lower() == "true"
    return RemovalPolicy.DESTROY if destroy else RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
