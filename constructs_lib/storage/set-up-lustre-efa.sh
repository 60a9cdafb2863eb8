#!/bin/bash
# Runs AWS's set-up of the Lustre client for EFA, before the node mounts anything.
# Usage: set-up-lustre-efa.sh REGION PACKAGE_URL [TYPE_THAT_STAYS_ON_TCP]...
set -euo pipefail
export PATH=$PATH:/usr/local/bin:/usr/sbin HOME=/root

region=$1 package_url=$2
shift 2
instance_type=$(cat /sys/devices/virtual/dmi/id/product_name)

has_efa() {
  local device
  for device in /sys/class/infiniband/*; do
    if [[ $device/device/driver -ef /sys/bus/pci/drivers/efa ]]; then return; fi
  done
  return 1
}

# A queue has one script for all of its compute resources.
if [[ " $* " == *" $instance_type "* ]] || ! has_efa; then
  echo "Lustre stays on TCP: this $instance_type has no EFA that it can use."
  exit
fi

# Not in /tmp: the set-up leaves a service for later boots, and a hardened image runs no program there.
directory=/var/lib/pcluster-cdk/lustre-efa
mkdir -p "$directory"
cd "$directory"
aws s3 cp --only-show-errors --region "$region" "$package_url" package.zip
unzip -q -o package.zip

# The image loads LNet at boot. The set-up's module options count only at a load, and without them it binds two devices.
lnetctl lnet unconfigure || true
lustre_rmmod || echo "Lustre's modules stay loaded, so Lustre may use only some of the EFA devices." >&2

cd configure-efa-fsx-lustre-client
bash ./setup.sh

for _ in {1..30}; do
  if [[ $(lnetctl net show) == *@efa* ]]; then exit; fi
  sleep 2
done
echo "AWS's set-up gave Lustre no EFA interface on kernel $(uname -r). Ubuntu needs 6.8 or later." \
  "See journalctl -u configure-efa-fsx-lustre-client, or leave efa_client_package out to stay on TCP." >&2
exit 1
