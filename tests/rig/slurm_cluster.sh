#!/bin/bash
# The first process of the private namespaces of tests/rig/slurm.py. It lays out the files of a pcluster node, starts
# the daemons, and ends them all by exiting when its input closes.
# Usage: slurm_cluster.sh SLURM_CONF GRES_CONF NODE...
set -euo pipefail
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

slurm_conf=$1 gres_conf=$2
shift 2

# Shared, so that the nodes see what a test mounts under it later.
mount -t tmpfs -o mode=755 --make-shared none /run
# Whatever a script writes to these stays in memory.
for directory in /etc /opt /usr/local /var/lib /var/log; do
  layer=/run/layers$directory
  mkdir -p "$layer/upper" "$layer/work"
  mount -t overlay -o "lowerdir=$directory,upperdir=$layer/upper,workdir=$layer/work" none "$directory"
done
ip link set lo up
# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname head
echo "127.0.0.1 localhost head $*" >/etc/hosts

mkdir -p /opt/slurm/{bin,etc/scripts/prolog.d} /run/{munge,slurm/state,home} /etc/{slurm,parallelcluster,chef}
ln -sf /usr/bin/{sacct,salloc,sbatch,scancel,scontrol,sinfo,squeue,srun} /opt/slurm/bin/
echo "$slurm_conf" >/etc/slurm/slurm.conf
echo "$gres_conf" >/etc/slurm/gres.conf
printf '#!/bin/sh\n' | install /dev/stdin /opt/slurm/etc/scripts/prolog.d/90_pcluster_health_check_manager
printf 'cfn_node_type=HeadNode\ncfn_cluster_user=alice\ncfn_ephemeral_dir=/run/scratch\n' >/etc/parallelcluster/cfnconfig
id=61000
for user in alice bob; do
  id=$((id + 1))
  echo "$user:x:$id:$id::/run/home/$user:/bin/bash" >>/etc/passwd
  echo "$user:x:$id:" >>/etc/group
  install -d -o "$id" -g "$id" "/run/home/$user"
done

head -c 128 /dev/urandom | install -m 600 /dev/stdin /run/munge/key
munged --force --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log
slurmctld
for node; do
  own=/run/nodes/$node
  mkdir -p "$own"/{sys/class,sys/module,usr/local/sbin,etc/chef}
  touch "$own/etc/fstab"
  mknod "$own/gpu0" c 1 3
  mknod "$own/gpu1" c 1 5
  # shellcheck disable=SC2016
  unshare --uts --mount --propagation=slave bash -ec '
    hostname "$0"
    for path in /sys/class /sys/module /usr/local/sbin /etc/chef /etc/fstab; do
      [[ -e $path ]] || touch "$path"
      mount --bind "$1$path" "$path"
    done
    slurmd -N "$0"' "$node" "$own"
done

echo ready
# Not exec: this shell must stay to reap orphans, or their jobs would never end.
cat >/dev/null
