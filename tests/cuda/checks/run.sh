#!/usr/bin/env bash
# Checks Tandem's CUDA back end on this machine's GPU.
#
#   ./run [FOLDER [STEP[=SECONDS]...]]
#
# With no steps it runs them all, in the order below and in under 8 minutes. A
# step's time limit follows its name, as in `ops=300`. WORKLOADS names those that
# `benchmarks` and `peers` time, with spaces between, and PRECISION is that of `peers`.
#
# Afterwards, in the time that is left, it runs the checks that failed again with
# each of the back end's shortcuts turned off. So the report says which is at fault.
#
# FOLDER, by default this one, gets a line in report.txt as each step starts and
# ends, and each step's output in logs/ as it is written. So a run that is cut
# off loses nothing. It goes on after a failure, and fails if any step did.
set -uo pipefail

# What a short loan of a GPU should not miss comes first.
defaults=(smoke=20 training=15 replay=20 recovery=10 shortcuts=25 large=20 benchmarks=45
  peers=100 memcheck=25 racecheck=30 ops=130)
deadline=470
shortcuts=(graphs graph_branches conv_as_matmul shared_launches row_fusion single_launch_sums
  deferred_checks half_tensor_cores)

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
check=$here/bin/gpu_check
folder=${1:-.}
report=$folder/report.txt
failed=0 running=() to_retry=()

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
  local count=$1 start=$SECONDS shard
  verdict=passed logs=()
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

# Usage: run_checks PROCESSES FILTER
# Notes the checks that failed. After a crash or a hang, that is the last to start.
run_checks() {
  local log tests
  attempt "$1" "$check" --gtest_filter="$2"
  [[ $verdict != passed ]] || return
  tests=$(for log in "${logs[@]}"; do
    awk '/^\[ RUN /{open=$4} /^\[ +OK /{open=""} /^\[ +FAILED /&&open{print open; open=""}
      END{if (open) print open}' "$log"
  done | sort -u | head -n 8 | paste -sd:)
  to_retry+=("$name $limit ${tests:-$2}")
}

retry() {
  local entry step most filter shortcut log status cures
  for entry in "${to_retry[@]}"; do
    read -r step most filter <<<"$entry"
    cures=
    # First with all of them on, or a check that only ran out of time would blame each.
    for shortcut in "" "${shortcuts[@]}"; do
      limit=$((deadline - SECONDS < most ? deadline - SECONDS : most))
      if ((limit < 1)); then
        note "$step: no time is left to go on retrying it"
        return
      fi
      log=$folder/logs/$step-again${shortcut:+-without-$shortcut}.txt
      TANDEM_CUDA_DISABLE=$shortcut timeout --kill-after=2 "$limit" \
        "$check" --gtest_filter="$filter" >"$log" 2>&1 &
      running=($!)
      wait $!
      status=$? running=()
      ((status == 0)) || continue
      cures=found
      note "$step: passes when it is run again${shortcut:+ without $shortcut}"
      [[ -n $shortcut ]] || break
    done
    [[ -n $cures ]] || note "$step: fails without each shortcut too"
  done
}

time_workloads() {
  local small="seed actor_critic mlp_gan wgan_gp cnn pointwise" pattern precision
  limit=$(((limit + 1) / 2))
  for precision in float32 bfloat16; do
    name=benchmarks-$precision pattern=${WORKLOADS:-dcgan resnet gpt${small:+ $small}} small=
    attempt 1 "$here/bin/steps" --device=cuda --precision=$precision --benchmark_min_time=0.2s \
      --benchmark_filter="^(${pattern// /|})/"
  done
}

# Tandem's own kernels are all called `kernel`. The last two tests run graphs.
sanitize() {
  local sanitizer
  if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer); then
    attempt 1 "$sanitizer" --tool "$name" --error-exitcode 1 --report-api-errors no \
      --kernel-name kne=kernel "$check" \
      --gtest_filter='Shortcuts.Rows*:Shortcuts.Long*:Ops.Fused*:Ops.Integers*:Replay.SurvivesMemory*:Replay.AGan*:Replay.FollowsAddresses*'
  else
    note "$name: skipped, as compute-sanitizer is not installed"
  fi
}

compare_with_pytorch() {
  local workloads
  read -ra workloads <<<"${WORKLOADS:-dcgan}"
  if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
    attempt 1 python3 "$here/peers/compare.py" "${workloads[@]}" --device=cuda \
      --steps="$here/bin/steps" --precision="${PRECISION:-float32}" --rounds=3 --seconds=0.2
  else
    note "$name: skipped, as python3 has no PyTorch that sees a GPU"
  fi
}

for entry in "${chosen[@]}"; do
  name=${entry%=*}
  limit=${limits[$name]}
  [[ $entry != *=* ]] || limit=${entry#*=}
  case $name in
    smoke | training | replay | recovery | shortcuts | large) run_checks 1 "${name^}.*" ;;
    benchmarks) time_workloads ;;
    peers) compare_with_pytorch ;;
    memcheck | racecheck) sanitize ;;
    ops) run_checks $(($(nproc) < 16 ? $(nproc) : 16)) 'Ops*' ;;
  esac
done
((${#@} < 2)) || deadline=$((SECONDS + 120)) # Chosen steps have no total to keep to.
retry
echo "The report is in $report."
exit "$failed"
