"""Arguments of the wrong Python type. Unlike a bad value, one raises at once: nothing can be built on it."""

from collections.abc import Mapping, Sequence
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
}


def require_types(owner: str, **arguments: tuple[object, Any]) -> None:
    """Raise ``TypeError`` unless each value, given beside the type that is wanted, has it or is ``None``."""
    problems = [
        f"{name} is {_described(value)}. {_FIXES.get(wanted.__name__, f'Give a {wanted.__name__}.')}"
        for name, (value, wanted) in arguments.items()
        if value is not None and not _is_a(value, wanted)
    ]
    if problems:
        raise TypeError(f"[{owner}] {' '.join(problems)}")


def _is_a(value: object, wanted: Any) -> bool:
    return isinstance(value, wanted) and not (wanted is Sequence and isinstance(value, str))


def _described(value: object) -> str:
    is_data = isinstance(value, str | int | float | Sequence | Mapping)
    return shown(value) if is_data else f"of the type {type(value).__name__}"
