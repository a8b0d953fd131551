#!/usr/bin/env bash
# Checks Tandem's CUDA back end on this machine's GPU.
#
#   ./run [FOLDER [STEP[=SECONDS]...]]
#
# With no steps it runs them all, in the order below and in under 8 minutes. Each
# then has its own seconds and what the earlier ones left. A chosen step has only its
# own, or those that follow its name, as in `ops=300`. DEADLINE ends any run after that
# many seconds. WORKLOADS names those that `benchmarks` and `peers` time, with spaces
# between, and PRECISION is that of `peers`: bfloat16, or float32.
#
# In the time that is left, it runs the checks that failed again with each of the
# back end's shortcuts turned off. So the report says which is at fault.
#
# FOLDER, by default this one, gets a line in report.txt as each step starts and
# ends, and each step's output in logs/ as it is written. So a run that is cut
# off loses nothing. It goes on after a failure, and fails if any step did.
set -uo pipefail

# The timings come last: they can use whatever the checks leave, and mean little if those fail.
defaults=(smoke=15 training=8 replay=12 recovery=8 shortcuts=18 attention=30 large=18 full=20
  ops=75 memcheck=15 racecheck=20 benchmarks=50 peers=155)
grace=2 # Seconds between asking a command to end and killing it.
total=475 # No less than all those seconds, with the grace of each step.
shortcuts=(graphs graph_branches conv_as_matmul shared_launches row_fusion single_launch_sums
  deferred_checks half_tensor_cores fused_attention)
