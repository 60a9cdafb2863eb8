#!/bin/bash
# Usage: install-acceptance.sh [OPTION]...   The options become the command's defaults.
set -euo pipefail
umask 022

command=/usr/local/bin/pcluster-cdk-accept
defaults=/etc/pcluster-cdk/accept.options
install -m 755 accept.py "$command"
printf '%s\n' "$@" | install -D -m 644 /dev/stdin "$defaults"
echo "rm -f $command $defaults" >"$NODE_SCRIPT_UNDO"
