"""Clusters of one stage that were given the same name, which no one of them can see."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from aws_cdk import Stage
from constructs import Construct

from ..config.findings import Finding, error, warning
from ..config.tokens import is_unknown
from ..support.reporting import report
from .checks import top_stack

# By stage and name: each cluster, and whether it adopts the one of that name.
_named: "WeakKeyDictionary[Any, dict[str, list[tuple[Construct, bool]]]]" = WeakKeyDictionary()


def claim_name(cluster: Construct, name: str | None, *, adopts: bool) -> None:
    """Take note of the name that a cluster was given, and report each earlier one that has it too."""
    if isinstance(name, str) and not is_unknown(name):
        earlier = _named.setdefault(Stage.of(cluster), {}).setdefault(name, [])
        for other, other_adopts in earlier:
            report(cluster, _clash(cluster, other, name, is_move=adopts or other_adopts))
        earlier.append((cluster, adopts))


def _clash(cluster: Construct, other: Construct, name: str, *, is_move: bool) -> Iterator[Finding]:
    stack, other_stack = top_stack(cluster), top_stack(other)
    if stack.environment != other_stack.environment:
        return
    both = f"{other.node.path} and {cluster.node.path} are both named {name}"
    fix = "Give one of them another cluster_name."
    is_apart = stack is not other_stack
    if is_apart and is_move:
        # The old stack must still synthesize, or it could not be destroyed.
        yield warning("cluster-name", f"{both}. The adoption is refused until no other stack holds the cluster.")
    elif is_apart and (is_unknown(stack.account) or is_unknown(stack.region)):
        yield warning("cluster-name", f"{both}, so they cannot be deployed to the same account and region. {fix}")
    else:
        yield error("cluster-name", f"{both}, in the same account and region. {fix}")
