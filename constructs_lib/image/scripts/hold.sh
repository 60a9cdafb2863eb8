#!/bin/bash
# Holds the packages that must move together, and records their versions.
# It comes last, because ParallelCluster's document ends by releasing its own holds.
: "${EXPECTED_DRIVER:?}"

kernel='linux-(aws|base|image|headers|modules|tools)(-.*)?|kernel[0-9.]*(-.*)?'
nvidia='(kmod-|lib|xserver-xorg-video-)?nvidia-.*|libnvsdm.*|libnccl.*|nvlsm|cuda-drivers.*|gdrcopy.*|gdrdrv.*|libgdrapi'
efa='efa(-.*)?|libfabric.*|rdma-core|ibverbs-providers|libibverbs.*|aws-ofi-nccl.*'
guest='cloud-init(-.*)?|netplan.*|libnetplan.*|python3-netplan|(amazon-)?ec2-net-utils'
moves_together="$kernel|$nvidia|$efa|(kmod-)?lustre-.*|$guest"

hold_with_apt() {
  dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' |
    grep -Ex "$moves_together" | xargs apt-mark hold

  cat >/etc/apt/apt.conf.d/99pcluster-cdk <<'CONF'
APT::Periodic::Update-Package-Lists "0";
APT::Periodic::Unattended-Upgrade "0";
CONF
  # Restarting these after a library upgrade ends the node's jobs.
  mkdir -p /etc/needrestart/conf.d
  cat >/etc/needrestart/conf.d/pcluster-cdk.conf <<'CONF'
$nrconf{override_rc}{qr(^(slurm|munge|supervisord|nvidia-))} = 0;
CONF
}

hold_with_dnf() {
  dnf versionlock list >/dev/null 2>&1 || dnf install --assumeyes 'dnf-command(versionlock)'
  rpm -qa --queryformat '%{NAME}\n' | sort -u | grep -Ex "$moves_together" | xargs dnf versionlock add
}

check_driver() {
  local version
  driver_may_be "$EXPECTED_DRIVER" ||
    fail "The image's NVIDIA driver is '$(driver_kind)', and the pipeline promises '$EXPECTED_DRIVER'." \
      "Correct the pipeline's driver, or the component that changed it."
  if [[ $(driver_kind) == proprietary ]]; then
    version=$(modinfo -F version nvidia)
    ((${version%%.*} <= 580)) ||
      fail "Driver $version cannot run the GPUs of P3 and G3, whose last branch is 580." \
        "Use a parent that has that branch, or an older pcluster_version."
  fi
}

check_driver
if is_ubuntu; then hold_with_apt; else hold_with_dnf; fi
mkdir -p /etc/pcluster-cdk
installed_versions | tee /etc/pcluster-cdk/image.env
