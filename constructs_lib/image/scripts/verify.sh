#!/bin/bash
# Tests the image on a machine that did not build it, and names every fault before it fails.
: "${EXPECTED_DRIVER:?}" "${PCLUSTER_VERSION:?}"

faults=0
fault() {
  echo "pcluster-cdk: $*" >&2
  faults=$((faults + 1))
}

check_network() {
  local status=0
  cloud-init status --wait >/dev/null || status=$?
  # 2 is a boot with warnings.
  ((status == 0 || status == 2)) || fault "cloud-init failed. See /var/log/cloud-init.log."
  [[ -n $(ip route show default) ]] || fault "The network did not come up: there is no default route."
}

has_nvidia_gpu() {
  grep -qsx 0x10de /sys/bus/pci/devices/*/vendor </dev/null
}

check_driver() {
  driver_may_be "$EXPECTED_DRIVER" ||
    fault "The NVIDIA driver for this kernel is '$(driver_kind)', not '$EXPECTED_DRIVER'."
  if [[ $EXPECTED_DRIVER != none ]] && has_nvidia_gpu; then
    nvidia-smi --list-gpus || fault "The NVIDIA driver does not answer."
  else
    echo "pcluster-cdk: No GPU was tried on this machine."
  fi
}

check_versions() {
  local name version present recorded
  recorded=$(value_in /etc/pcluster-cdk/image.env KERNEL)
  [[ $(uname -r) == "$recorded" ]] ||
    fault "The image boots kernel $(uname -r) and was built on $recorded. A package brought in a new kernel."
  for name in CUDA NCCL; do
    present=$(installed_versions | value_in - "$name")
    for version in $(value_in /etc/pcluster-cdk/parent.env "$name"); do
      [[ " $present " == *" $version "* ]] || fault "The parent's $name $version is gone."
    done
  done
}

tag_image() {
  local name tags=()
  for name in KERNEL DRIVER_VERSION CUDA NCCL; do
    tags+=("Key=pcluster-cdk:$(tr 'A-Z_' 'a-z-' <<<"$name"),Value='$(value_in /etc/pcluster-cdk/image.env "$name")'")
  done
  PATH=$PATH:/usr/local/bin aws ec2 create-tags --region "$(cloud-init query region)" \
    --resources "$(cloud-init query ds.meta_data.ami-id)" --tags "${tags[@]}"
}

check_network
for module in lustre efa; do
  modprobe "$module" || fault "The $module module does not load on kernel $(uname -r)."
done
check_driver
check_versions
marker=$(cat /opt/parallelcluster/.bootstrapped 2>/dev/null || true)
[[ $marker == "aws-parallelcluster-cookbook-$PCLUSTER_VERSION" ]] ||
  fault "ParallelCluster's marker says '$marker', not version $PCLUSTER_VERSION."

((faults == 0)) || fail "The image failed $faults of its tests."
# The image holds the same record, so a missing tag is not worth a good build.
tag_image || echo "pcluster-cdk: Could not tag the AMI with its versions." >&2
