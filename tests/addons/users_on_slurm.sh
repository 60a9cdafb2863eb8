#!/bin/bash
# A head node and a compute node with separate accounts, on real Slurm. Run it in new mount, network, process and
# host name spaces, with a directory that holds head/, compute/ (each an /etc), users.sh and the lists.
set -euo pipefail
[[ $$ == 1 ]] || { echo "This must be the first process of its own namespaces." >&2; exit 2; }

mount --bind "$1" /mnt
cd /mnt
# Debian reaches Slurm's daemons through these links.
for node in head compute; do cp -a /etc/alternatives "$node"; done
mount --bind head /etc
for directory in /home /opt /run /tmp /var; do mount -t tmpfs -o mode=1777 none "$directory"; done
chmod 755 /run /var
for tool in systemctl logger; do
  [[ ! -e /usr/bin/$tool ]] || mount --bind /usr/bin/true "/usr/bin/$tool"
done
hostname node
ip link set lo up
# Slurm resolves names only on a host that has an address besides the loopback one.
ip address add 192.0.2.1/32 dev lo
mkdir -p /var/lib /run/munge /opt/slurm/etc /var/slurm
export SLURM_CONF=/opt/slurm/etc/slurm.conf
cat >$SLURM_CONF <<CONF
ClusterName=test
SlurmctldHost=node(127.0.0.1)
StateSaveLocation=/var/slurm
SlurmdSpoolDir=/var/slurmd
ProctrackType=proctrack/pgid
MailProg=/usr/bin/true
Prolog=/opt/slurm/etc/scripts/prolog.d/*
PrologFlags=Alloc
SchedulerParameters=batch_sched_delay=0
NodeName=node NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=node Default=YES
CONF
mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld -D >slurmctld.log 2>&1 &
unshare --mount bash -ec 'mount --bind compute /etc; mount -t tmpfs none /var/lib; exec slurmd -D' >slurmd.log 2>&1 &
until [[ $(sinfo -h -o %t 2>/dev/null) == idle ]]; do sleep 0.1; done

bash users.sh publish with.list
setpriv --reuid 2001 --regid 2001 --init-groups sbatch --chdir /home/ada --output out \
  --wrap 'id -un; until [ -e go ]; do sleep 0.1; done; srun id -un; echo finished'
until [[ -s /home/ada/out ]]; do sleep 0.1; done

bash users.sh publish without.list
unshare --mount bash -ec 'mount --bind compute /etc; mount -t tmpfs none /var/lib; bash users.sh follow'
touch /home/ada/go
until [[ -z $(squeue -h) ]]; do sleep 0.1; done
cp /home/ada/out job.out
