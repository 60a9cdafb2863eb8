#!/bin/sh
# Prints the jobs that hold a node. If there are none, none starts for HOLD_MINUTES.
# Usage: ask_slurm.sh HOLD_MINUTES
#
# The hold is a Slurm reservation, since that ends by itself and leaves the states of partitions and nodes alone.
set -eu
# SSM's shell does not have Slurm on its path.
PATH=/opt/slurm/bin:$PATH
# pcluster's daemon deletes any reservation that begins with "pcluster-" and is not for a Capacity Block.
hold=ReservationName=cdk-fleet-stop

list_jobs() {
  squeue --all --noheader --states=RUNNING,COMPLETING,CONFIGURING,SUSPENDED --format=%i
}

release() {
  scontrol delete "$hold" >/dev/null 2>&1 || true
}

# An earlier call may have left one.
release
jobs=$(list_jobs)
if [ -z "$jobs" ] && [ "$1" -gt 0 ]; then
  trap release EXIT
  # MAINT overlaps other reservations, and holds their jobs too.
  scontrol create reservation "$hold" StartTime=now "Duration=$1" Nodes=ALL Users=root Flags=MAINT,IGNORE_JOBS >&2
  # Only this answer stays true.
  jobs=$(list_jobs)
  [ -n "$jobs" ] || trap - EXIT
fi
echo "$jobs"
