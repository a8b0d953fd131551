#!/usr/bin/env bash
# Runs nccl_test.cc on two ranks.
set -euo pipefail

# shellcheck source=nn/distributed/tests/launching.sh
source nn/distributed/tests/launching.sh
job=("${mpirun[@]}" -n 2 "$PWD/nn/distributed/tests/gpu_ranks")
cd "$TEST_TMPDIR"

GTEST_FILTER='Nccl.*' "${job[@]}" | tee log
! grep -q SKIPPED log || exit 0 # There is no NVRTC.

# The test catches the error and passes, and the job fails all the same.
for failure in Error Silence SilenceWhileJoining; do
  XML_OUTPUT_FILE='' GTEST_FILTER=NcclFailure.$failure TANDEM_DISTRIBUTED_TIMEOUT=5 \
    expect_error "has aborted its work" "${job[@]}"
  expect_in log "PASSED"
  ! grep FAILED log || fail "$failure"
done
