#!/bin/bash
# Lists what this machine has, as NAME="value" lines. Several versions are separated by spaces.

on_one_line() {
  sort -uV | paste -sd ' '
}

installed_versions() {
  local path
  echo "KERNEL=\"$(uname -r)\""
  echo "DRIVER=\"$(driver_kind)\""
  echo "DRIVER_VERSION=\"$(modinfo -F version nvidia 2>/dev/null)\""
  echo "CUDA=\"$(for path in /usr/local/cuda-*.*/bin/nvcc; do
    path=${path#/usr/local/cuda-}
    echo "${path%%/*}"
  done | on_one_line)\""
  echo "NCCL=\"$(for path in /usr/{local/cuda-*.*/{lib,lib64,targets/*/lib},local/lib,lib64,lib/*-linux-gnu}/libnccl.so.*.*; do
    if [[ -e $path ]]; then echo "${path##*.so.}"; fi
  done | on_one_line)\""
}
