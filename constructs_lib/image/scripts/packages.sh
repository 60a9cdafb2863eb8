#!/bin/bash
# Installs the packages in "$@".

if is_ubuntu; then
  apt-get -o Acquire::Retries=3 update
  NEEDRESTART_SUSPEND=1 apt-get -o Acquire::Retries=3 -o DPkg::Lock::Timeout=600 install --yes "$@"
else
  dnf install --assumeyes "$@"
fi
