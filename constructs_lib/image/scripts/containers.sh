#!/bin/bash
# ParallelCluster's cookbook passes over Enroot and Pyxis in silence when it sees no driver.

enroot version || fail "ParallelCluster did not install Enroot, so no job could run a container." \
  "Use a newer pcluster_version, or pass check_containers=False."
[[ -f /usr/local/lib/slurm/spank_pyxis.so ]] ||
  fail "ParallelCluster did not install Pyxis, so srun could not start a container." \
    "Use a newer pcluster_version, or pass check_containers=False."
command -v nvidia-container-cli >/dev/null ||
  echo "pcluster-cdk: nvidia-container-cli is missing, and Enroot needs it to give a container GPUs." \
    "Add a component that installs the NVIDIA Container Toolkit."
