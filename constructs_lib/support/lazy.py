"""Values that are worked out at synth."""

from collections.abc import Callable
from typing import Any

import jsii
from aws_cdk import IResolvable, IStableAnyProducer, Lazy


def lazy(produce: Callable[[], Any]) -> IResolvable:
    """A token for what ``produce`` returns. It is called once, after aspects have run, and must not raise."""
    return Lazy.any(_Producer(produce))


@jsii.implements(IStableAnyProducer)
class _Producer:
    def __init__(self, produce: Callable[[], Any]) -> None:
        self._produce = produce

    def produce(self) -> Any:
        return self._produce()
