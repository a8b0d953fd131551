#!/usr/bin/env bash
# Checks Tandem's CUDA back end on this machine's GPU, in under 8 minutes.
#
#   ./run [FOLDER]
#
# It writes FOLDER/report.txt, by default here, goes on after a failure, and fails
# if any step did. Each step is a process of its own, with a time limit.
set -uo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
mkdir -p "${1:-.}" || exit
report=${1:-.}/report.txt
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
export TANDEM_CACHE=$scratch/cache
check=$here/bin/gpu_check
summary=() failed=0

# PyTorch's wheels bring the libraries, in a namespace package.
wheels=$(python3 -c 'import nvidia, os; print(":".join(map(os.path.dirname, nvidia.__path__)))' 2>/dev/null)
export TANDEM_CUDA_PATH=${TANDEM_CUDA_PATH:-}:$wheels

note() {
  summary+=("$1")
  echo "$1"
}

# Usage: step TITLE SECONDS PROCESSES COMMAND...
# GoogleTest shares its tests out among the processes.
step() {
  local title=$1 limit=$2 count=$3 start=$SECONDS verdict=passed shard jobs=()
  for ((shard = 0; shard < count; ++shard)); do
    GTEST_TOTAL_SHARDS=$count GTEST_SHARD_INDEX=$shard \
      timeout --kill-after=2 "$limit" "${@:4}" >"$scratch/$shard.log" 2>&1 &
    jobs+=($!)
  done
  echo "== $title" >>"$scratch/details"
  for shard in "${!jobs[@]}"; do
    wait "${jobs[shard]}"
    case $?,$(grep -c "Device not supported" "$scratch/$shard.log") in
      0,*) ;;
      124,* | 137,*) verdict="FAILED (out of time)" failed=1 ;;
      *,[1-9]*) verdict="skipped, as compute-sanitizer refuses this device," ;;
      *) verdict=FAILED failed=1 ;;
    esac
    head -c 200000 "$scratch/$shard.log" >>"$scratch/details"
  done
  note "$title: $verdict in $((SECONDS - start)) s"
}

processes=$(($(nproc) < 12 ? $(nproc) : 12))
step "1. Libraries, copies, one kernel" 25 1 "$check" --gtest_filter='Smoke.*'
step "2. Ops against references and the CPU" 130 "$processes" "$check" --gtest_filter='Ops*'
step "3. Graph replay" 40 1 "$check" --gtest_filter='Replay.*'

sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer)
for tool in memcheck racecheck; do
  if [[ -z $sanitizer ]]; then
    note "4. $tool: skipped, as compute-sanitizer is not installed"
  else
    step "4. $tool" 35 1 "$sanitizer" --tool "$tool" --error-exitcode 1 \
      --report-api-errors no --kernel-name kne=kernel "$check" \
      --gtest_filter='Ops.Fused*:Ops.Integers*:Replay.SurvivesMemory*'
  fi
done

step "5. Training" 15 1 "$check" --gtest_filter='Training.*'
step "5. Benchmarks" 50 1 "$here/bin/steps" --device=cuda --benchmark_min_time=0.2s \
  --benchmark_filter="${WORKLOADS:-.}"
if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
  step "5. dcgan beside PyTorch" 120 1 python3 "$here/peers/compare.py" dcgan --device=cuda \
    --steps="$here/bin/steps" --rounds=3 --seconds=0.5
else
  note "5. dcgan beside PyTorch: skipped, as python3 has no PyTorch that sees a GPU"
fi

printf '%s\n' "${summary[@]}" "" | cat - "$scratch/details" >"$report.new" && mv "$report.new" "$report" || exit
echo "The report is in $report."
exit "$failed"
