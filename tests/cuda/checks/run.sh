#!/usr/bin/env bash
# Checks Tandem's CUDA back end on this machine's GPU.
#
#   ./run [FOLDER [STEP[=SECONDS]...]]
#
# With no steps it runs them all, in the order below and in under 8 minutes. A
# step's time limit follows its name, as in `ops=300`. WORKLOADS names those that
# `benchmarks` and `peers` time, with spaces between.
#
# FOLDER, by default this one, gets a line in report.txt as each step starts and
# ends, and each step's output in logs/ as it is written. So a run that is cut
# off loses nothing. It goes on after a failure, and fails if any step did.
set -uo pipefail

# What a short loan of a GPU should not miss comes first.
defaults=(smoke=20 training=15 replay=20 recovery=15 large=25 benchmarks=35
  peers=170 memcheck=35 racecheck=40 ops=80)

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
check=$here/bin/gpu_check
folder=${1:-.}
report=$folder/report.txt
failed=0 running=()

declare -A limits
for entry in "${defaults[@]}"; do limits[${entry%=*}]=${entry#*=}; done
chosen=("${@:2}")
((${#chosen[@]} > 0)) || chosen=("${defaults[@]}")
for entry in "${chosen[@]}"; do
  if [[ ! $entry =~ ^([a-z]+)(=[1-9][0-9]*)?$ || ! -v limits[${BASH_REMATCH[1]}] ]]; then
    echo "'$entry' is not STEP or STEP=SECONDS. The steps are: ${defaults[*]}" >&2
    exit 2
  fi
done

mkdir -p "$folder/logs" && : >"$report" || exit
scratch=$(mktemp -d) || exit
trap 'kill "${running[@]}" 2>/dev/null; rm -rf "$scratch"' EXIT
export TANDEM_CACHE=$scratch/cache

# PyTorch's wheels bring the libraries, in a namespace package.
wheels=$(python3 -c 'import nvidia, os; print(":".join(map(os.path.dirname, nvidia.__path__)))' 2>/dev/null)
export TANDEM_CUDA_PATH=${TANDEM_CUDA_PATH:-}:$wheels
export CUDNN_LOGLEVEL_DBG=${CUDNN_LOGLEVEL_DBG:-1} CUDNN_LOGDEST_DBG=${CUDNN_LOGDEST_DBG:-stderr}
export PYTHONUNBUFFERED=1

note() { echo "$1" | tee -a "$report"; }

# Usage: attempt PROCESSES COMMAND...
# Runs the step called $name for at most $limit seconds. GoogleTest shares its
# tests out among the processes.
attempt() {
  local count=$1 start=$SECONDS verdict=passed shard logs=()
  note "$name: started"
  for ((shard = 0; shard < count; ++shard)); do
    logs+=("$folder/logs/$name-$shard.txt")
    GTEST_TOTAL_SHARDS=$count GTEST_SHARD_INDEX=$shard \
      timeout --kill-after=2 "$limit" "${@:2}" >"${logs[shard]}" 2>&1 &
    running+=($!)
  done
  for shard in "${!running[@]}"; do
    wait "${running[shard]}"
    case $?,$(grep -c "Device not supported" "${logs[shard]}") in
      0,*) ;;
      124,* | 137,*) verdict="FAILED (out of time)" failed=1 ;;
      *,[1-9]*) verdict="skipped, as compute-sanitizer refuses this device," ;;
      *) verdict=FAILED failed=1 ;;
    esac
  done
  running=()
  # All but the tests' progress and cuDNN's log.
  grep -hvE '^(\[( RUN  |       OK|-----|=====)|Running main|Note:|[EeIi]!|$)' "${logs[@]}" |
    head -n 200 | sed 's/^/    /' >>"$report"
  note "$name: $verdict in $((SECONDS - start)) s"
}

# Tandem's own kernels are all called `kernel`. The last two tests run graphs.
sanitize() {
  local sanitizer
  if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer); then
    attempt 1 "$sanitizer" --tool "$name" --error-exitcode 1 --report-api-errors no \
      --kernel-name kne=kernel "$check" \
      --gtest_filter='Ops.Fused*:Ops.Integers*:Replay.SurvivesMemory*:Replay.AGan*:Replay.FollowsAddresses*'
  else
    note "$name: skipped, as compute-sanitizer is not installed"
  fi
}

compare_with_pytorch() {
  local workloads
  read -ra workloads <<<"${WORKLOADS:-dcgan}"
  if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
    attempt 1 python3 "$here/peers/compare.py" "${workloads[@]}" --device=cuda \
      --steps="$here/bin/steps" --rounds=3 --seconds=0.2
  else
    note "$name: skipped, as python3 has no PyTorch that sees a GPU"
  fi
}

for entry in "${chosen[@]}"; do
  name=${entry%=*}
  limit=${limits[$name]}
  [[ $entry != *=* ]] || limit=${entry#*=}
  case $name in
    smoke | training | replay | recovery | large) attempt 1 "$check" --gtest_filter="${name^}.*" ;;
    benchmarks)
      pattern=${WORKLOADS:-seed actor_critic mlp_gan dcgan wgan_gp cnn pointwise}
      attempt 1 "$here/bin/steps" --device=cuda --benchmark_min_time=0.2s \
        --benchmark_filter="^(${pattern// /|})/"
      ;;
    peers) compare_with_pytorch ;;
    memcheck | racecheck) sanitize ;;
    ops) attempt $(($(nproc) < 12 ? $(nproc) : 12)) "$check" --gtest_filter='Ops*' ;;
  esac
done
echo "The report is in $report."
exit "$failed"
