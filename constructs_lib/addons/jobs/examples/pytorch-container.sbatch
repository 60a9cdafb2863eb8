#!/bin/bash
# PyTorch on two nodes, from an image in a registry or a .sqsh file. Give each node as many tasks as GPUs:
#   sbatch --partition=gpu --gpus-per-node=4 --ntasks-per-node=4 pytorch-container.sbatch [IMAGE]
#SBATCH --job-name=pytorch-container
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=00:45:00
set -euo pipefail

# The ranks are set already, and the shared file systems mounted.
srun --container-image="${1:-pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime}" \
  --container-mounts=/opt/slurm/share/pcluster-cdk:/examples \
  python /examples/all_reduce.py
