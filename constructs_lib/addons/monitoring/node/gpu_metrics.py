"""Publishes a compute node's GPU metrics, for its queue and for the whole cluster.

Arguments: CLUSTER_NAME QUEUE
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .publishing import Samples, output_of

_FIELDS = "utilization.gpu,memory.used,memory.total,temperature.gpu,ecc.errors.uncorrected.volatile.total"
_IDLE_BELOW_PERCENT = 5
_XID = re.compile(r"NVRM: Xid \([^)]*\): (\d+)")
# What a faulty or cancelled job causes on a sound GPU.
_APPLICATION_XIDS = {"13", "31", "43", "45"}
_NVIDIA = "0x10de"


def measure() -> Iterator[tuple[str, str, float]]:
    """Each metric's name, unit and value: one for each GPU, but for the errors, which are the node's."""
    table = output_of("nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits")
    if table is None and not _has_nvidia_device():
        return
    errors: float = table is None
    for line in (table or "").splitlines():
        cells = [_number(cell) for cell in line.split(",")]
        if len(cells) != len(_FIELDS.split(",")):
            continue
        busy, used, total, temperature, uncorrected = cells
        if busy is not None:
            yield "GpuUtilization", "Percent", busy
            yield "IdleGpus", "Percent", 100 * (busy < _IDLE_BELOW_PERCENT)
        if used is not None and total:
            yield "GpuMemoryUtilization", "Percent", 100 * used / total
        if temperature is not None:
            yield "GpuTemperature", "None", temperature
        errors += uncorrected or 0
    errors += sum(xid not in _APPLICATION_XIDS for xid in _XID.findall(output_of("dmesg") or ""))
    if errors:
        print(f"This node's GPUs have had {errors:g} error(s) since it booted.", file=sys.stderr)
    yield "GpuErrors", "Count", float(errors)


def _number(cell: str) -> float | None:
    """``None`` for ``[N/A]`` and the like, as under MIG or with ECC off."""
    try:
        return float(cell)
    except ValueError:
        return None


def _has_nvidia_device() -> bool:
    return any(file.read_text().strip() == _NVIDIA for file in Path("/sys/bus/pci/devices").glob("*/vendor"))


def main(cluster_name: str, queue: str) -> None:
    """Measure once, and publish."""
    samples = Samples(cluster_name)
    for sample in measure():
        samples.add(*sample)
        samples.add(*sample, Queue=queue)
    samples.publish()


if __name__ == "__main__":
    main(*sys.argv[1:])
