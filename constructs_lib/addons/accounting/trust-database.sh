#!/bin/bash
# Has slurmdbd check the database's certificate. pcluster writes slurmdbd.conf once, and leaves edits to it alone.
# Usage: trust-database.sh BUNDLE
set -euo pipefail

config=/opt/slurm/etc/slurmdbd.conf
bundle=/opt/slurm/etc/database-ca.pem
setting="StorageParameters=SSL_CA=$bundle"

# In an update that turns accounting on, pcluster has written the file by now.
if [[ ! -f $config ]]; then
  echo "$config does not exist, so this head node runs no slurmdbd." >&2
  exit 1
fi
if grep -i '^StorageParameters *=' "$config" | grep -vxF "$setting"; then
  echo "$config has StorageParameters already. Add SSL_CA to that line yourself, and do without ca_bundle." >&2
  exit 1
fi

# Not try-restart, which would leave a slurmdbd that has failed as it is.
cat >"$NODE_SCRIPT_UNDO" <<UNDO
[[ ! -f $config ]] || sed -i '\\|^$setting\$|d' $config
rm -f $bundle
! systemctl --quiet is-enabled slurmdbd || systemctl restart slurmdbd
UNDO

before=
if grep -qxF "$setting" "$config" && [[ -f $bundle ]]; then
  before=$(<"$bundle")
fi
[[ $before != "$(<"./$1")" ]] || exit 0
cat "./$1" >"$bundle"
chmod 644 "$bundle"
grep -qxF "$setting" "$config" || printf '\n%s\n' "$setting" >>"$config"
systemctl restart slurmdbd

# The restart succeeds even if slurmdbd cannot reach the database. It answers only once it has.
for _ in {1..60}; do
  /opt/slurm/bin/sacctmgr show clusters &>/dev/null && exit 0
  sleep 2
done
# A rollback runs no script, so it would leave accounting down.
if [[ -n $before ]]; then
  printf '%s\n' "$before" >"$bundle"
  systemctl restart slurmdbd
else
  bash "$NODE_SCRIPT_UNDO"
fi
echo "slurmdbd cannot reach the database with ca_bundle, and is set back. Give the bundle of the database's" \
  "authority and region. /var/log/slurmdbd.log has the error." >&2
exit 1
