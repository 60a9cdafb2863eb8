#!/bin/bash
# Has systemd run a publisher of metrics each minute.
# Usage: publish-metrics.sh PUBLISHER [ARGUMENT]...
set -euo pipefail

publisher=$1
shift
name=pcluster-cdk-metrics
home=/usr/local/lib/$name
units=/etc/systemd/system

# pcluster's own Python is on every image, is recent on every OS, and has boto3.
pythons=(/opt/parallelcluster/pyenv/versions/*/envs/cookbook_virtualenv/bin/python)
python=${pythons[-1]}
if [[ ! -x $python ]]; then
  # Not a failure: that would cost the cluster a node, for the sake of a graph.
  echo "No metrics will be published, since this image has no $python." >&2
  exit 0
fi
region=$(sed -n 's/^cfn_region=//p' /etc/parallelcluster/cfnconfig)
proxy=$(sed -n 's/^cfn_proxy=//p' /etc/parallelcluster/cfnconfig)

mkdir -p "$home/node"
cat publishing.py >"$home/node/publishing.py"
cat "$publisher" >"$home/node/$publisher"
{
  echo "cd $home"
  echo 'export PATH=/opt/slurm/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'
  printf 'export AWS_DEFAULT_REGION=%q\n' "$region"
  if [[ ${proxy:-NONE} != NONE ]]; then
    printf 'export https_proxy=%q\n' "$proxy"
  fi
  printf '%q ' exec "$python" -B -m "node.${publisher%.py}" "$@"
  echo
} >"$home/run"

cat >"$units/$name.service" <<UNIT
[Unit]
Description=Publish the cluster's metrics to CloudWatch

[Service]
Type=oneshot
ExecStart=/bin/bash $home/run
TimeoutStartSec=55
TimeoutStopSec=2
Nice=10
UNIT
cat >"$units/$name.timer" <<UNIT
[Unit]
Description=Publish the cluster's metrics each minute

[Timer]
OnActiveSec=1
OnUnitActiveSec=60
AccuracySec=1

[Install]
WantedBy=timers.target
UNIT
cat >"$NODE_SCRIPT_UNDO" <<UNDO
systemctl disable --now $name.timer || true
rm -rf $home $units/$name.service $units/$name.timer
systemctl daemon-reload
UNDO

systemctl daemon-reload
systemctl enable "$name.timer"
systemctl restart --no-block "$name.timer"
