"""Sums a tensor over every task of a Slurm step, checks the sum, and prints the bus bandwidth.

Usage: srun with-ranks python all_reduce.py [gloo | nccl]
"""

import os
import sys
import time
from datetime import timedelta

import torch  # type: ignore[import-not-found]
from torch import distributed

ROUNDS = 5
MEBIBYTES = {"gloo": 4, "nccl": 1024}


def main(backend: str) -> None:
    """Run as one rank. RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT say which, and where the others are."""
    on_gpu = backend == "nccl"
    if on_gpu:
        # Slurm may show each task all of the node's GPUs, or only its own.
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group(backend, timeout=timedelta(minutes=5))
    rank, size = distributed.get_rank(), distributed.get_world_size()
    size_bytes = MEBIBYTES[backend] * 2**20
    tensor = torch.full((size_bytes // 4,), rank + 1, dtype=torch.float32, device="cuda" if on_gpu else "cpu")

    distributed.all_reduce(tensor)
    if not bool((tensor == size * (size + 1) / 2).all()):
        sys.exit(f"rank {rank} got a wrong sum")

    start = time.perf_counter()
    for _ in range(ROUNDS):
        distributed.all_reduce(tensor)
    if on_gpu:
        torch.cuda.synchronize()
    seconds = (time.perf_counter() - start) / ROUNDS
    if rank == 0:
        # The busbw of nccl-tests: what each link carries, whatever the number of ranks.
        bandwidth = size_bytes / seconds * 2 * (size - 1) / size / 1e9
        print(f"all-reduce over {size} ranks with {backend}: {bandwidth:.3f} GB/s")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "nccl" if torch.cuda.is_available() else "gloo")
