#!/bin/bash
# Fails in the first minutes on what would fail the build much later, and quiets the machine.
: "${EXPECTED_OS:?}" "${PARENT_DRIVER:?}" "${NEEDED_GIB:?}"

check_os() {
  local found
  found=$(value_in /etc/os-release ID)$(value_in /etc/os-release VERSION_ID | tr -d .)
  found=${found/#amzn/alinux}
  [[ $found == "$EXPECTED_OS" ]] ||
    fail "The parent runs $found, and the pipeline's os is $EXPECTED_OS. Change one of the two."
}

check_disk() {
  local free_gib
  free_gib=$(($(df -Pk / | awk 'NR == 2 { print $4 }') / 1024 / 1024))
  ((free_gib >= NEEDED_GIB)) ||
    fail "The root volume has $free_gib GiB free, and the build needs $NEEDED_GIB." \
      "Raise root_volume_gib by at least $((NEEDED_GIB - free_gib + 2))."
}

check_driver() {
  driver_may_be "$PARENT_DRIVER" ||
    fail "The parent's NVIDIA driver is '$(driver_kind)', and the pipeline expects '$PARENT_DRIVER'." \
      "ParallelCluster never replaces a driver. Correct the pipeline's driver or the parent's has_driver."
}

# ParallelCluster's document installs packages before it stops these, and so races them for the lock.
stop_upgrades() {
  local unit
  for unit in apt-daily.timer apt-daily-upgrade.timer unattended-upgrades.service dnf-automatic.timer; do
    systemctl disable --now "$unit" 2>/dev/null || true
  done
  while systemctl is-active apt-daily.service apt-daily-upgrade.service | grep -x activating >/dev/null; do
    sleep 5
  done
}

# Only the index is read, into a scratch folder, so the repository's key is not needed yet.
fsx_offers() (
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  chmod 755 "$scratch"
  mkdir -p "$scratch/lists/partial" "$scratch/none"
  echo "deb [trusted=yes] https://fsx-lustre-client-repo.s3.amazonaws.com/ubuntu" \
    "$(value_in /etc/os-release VERSION_CODENAME) main" >"$scratch/sources.list"
  options=(-o "Dir::Etc::SourceList=$scratch/sources.list" -o "Dir::Etc::SourceParts=$scratch/none"
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Acquire::Retries=3)
  apt-get "${options[@]}" update || true
  apt-cache "${options[@]}" show "$1" >/dev/null 2>&1
)

check_lustre() {
  local kernel
  kernel=$(uname -r)
  if is_ubuntu; then
    # ParallelCluster asks for this very package, whatever module the parent has.
    fsx_offers "lustre-client-modules-$kernel" && return
  else
    modinfo lustre >/dev/null 2>&1 && return
    dnf -q provides "*/modules/$kernel/*/lustre.ko*" >/dev/null 2>&1 && return
  fi
  fail "No Lustre client was found for the parent's kernel, $kernel. Clients lag behind kernels," \
    "so name an older parent, as in ParentImage.dlami(release=...). If the repository could not be reached," \
    "the lines above say so."
}

check_os
# A parent's own boot may end degraded. Only its end matters here.
cloud-init status --wait >/dev/null || true
check_disk
check_driver
stop_upgrades
check_lustre

mkdir -p /etc/pcluster-cdk
installed_versions | tee /etc/pcluster-cdk/parent.env
