#!/usr/bin/env bash
# Unpacks the GPU bundle and runs its script as a user would.
#
#   bundle_test.sh BUNDLE                        with checks that fail or hang
#   bundle_test.sh BUNDLE GPU_CHECK STEPS        with these emulated binaries
set -euo pipefail

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

(($(stat -Lc %s "$1") <= 45 << 20)) || fail "the bundle is over 45 MiB"
tar -C "$TEST_TMPDIR" -xzf "$1"
root=$TEST_TMPDIR/gpu_check
out=$TEST_TMPDIR/out
report=$out/report.txt

if ldd "$root"/bin/* | grep -E "lib(dnnl|absl|hwy|stdc|gtest|benchmark|gomp)" | grep -vF "=> $root/"; then
  fail "those libraries are not in the bundle"
fi
[[ $("$root/bin/gpu_check" --gtest_list_tests) == *Replay.* ]] || fail "the checks do not start"

export PATH=/usr/bin:/bin CUDA_HOME=/nowhere WORKLOADS=seed
run() { "$root/run" "$out" "$@"; }

# Usage: stand_in CASES
# Replaces both binaries with a script that has these cases for its arguments.
stand_in() {
  printf '#!/bin/sh\necho "ran $*"\ncase "$*" in %s ;; esac\n' "$1" >"$root/bin/gpu_check"
  cp "$root/bin/gpu_check" "$root/bin/steps"
}

if (($# > 1)); then
  install -m 755 "$2" "$root/bin/gpu_check"
  install -m 755 "$3" "$root/bin/steps"
  "$root/run" "$out" smoke=300 shortcuts=300 &
  until grep -qs "RUN.*Shortcuts" "$out/logs/shortcuts-0.txt"; do sleep 0.1; done
  kill $!
  wait $! || true
  grep -q "^smoke: passed" "$report" || fail "a run that was killed lost its report"
  grep -q PASSED "$out/logs/smoke-0.txt" || fail "a run that was killed lost its logs"
  # An emulator is slower than a GPU.
  run {smoke,training,replay,recovery,shortcuts,benchmarks,ops}=600 || fail "$(<"$report")"
  grep -q "Device: an emulator" "$report" || fail "the report does not name the device"
  grep -q "seed/compiled" "$report" || fail "the report has no benchmark"
  exit
fi

# Usage: stand_in_python CASES
stand_in_python() {
  mkdir -p "$TEST_TMPDIR/python"
  printf '#!/bin/sh\ncase "$*" in %s ;; *) echo "ran $*" ;; esac\n' "$1" >"$TEST_TMPDIR/python/python3"
  chmod +x "$TEST_TMPDIR/python/python3"
}
PATH=$TEST_TMPDIR/python:$PATH

setting() { sed -n "s/^$1=\([0-9]*\).*/\1/p" "$root/run"; }
sum=0
for entry in $(run unknown 2>&1 | sed 's/.*The steps are: //'); do
  sum=$((sum + ${entry#*=} + $(setting grace)))
done
((0 < sum && sum <= $(setting total))) || fail "the steps may take $sum s, which is past the deadline"
(($(setting total) + 2 < 8 * 60)) || fail "a whole run may take 8 minutes"

stand_in_python '-c*) exit 1'
stand_in '*Smoke*) exit 1'
if run; then fail "a failed step went unreported"; fi
grep -q "^smoke: FAILED" "$report" || fail "the report lacks the failure"
grep -q "^ops: passed" "$report" || fail "it stopped at the failure"
grep -qF "ran --gtest_filter=Replay.*" "$report" || fail "the report lacks the output"
grep -q "^smoke: fails without each shortcut too" "$report" || fail "the failure was not retried"
[[ $(<"$report") == *"smoke: fails without"*"benchmarks-float32: started"* ]] ||
  fail "the timings could have taken the retries' time"
[[ -e $out/logs/smoke-again-without-fused_attention.txt ]] || fail "fused attention was not suspected"
for filter in 'Attention*' 'FullCard.*'; do
  grep -qF "ran --gtest_filter=$filter" "$report" || fail "$filter was not run"
done
grep -q "^peers: skipped" "$report" || fail "it compared without PyTorch"

# shellcheck disable=SC2016  # The stand-in expands it.
stand_in '*Shortcuts.\*) printf "[ RUN      ] Shortcuts.A\n[       OK ] Shortcuts.A\n[ RUN      ] Shortcuts.B\n"; exit 1 ;;
  *=Shortcuts.B) [ "$TANDEM_CUDA_DISABLE" = row_fusion ]'
if run shortcuts; then fail "a retry hid a failure"; fi
[[ $(grep without "$report") == "shortcuts: passes when it is run again without row_fusion" ]] ||
  fail "the report does not say which shortcut is at fault"

WORKLOADS='' run benchmarks
for precision in float32 bfloat16; do
  for workloads in 'dcgan|resnet|gpt' 'dcgan64|resnet50|gpt2'; do
    grep -q -- "($workloads.*--precision=$precision" "$report" ||
      fail "$workloads is not timed in $precision"
  done
done

stand_in '*gpt2*bfloat16*) exec sleep 30'
if WORKLOADS='' run benchmarks=8; then fail "a benchmark that hung went unreported"; fi
[[ $(grep -c "^benchmarks.*: passed" "$report") == 3 ]] || fail "a benchmark that hung cost others"

stand_in_python '-c*) exit 0'
WORKLOADS='' run peers
grep -q "compare.py dcgan64 resnet50 gpt2 .*--precision=bfloat16" "$report" ||
  fail "the real sizes are not compared"
PRECISION=float32 run peers
grep -q "compare.py seed .*--precision=float32" "$report" || fail "the peers' settings are ignored"

stand_in_python '*compare.py*) echo "gpt2, PyTorch eager: 50 ms"; exec sleep 30'
if run peers=2; then fail "a comparison outlived its limit"; fi
grep -q "PyTorch eager: 50 ms" "$report" || fail "a comparison that hung lost its results"

# These ignore the request to end.
stand_in_python '*) trap "" TERM; exec sleep 300'
stand_in '*Smoke*) exit 1 ;; *) trap "" TERM; exec sleep 300'
began=$SECONDS
if DEADLINE=16 run; then fail "a run that met its deadline passed"; fi
((SECONDS - began <= 16 + 3)) || fail "a run with a deadline of 16 s took $((SECONDS - began))"
grep -q "^training: FAILED (out of time)" "$report" || fail "a check that must be killed is not reported"
grep -q "^peers: FAILED, as no time was left" "$report" || fail "a step that never ran is not reported"
grep -q "^smoke: no time is left to go on" "$report" || fail "a retry that never ran is not reported"
if DEADLINE=soon run 2>/dev/null; then fail "a bad deadline was accepted"; fi
stand_in_python '-c*) exit 1'

# shellcheck disable=SC2016
stand_in '*Replay*) [ -z "${TANDEM_CUDA_DISABLE-unset}" ] || exec sleep 30'
if run replay=1 training; then fail "a step outlived its limit"; fi
[[ $(grep -E "^[a-z]+: [^s]" "$report") == "replay: FAILED (out of time)"*"training: passed"* ]] ||
  fail "the chosen steps did not run in order"
! grep -q without "$report" || fail "a shortcut was blamed for a step that ran out of time"
! grep -q smoke "$report" || fail "a step ran that was not chosen"
if run smoke=soon 2>/dev/null; then fail "a bad limit was accepted"; fi

rm -r "$out"
"$root/run" "$out" &
until grep -qs "^ran" "$out/logs/replay-0.txt"; do sleep 0.1; done
kill $!
wait $! || true
grep -q "^training: passed" "$report" || fail "a run that was killed lost its report"
[[ $(tail -n 1 "$report") == "replay: started" ]] || fail "the report does not say where it stopped"
