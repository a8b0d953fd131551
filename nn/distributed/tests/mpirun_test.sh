#!/usr/bin/env bash
# Starts real ranks on one host.
set -euo pipefail

# shellcheck source=nn/distributed/tests/launching.sh
source nn/distributed/tests/launching.sh
ranks=$PWD/nn/distributed/tests/ranks
cd "$TEST_TMPDIR"

"${mpirun[@]}" -n 2 "$ranks"
"${mpirun[@]}" -n 3 "$ranks"
GTEST_FILTER='*AnyNumberOfRanks' "$ranks"
GTEST_FILTER='*AnyNumberOfRanks:*Bfloat16*' SEND_BFLOAT16=1 "${mpirun[@]}" -n 2 "$ranks"

expect_error "the last rank gave up" "${mpirun[@]}" -n 2 "$ranks" throw
expect_error "an exception" "${mpirun[@]}" -n 2 "$ranks" throw_quietly
expect_error "but rank 1 is at its end" "${mpirun[@]}" -n 2 "$ranks" leave
expect_error "has other tensors than rank" "${mpirun[@]}" -n 2 "$ranks" differ
"${mpirun[@]}" -n 2 "$ranks" exit
TANDEM_DISTRIBUTED_TIMEOUT=soon expect_error 'seconds, but is "soon"' "$ranks"
SLURM_STEP_NUM_TASKS=2 expect_error "srun --mpi=pmix" "$ranks"
TANDEM_MPI_LIBRARY=absent.so expect_error "cannot load Open MPI" "${mpirun[@]}" -n 1 "$ranks"

(
  export TANDEM_DISTRIBUTED_TIMEOUT=0.5
  expect_error "all_reduce: rank 2 did not answer" "${mpirun[@]}" -n 3 "$ranks" dawdle
  expect_in log "Every rank is running"
  expect_error "all_reduce: rank 2 did not answer" "${mpirun[@]}" -n 3 "$ranks" stop
  expect_in log "A process has stopped"
  expect_error "all_reduce: rank 1 did not answer" "${mpirun[@]}" -n 2 "$ranks" swallow
  "${mpirun[@]}" -n 2 "$ranks" outstay
  expect_error "start: rank 1 did not answer" "${mpirun[@]}" -n 1 "$ranks" : -n 1 sleep 100
)

make_idx_data
train=("${mpirun[@]}" -n 2 "$dcgan" --device=cpu --data=data --image_size=8 --out=out)
"${train[@]}" --steps=1000000 --checkpoint_every=2 >training 2>&1 &
wait_for out/metrics.csv
expect_error "in use by another run" "${train[@]}" --steps=1
kill -TERM $!
if wait $!; then fail "a job that was told to stop reports success"; fi
"${train[@]}" --steps=$(($(wc -l <out/metrics.csv) + 4)) --resume >log
expect_in log "Resumed after step"
