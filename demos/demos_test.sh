#!/usr/bin/env bash
# Runs each demo as a user would, for a few steps, on a small data set.
set -euo pipefail

demos=$PWD/demos
cd "$TEST_TMPDIR"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Usage: expect_in FILE TEXT
expect_in() {
  grep -qaF -- "$2" "$1" || fail "$1 lacks '$2': $(head -c 2000 "$1")"
}

# Usage: expect_error TEXT COMMAND...
expect_error() {
  local status=0
  "${@:2}" >log 2>&1 || status=$?
  ((status == 1)) || fail "status $status from ${*:2}"
  expect_in log "$1"
}

# 70 images, so that an epoch is one batch of 64 and a short one.
mkdir data
seq 100000 >numbers
for split in train t10k; do
  { printf '\0\0\10\3\0\0\0\106\0\0\0\34\0\0\0\34' && head -c $((70 * 784)) numbers; } \
    >"data/$split-images-idx3-ubyte"
  { printf '\0\0\10\1\0\0\0\106' && head -c 70 /dev/zero; } >"data/$split-labels-idx1-ubyte"
done

for gan in dcgan wgan_gp; do
  "$demos/$gan" --device=cpu --data=data --epochs=3 --out="$gan/compiled" >log
  # One plan for the first step, one for a whole batch and one for a short one.
  expect_in log "calls: 6, compilations: 3,"
  expect_in log "Training on cpu"
  expect_in log "graph breaks: 0"
  expect_in "$gan/compiled/samples.png" PNG
  expect_in "$gan/compiled/samples.npy" "(2000, 1, 28, 28"
  expect_in "$gan/compiled/metrics.csv" "step,epoch,d_loss,g_loss"
  [[ $(tail -n 1 "$gan/compiled/metrics.csv") == 6,3,* ]] || fail "$gan ran other than 6 steps"
  "$demos/$gan" --device=cpu --data=data --steps=6 --mode=eager --out="$gan/eager" >log
  cmp "$gan"/{compiled,eager}/metrics.csv
done
"$demos/dcgan" --device=cpu --data=data --steps=6 --seed=1 --out=reseeded >log
if cmp -s {dcgan/compiled,reseeded}/samples.npy; then fail "--seed changes nothing"; fi

# Every label is 0, which a few steps are enough to learn.
"$demos/classifier" --device=cpu --data=data --steps=8 --out=classifier --profile >log
expect_in log "conv_weight_grad [64, 64, 14, 14] [64, 32, 14, 14]"
expect_in classifier/trace.json '"name":"matmul'
expect_in log "Test accuracy: 100.00%"

"$demos/alternating_backward" --device=cpu >log
[[ $(grep -c "The gradients equal eager's" log) == 4 ]] || fail "a comparison is missing"
expect_in log "from matmul, argument 0 -- detached"

expect_error "--device" "$demos/dcgan" --device=tpu
expect_error "--mode" "$demos/dcgan" --mode=fast
expect_error "$PWD/nowhere" "$demos/dcgan" --data=nowhere
truncate -s 1000 data/train-images-idx3-ubyte
expect_error "train-images-idx3-ubyte is cut off" "$demos/dcgan" --data=data
