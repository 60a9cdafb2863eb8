"""What both publishers share. An edit here replaces every GPU node of every cluster that is watched."""

import subprocess
import sys
from collections import defaultdict
from contextlib import suppress

import boto3
from botocore.config import Config

NAMESPACE = "pcluster-cdk"
_CONFIG = Config(connect_timeout=3, read_timeout=5, retries={"total_max_attempts": 2})


class Samples:
    """One minute's values, by metric and dimensions."""

    def __init__(self, cluster_name: str) -> None:
        self._cluster_name = cluster_name
        self._values: defaultdict[tuple[str, str, tuple[tuple[str, str], ...]], list[float]] = defaultdict(list)

    def add(self, metric: str, unit: str, value: float, **dimensions: str) -> None:
        """Add a value."""
        self._values[metric, unit, (("ClusterName", self._cluster_name), *dimensions.items())].append(value)

    def publish(self) -> None:
        """Send them all in one request."""
        data = [
            {
                "MetricName": metric,
                "Unit": unit,
                "Dimensions": [{"Name": name, "Value": value} for name, value in dimensions],
                "StatisticValues": {
                    "SampleCount": len(values),
                    "Sum": sum(values),
                    "Minimum": min(values),
                    "Maximum": max(values),
                },
            }
            for (metric, unit, dimensions), values in self._values.items()
        ]
        if data:
            boto3.client("cloudwatch", config=_CONFIG).put_metric_data(Namespace=NAMESPACE, MetricData=data)


def output_of(*command: str, seconds: float = 15) -> str | None:
    """What a command prints. ``None``, and a line in the journal, if it fails or hangs."""
    try:
        # Not subprocess.run, which waits for ever on a process that is stuck in a driver or a dead mount.
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace")
    except OSError as problem:
        print(problem, file=sys.stderr)
        return None
    with suppress(subprocess.TimeoutExpired):
        output, _ = process.communicate(timeout=seconds)
        if process.returncode == 0:
            return output
        print(f"{command[0]} failed with status {process.returncode}: {output.strip()[-300:]}", file=sys.stderr)
        return None
    process.kill()
    print(f"{' '.join(command)} gave no answer in {seconds:g} s", file=sys.stderr)
    return None
