#!/bin/bash
# Adds the check to pcluster's prolog directory, which every node mounts and Slurm reads anew for each job.
# Usage: install-health-check.sh SECONDS DRAIN_HUNG_GPUS TYPE=MOST_EFAS,...
set -euo pipefail
umask 022

home=/opt/slurm/etc/pcluster-cdk/health
prolog=/opt/slurm/etc/scripts/prolog.d/50_pcluster_cdk_health
mkdir -p "$home"

# By a rename from outside that directory: Slurm would run a half-written file, and drain the node when it failed.
publish() {
  cat >"$home/.new"
  chmod "$1" "$home/.new"
  mv -f "$home/.new" "$2"
}

echo "$1 $2" | publish 644 "$home/settings"
# For each type, its GPUs and the EFA interfaces that pcluster gives it: at most one for each network card.
awk -F, -v limits="$3" '
  function least(a, b) { return a + 0 < b + 0 ? a : b }
  BEGIN { for (i = split(limits, words, /[,=]/); i > 1; i -= 2) most[words[i - 1]] = words[i] }
  NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
  { efas = least($at["efa_interfaces"], $at["network_cards"]) }
  { print $1, $at["gpu_count"], ($1 in most ? least(efas, most[$1]) : efas) }
' instances.csv | publish 644 "$home/expected"
publish 755 "$prolog" <prolog.sh
echo "rm -f $prolog" >"$NODE_SCRIPT_UNDO"
