#!/bin/bash
# A hook of Enroot that fits a container to its node. It runs before NVIDIA's.
set -euo pipefail

# Read at each start, so that a file system added to the running cluster is there too. What pcluster shares under
# /opt would hide the image's own. After a reboot, Lustre is only in fstab until it is first used.
awk 'FILENAME == "/etc/fstab" && ($1 ~ /^#/ || $4 !~ /x-systemd.automount/) { next }
$3 ~ /^(nfs4?|lustre)$/ && $2 !~ "^/opt/(slurm|intel|parallelcluster)(/|$)" && !seen[$2]++ {
  print $2, $2, "none", "x-create=dir,rbind,nofail"
}' /proc/mounts /etc/fstab >>"$ENROOT_MOUNTS"

# A GPU image asks for every GPU, and NVIDIA's hook fails where there is no driver.
if [[ ! -d /sys/module/nvidia ]]; then
  echo NVIDIA_VISIBLE_DEVICES=void >>"$ENROOT_ENVIRON"
fi
