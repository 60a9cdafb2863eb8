#!/bin/bash
# What the build's scripts share. A component is its settings, then this file, then one script.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C DEBIAN_FRONTEND=noninteractive

fail() {
  echo "pcluster-cdk: $*" >&2
  exit 1
}

# One value from a file of NAME=value lines.
value_in() {
  sed -n "s/^$2=//p" "$1" | tr -d '"'
}

is_ubuntu() {
  [[ $(value_in /etc/os-release ID) == ubuntu ]]
}

# open, proprietary or none. It reads the module's file, so it needs no GPU.
driver_kind() {
  case $(modinfo -F license nvidia 2>/dev/null) in
    "") echo none ;;
    *GPL*) echo open ;;
    *) echo proprietary ;;
  esac
}
