#!/bin/bash
# Gives every login shell the conda command. It activates nothing, so the system's Python stays first.
# Usage: conda-on-path.sh DIRECTORY
set -euo pipefail
umask 022

profile=/etc/profile.d/pcluster-cdk-conda.sh
hook=$1/etc/profile.d/conda.sh
printf 'if [ -r %q ]; then . %q; fi\n' "$hook" "$hook" >"$profile"
echo "rm -f $profile" >"$NODE_SCRIPT_UNDO"
