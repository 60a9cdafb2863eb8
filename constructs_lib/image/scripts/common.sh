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

# open, proprietary or none, from the module's file, which needs no GPU. It is "unknown" on an image that has the
# driver's tools and puts its module in place only when it boots on a GPU.
driver_kind() {
  case $(modinfo -F license nvidia 2>/dev/null) in
    "") if command -v nvidia-smi >/dev/null; then echo unknown; else echo none; fi ;;
    *GPL*) echo open ;;
    *) echo proprietary ;;
  esac
}

driver_may_be() {
  [[ $(driver_kind) == "$1" || ($(driver_kind) == unknown && $1 != none) ]]
}
