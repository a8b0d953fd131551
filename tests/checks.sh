# shellcheck shell=bash
# What the tests of whole programs share.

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

# Usage: wait_for FILE
wait_for() {
  local try
  for ((try = 0; try < 1200; ++try)); do
    [[ ! -e $1 ]] || return 0
    sleep 0.05
  done
  fail "$1 did not appear"
}

# Makes the folder `data`, of 70 images: one batch of 64 and a short one.
make_idx_data() {
  local split
  mkdir data
  seq 100000 >numbers
  for split in train t10k; do
    { printf '\0\0\10\3\0\0\0\106\0\0\0\34\0\0\0\34' && head -c $((70 * 784)) numbers; } \
      >"data/$split-images-idx3-ubyte"
    { printf '\0\0\10\1\0\0\0\106' && head -c 70 /dev/zero; } >"data/$split-labels-idx1-ubyte"
  done
}
