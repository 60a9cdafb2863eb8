"""Work that must wait until nothing more is added to the app, and that may itself add resources."""

from collections.abc import Callable

import jsii
from aws_cdk import Aspects, IAspect
from constructs import Construct, IConstruct


def add_last(scope: Construct, id: str, finish: Callable[[], None]) -> None:
    """Call ``finish`` once at synth, before validations and lazy values. ``id`` names an empty child of the scope."""
    # An aspect is the last thing that may add a resource. On a childless construct it has just one node to visit.
    Aspects.of(Construct(scope, id)).add(_Once(finish))


@jsii.implements(IAspect)
class _Once:
    def __init__(self, finish: Callable[[], None]) -> None:
        self._pending = [finish]

    def visit(self, node: IConstruct) -> None:
        if self._pending:
            self._pending.pop()()
