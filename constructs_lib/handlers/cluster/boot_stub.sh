#!/bin/bash
# Runs the scripts of a list, in order, and stops at the first that fails.
# Usage: boot_stub.sh LIST_URL [VERSION]
set -euo pipefail

list_url=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pcluster's own settings, which name the region.
region=$(sed -n 's/^cfn_region=//p' /etc/parallelcluster/cfnconfig 2>/dev/null || true)

download() {
  aws s3 cp --only-show-errors ${region:+--region "$region"} "$1" "$2"
}

# Each line of the list is one call: run_script NAME URL [ARGUMENT]...
run_script() {
  local name=$1 url=$2 status=0
  shift 2
  echo "Running $name"
  download "$url" "$work/script"
  chmod 700 "$work/script"
  "$work/script" "$@" </dev/null || status=$?
  if ((status != 0)); then
    echo "The script $name failed with status $status" >&2
    exit "$status"
  fi
}

download "$list_url" "$work/list"
# shellcheck source=/dev/null
source "$work/list"
