#!/bin/bash
# PyTorch on two nodes, from a conda environment. Give each node as many tasks as GPUs:
#   sbatch --partition=gpu --gpus-per-node=4 --ntasks-per-node=4 pytorch-conda.sbatch [ENVIRONMENT]
#SBATCH --job-name=pytorch-conda
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=00:15:00
set -eo pipefail

# shellcheck source=/dev/null
source /etc/profile.d/pcluster-cdk-conda.sh
conda activate "${1:-pytorch}"
srun /opt/slurm/bin/with-ranks python /opt/slurm/share/pcluster-cdk/all_reduce.py
