#!/usr/bin/env bash
# Starts two real ranks, which talk through shared memory alone.
set -euo pipefail

# shellcheck source=tests/checks.sh
source tests/checks.sh
ranks=$PWD/nn/distributed/ranks dcgan=$PWD/demos/dcgan_parallel
mpirun=("$(readlink -f "$1")" -n 2 --allow-run-as-root --oversubscribe --bind-to none
  --timeout 100 --mca pml ob1 --mca btl "self,sm")
export OMP_NUM_THREADS=1 HOME=$TEST_TMPDIR
cd "$TEST_TMPDIR"

"${mpirun[@]}" "$ranks"

expect_error "rank 1 gave up" "${mpirun[@]}" "$ranks" throw
expect_error "but rank 1 is at its end" "${mpirun[@]}" "$ranks" leave
expect_error "has other tensors than rank" "${mpirun[@]}" "$ranks" differ

# Killing one rank ends the job, which then goes on as if nothing had happened.
make_idx_data
train=("${mpirun[@]}" "$dcgan" --device=cpu --data=data --image_size=8)
"${train[@]}" --steps=1000000 --checkpoint_every=2 --out=killed >log 2>&1 &
wait_for killed/metrics.csv
expect_error "in use by another run" "${train[@]}" --steps=1 --out=killed
read -r _ second _ <<<"$(cat /proc/$!/task/*/children)"
kill -KILL "$second"
if wait $!; then fail "the job survived the loss of a rank"; fi
expect_in log "signal 9"

steps=$(($(wc -l <killed/metrics.csv) + 4))
"${train[@]}" --steps=$steps --out=killed --resume >log
expect_in log "Resumed after step"
"${train[@]}" --steps=$steps --out=unbroken >log
cmp {killed,unbroken}/samples.npy
cmp {killed,unbroken}/checkpoint.safetensors
