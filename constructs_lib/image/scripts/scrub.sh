#!/bin/bash
# Removes what ties the image to the machine that built it.
: "${WORKING_DIRECTORY:?}"

# Local NVMe moves the network card to another slot, so these would name an interface that is not there.
rm -f /etc/netplan/50-cloud-init.yaml /etc/network/interfaces.d/50-cloud-init* \
  /etc/systemd/network/10-cloud-init-* /etc/udev/rules.d/70-persistent-net.rules
for file in /etc/sysconfig/network-scripts/ifcfg-*; do
  if grep -q 'Created by cloud-init' "$file"; then rm -f "$file"; fi
done
rm -f /var/lib/{dhcp,dhclient,dhcpcd,NetworkManager}/*.lease*

rm -rf /var/lib/cloud/{data,instance,instances,sem}
rm -f /var/log/cloud-init*.log /etc/ssh/ssh_host_* /var/lib/systemd/random-seed

# Empty, not missing: systemd then makes a new id without treating the boot as a first installation.
truncate --size 0 /etc/machine-id
if [[ -e /var/lib/dbus/machine-id ]]; then
  ln -sfn /etc/machine-id /var/lib/dbus/machine-id
fi

# The DLAMI's service would take the local disks that ParallelCluster mounts as scratch space.
rm -f /etc/systemd/system/*.wants/dlami-nvme.service
ln -sfn /dev/null /etc/systemd/system/dlami-nvme.service
sed -i '\|[[:space:]]/opt/dlami/nvme[[:space:]]|d' /etc/fstab

# Image Builder runs its own clean-up only if this marker is there, and ParallelCluster's has removed it.
mkdir -p "$WORKING_DIRECTORY"
touch "$WORKING_DIRECTORY/perform_cleanup"
