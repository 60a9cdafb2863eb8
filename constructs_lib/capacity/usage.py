"""Which clusters of a stage launch into which reservation. No one cluster can tell that a reservation is unused."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from aws_cdk import Stage
from constructs import Construct

from ..config.rules.reservation_groups import nodes_by_target

_clusters: "WeakKeyDictionary[Any, dict[str, Callable[[], Counter[str]]]]" = WeakKeyDictionary()


def track_usage(cluster: Construct, document: Callable[[], object]) -> None:
    """Take note of a cluster. ``document`` gives its finished config, and is called once the app is complete."""
    _clusters.setdefault(Stage.of(cluster), {})[cluster.node.path] = cache(lambda: nodes_by_target(document()))


def nodes_by_cluster(scope: Construct, target: str) -> dict[str, int]:
    """The most nodes that each cluster launches into a reservation or a group, for those that name it at all."""
    clusters = _clusters.get(Stage.of(scope), {})
    return {path: count()[target] for path, count in clusters.items() if target in count()}
