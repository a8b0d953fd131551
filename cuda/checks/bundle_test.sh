#!/usr/bin/env bash
# Unpacks the GPU bundle and runs its script as a user would.
#
#   bundle_test.sh BUNDLE                        with a check that fails
#   bundle_test.sh BUNDLE GPU_CHECK STEPS        with these emulated binaries
set -euo pipefail

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

(($(stat -Lc %s "$1") <= 45 << 20)) || fail "the bundle is over 45 MiB"
tar -C "$TEST_TMPDIR" -xzf "$1"
root=$TEST_TMPDIR/gpu_check
report=$TEST_TMPDIR/out/report.txt

if ldd "$root"/bin/* | grep -E "lib(dnnl|absl|hwy|stdc|gtest|benchmark|gomp)" | grep -vF "=> $root/"; then
  fail "those libraries are not in the bundle"
fi
[[ $("$root/bin/gpu_check" --gtest_list_tests) == *Replay.* ]] || fail "the checks do not start"

run() { PATH=/usr/bin:/bin CUDA_HOME=/nowhere WORKLOADS=seed "$root/run" "$TEST_TMPDIR/out"; }

if (($# > 1)); then
  install -m 755 "$2" "$root/bin/gpu_check"
  install -m 755 "$3" "$root/bin/steps"
  run || fail "$(<"$report")"
  grep -q "Device: an emulator" "$report" || fail "the report does not name the device"
  grep -q "seed/compiled" "$report" || fail "the report has no benchmark"
else
  printf '#!/bin/sh\necho "ran $*"\ncase "$*" in *Smoke*) exit 1 ;; esac\n' >"$root/bin/gpu_check"
  cp "$root/bin/gpu_check" "$root/bin/steps"
  if run; then fail "a failed step went unreported"; fi
  grep -q "^1\..*FAILED" "$report" || fail "the report lacks the failure"
  grep -q "^5\. Training: passed" "$report" || fail "it stopped at the failure"
  grep -qF "ran --gtest_filter=Replay.*" "$report" || fail "the report lacks the output"
fi
