"""How a queue buys its nodes, and how far a deploy may go to change a running cluster."""

from enum import Enum


class AllocationStrategy(str, Enum):
    """How EC2 chooses among a queue's types and zones. On demand has ``LOWEST_PRICE`` and ``PRIORITIZED``."""

    LOWEST_PRICE = "lowest-price"
    PRIORITIZED = "prioritized"
    CAPACITY_OPTIMIZED = "capacity-optimized"
    CAPACITY_OPTIMIZED_PRIORITIZED = "capacity-optimized-prioritized"
    PRICE_CAPACITY_OPTIMIZED = "price-capacity-optimized"


class QueueUpdateStrategy(str, Enum):
    """What happens to the nodes of a queue that changes.

    Attributes:
        DRAIN: Each is replaced when its jobs end. A queue cannot shrink or go this way.
        TERMINATE: They are replaced or removed at once, which ends their jobs. Other queues run on.
        COMPUTE_FLEET_STOP: No queue changes unless the whole fleet is stopped.
    """

    DRAIN = "DRAIN"
    TERMINATE = "TERMINATE"
    COMPUTE_FLEET_STOP = "COMPUTE_FLEET_STOP"


class FleetStop(str, Enum):
    """When a deploy may stop every compute node, for a change that pcluster allows in no other way.

    Attributes:
        NEVER: Such a deploy is refused before anything is touched.
        WHEN_IDLE: Only when Slurm says that no job is running.
        ALWAYS: At once, which ends every running job.
    """

    NEVER = "never"
    WHEN_IDLE = "when-idle"
    ALWAYS = "always"
