#!/bin/bash
# Installs Miniforge, unless the directory has a conda already.
# Usage: install-conda.sh DIRECTORY
set -euo pipefail
umask 022

directory=$1
unfinished=$directory/.unfinished

if [[ -x $directory/bin/conda && ! -e $unfinished ]]; then
  echo "$directory has conda already."
  exit
fi

read -r checksum path < <(grep -- "-$(uname -m).sh$" installers.txt)
curl --fail --silent --show-error --location --retry 3 --connect-timeout 10 --max-time 300 \
  --output miniforge.sh "https://github.com/conda-forge/miniforge/releases/download/$path"
sha256sum --check <<<"$checksum  miniforge.sh"

mkdir -p "$directory"
touch "$unfinished"
bash miniforge.sh -b -u -p "$directory"
rm "$unfinished"
