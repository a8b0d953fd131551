#!/usr/bin/env bash
# Checks that the compiler names no device. What it must know of one belongs in
# DeviceLimits.
set -euo pipefail

names='is_cpu|is_cuda|DeviceType|Device::(cpu|cuda|best)|\b(cpu|cuda)::|"(tensor/cpu|cuda/)'
[[ -e compiler/optimize.cc ]]
if grep -RnE --include='*.cc' --include='*.h' --exclude='*_test.cc' "$names" compiler; then
  echo "The lines above name a device." >&2
  exit 1
fi
