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

cat >"$NODE_SCRIPT_UNDO" <<UNDO
[[ ! -f $config ]] || sed -i '\\|^$setting\$|d' $config
rm -f $bundle
systemctl try-restart slurmdbd
UNDO

if grep -qxF "$setting" "$config" && [[ -f $bundle && $(<"$bundle") == "$(<"./$1")" ]]; then
  exit 0
fi
cat "./$1" >"$bundle"
chmod 644 "$bundle"
grep -qxF "$setting" "$config" || printf '\n%s\n' "$setting" >>"$config"
systemctl restart slurmdbd
