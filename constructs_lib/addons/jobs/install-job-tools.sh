#!/bin/bash
# Usage: install-job-tools.sh EXAMPLE...
# Nothing undoes this: a queued job may name these files.
set -euo pipefail
umask 022

# By a rename, since a job on another node may be starting the old one.
install -m 755 with-ranks.sh /opt/slurm/bin/.with-ranks
mv -f /opt/slurm/bin/.with-ranks /opt/slurm/bin/with-ranks
install -C -D -m 644 -t /opt/slurm/share/pcluster-cdk "$@"