real_size="dcgan64 resnet50 gpt2"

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
is_whole_run=$(($# < 2))
if [[ ! ${DEADLINE:-1} =~ ^[1-9][0-9]*$ ]]; then
  echo "DEADLINE is '$DEADLINE', and not a number of seconds." >&2
  exit 2
fi
deadline=${DEADLINE:-$((is_whole_run ? total : 1 << 30))}

mkdir -p "$folder/logs" && : >"$report" || exit
scratch=$(mktemp -d) || exit
trap 'kill "${running[@]}" 2>/dev/null; rm -rf "$scratch"' EXIT
export TANDEM_CACHE=$scratch/cache

note() { echo "$1" | tee -a "$report"; }

# Sets $limit to the seconds that a command may take if it must be dead by $ends.
# Fails if there are none.
has_time() {
  limit=$(((ends < deadline ? ends : deadline) - grace - SECONDS))
  ((limit > 0))
}

# Usage: start LOG COMMAND...
# Every command starts here, in the background, so that none outlives $limit and its grace.
start() {
  timeout --kill-after="$grace" "$limit" "${@:2}" >"$1" 2>&1 &
  running+=($!)
}

# Usage: finish LOG COMMAND...
finish() {
  local status
  start "$@"
  wait $!
  status=$? running=()
  return "$status"
}

is_timeout() { (($1 == 124 || $1 == 137)); }

# PyTorch's wheels bring the libraries, in a namespace package.
wheels='' ends=$((SECONDS + 5 + grace))
if has_time && finish "$scratch/wheels" \
  python3 -c 'import nvidia, os; print(":".join(map(os.path.dirname, nvidia.__path__)))'; then
  wheels=$(tail -n 1 "$scratch/wheels")
fi
export TANDEM_CUDA_PATH=${TANDEM_CUDA_PATH:-}:$wheels
export CUDNN_LOGLEVEL_DBG=${CUDNN_LOGLEVEL_DBG:-1} CUDNN_LOGDEST_DBG=${CUDNN_LOGDEST_DBG:-stderr}
export PYTHONUNBUFFERED=1

# Usage: attempt PROCESSES COMMAND...
# Runs the step called $name until $ends at most. GoogleTest shares its tests out
# among the processes.
attempt() {
  local count=$1 began=$SECONDS shard
  verdict=passed logs=()
  if ! has_time; then
    failed=1
    note "$name: FAILED, as no time was left for it"
    return 1
  fi
  note "$name: started"
  for ((shard = 0; shard < count; ++shard)); do
    logs+=("$folder/logs/$name-$shard.txt")
    GTEST_TOTAL_SHARDS=$count GTEST_SHARD_INDEX=$shard start "${logs[shard]}" "${@:2}"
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
  note "$name: $verdict in $((SECONDS - began)) s"
}

# Usage: run_checks PROCESSES FILTER
# Notes the checks that failed. After a crash or a hang, that is the last to start.
run_checks() {
  local log tests
  attempt "$1" "$check" --gtest_filter="$2" || return
  [[ $verdict != passed ]] || return
  tests=$(for log in "${logs[@]}"; do
    awk '/^\[ RUN /{open=$4} /^\[ +OK /{open=""} /^\[ +FAILED /&&open{print open; open=""}
      END{if (open) print open}' "$log"
  done | sort -u | head -n 8 | paste -sd:)
  to_retry+=("$name $own ${tests:-$2}")
}

# Usage: retry_step STEP SECONDS FILTER
# Fails if $ends comes before it has tried everything.
retry_step() {
  local step=$1 most=$2 shortcut status cures=
  # First with all of them on, or a check that only ran out of time would blame each.
  for shortcut in "" "${shortcuts[@]}"; do
    has_time || return
    ((limit <= most)) || limit=$most
    TANDEM_CUDA_DISABLE=$shortcut finish \
      "$folder/logs/$step-again${shortcut:+-without-$shortcut}.txt" "$check" --gtest_filter="$3"
    status=$?
    if is_timeout "$status" && ((limit < most)); then return 1; fi
    ((status == 0)) || continue
    cures=found
    note "$step: passes when it is run again${shortcut:+ without $shortcut}"
    [[ -n $shortcut ]] || break
  done
  [[ -n $cures ]] || note "$step: fails without each shortcut too"
}

# Leaves in $to_retry what it had no time for.
retry() {
  local entry step most filter unfinished=()
  for entry in "${to_retry[@]}"; do
    read -r step most filter <<<"$entry"
    retry_step "$step" "$most" "$filter" || unfinished+=("$entry")
  done
  to_retry=("${unfinished[@]}")
}

# Usage: time_part NAME PERCENT WORKLOADS MODES FLAG...
# It may take that share of the time that the step has left.
time_part() {
  local name=benchmarks-$1 ends=$((SECONDS + grace + ((ends - grace - SECONDS) * $2 + 99) / 100))
  attempt 1 "$here/bin/steps" --device=cuda --benchmark_min_time=0.2s \
    --benchmark_filter="^(${3// /|})/($4)" "${@:5}"
}

time_workloads() {
  local small="seed actor_critic mlp_gan wgan_gp cnn pointwise" both="eager|compiled"
  if [[ -n ${WORKLOADS:-} ]]; then
    time_part float32 50 "$WORKLOADS" "$both" --precision=float32
    time_part bfloat16 100 "$WORKLOADS" "$both" --precision=bfloat16
    return
  fi
  # A real-size step is long, so fewer go between two waits. `peers` times them eagerly too.
  time_part real-size-bfloat16 40 "$real_size" compiled --precision=bfloat16 --wait_every=5
  time_part real-size-float32 55 "$real_size" compiled --precision=float32 --wait_every=5
  time_part float32 65 "dcgan resnet gpt $small" "$both" --precision=float32
  time_part bfloat16 100 "dcgan resnet gpt" "$both" --precision=bfloat16
}

# Tandem's own kernels are all called `kernel`. The last two tests run graphs.
sanitize() {
  local sanitizer
  if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin type -P compute-sanitizer); then
    attempt 1 "$sanitizer" --tool "$name" --error-exitcode 1 --report-api-errors no \
      --kernel-name kne=kernel "$check" \
      --gtest_filter='Shortcuts.Rows*:Shortcuts.Long*:Ops.Fused*:Ops.Integers*:Attention.AQueryThatSees*:Attention.BlocksOf*:Kernels.Ragged*:Kernels.Rows*:Kernels.Scans*:Kernels.Cross*:Kernels.Pools*:Kernels.Conv*:Replay.SurvivesMemory*:Replay.AGan*:Replay.FollowsAddresses*'
  else
    note "$name: skipped, as compute-sanitizer is not installed"
  fi
}

compare_with_pytorch() {
  local workloads
  read -ra workloads <<<"${WORKLOADS:-$real_size}"
  if has_time; then
    finish "$scratch/torch" python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'
    case $? in
      0 | 124 | 137) has_time ;;
      *) note "$name: skipped, as python3 has no PyTorch that sees a GPU" && return ;;
    esac
  fi
  # It stops a little early, to print its table. No one cell may take most of the time.
  attempt 1 python3 "$here/peers/compare.py" "${workloads[@]}" --device=cuda \
    --steps="$here/bin/steps" --precision="${PRECISION:-bfloat16}" --rounds=1 --seconds=0.5 \
    --total=$((limit > 4 ? limit - 3 : 1)) --limit=$((limit / 5 + 1))
}

ends=0
for entry in "${chosen[@]}"; do
  name=${entry%=*}
  own=${limits[$name]}
  [[ $entry != *=* ]] || own=${entry#*=}
  # What the checks left goes to their retries before it goes to the timings.
  if ((is_whole_run)) && [[ $name == benchmarks ]]; then retry; fi
  # SECONDS is rounded down, so a chosen step gets one more, and never has none.
  ends=$(((is_whole_run ? ends : SECONDS + 1) + own + grace))
  case $name in
    smoke | training | replay | recovery | shortcuts | large) run_checks 1 "${name^}.*" ;;
    # cuDNN compiles a kernel for each of some 80 plans, in half a second each.
    attention) run_checks $(($(nproc) < 8 ? $(nproc) : 8)) 'Attention*' ;;
    full) run_checks 1 'FullCard.*' ;;
    ops) run_checks $(($(nproc) < 16 ? $(nproc) : 16)) 'Ops*:Kernels*' ;;
    memcheck | racecheck) sanitize ;;
    benchmarks) time_workloads ;;
    peers) compare_with_pytorch ;;
  esac
done
ends=$((is_whole_run ? deadline : SECONDS + 120))
retry
for entry in "${to_retry[@]}"; do note "${entry%% *}: no time is left to go on retrying it"; done
echo "The report is in $report."
exit "$failed"
