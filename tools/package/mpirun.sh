#!/usr/bin/env bash
# Runs Open MPI's mpirun with these arguments, and sees to it that a job that has
# lost a host ends, and fails. On its own, mpirun goes on waiting for a host that
# it cannot reach, or gives up on it and exits with status 0.
#
# It is the package's bin/mpirun. TANDEM_MPI_PREFIX names another Open MPI 5.
set -uo pipefail

prefix=${TANDEM_MPI_PREFIX:-$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")/lib/openmpi}
export OPAL_PREFIX=$prefix PRTE_PREFIX=$prefix PMIX_PREFIX=$prefix

# Open MPI refuses root by default, and in a container there is often no one else.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# The package's hwloc has no libxml2.
export HWLOC_LIBXML=0 PRTE_MCA_prte_launch_agent=${PRTE_MCA_prte_launch_agent:-env HWLOC_LIBXML=0 prted}

# Ranks on other hosts get these variables too.
options=()
for name in OPAL_PREFIX OMP_NUM_THREADS TANDEM_DISTRIBUTED_TIMEOUT TANDEM_MPI_LIBRARY; do
  [[ ! -v $name ]] || options+=(-x "$name")
done

# If no rank is on this side of a cut, only TCP's keepalive can notice it. That is
# set to take a little longer than the ranks' own limit, in at most 127 probes.
limit=600
[[ ! ${TANDEM_DISTRIBUTED_TIMEOUT:-} =~ ^([0-9]{1,6})(\.[0-9]*)?$ ]] || limit=$((10#${BASH_REMATCH[1]}))
interval=$((limit / 120 + 1))
export PRTE_MCA_oob_tcp_keepalive_time=$interval PRTE_MCA_oob_tcp_keepalive_intvl=$interval
export PRTE_MCA_oob_tcp_keepalive_probes=$(((limit + 6) / interval + 1))

# mpirun reports one failure on stdout, so that line is repeated on stderr.
signals=(HUP INT TERM USR1 USR2) daemon_died='Daemon exit status: '
pass_output() {
  trap '' "${signals[@]}"
  tee -p >(grep -a --line-buffered "^  $daemon_died" >&2) >&"$output"
}

exec {input}<&0 {output}>&1
exec {errors}< <(
  exec 2>&1
  exec "$prefix/bin/mpirun" "${options[@]}" "$@" <&"$input" > >(pass_output)
)
job=$!
for signal in "${signals[@]}"; do
  # shellcheck disable=SC2064 # Both are known now.
  trap "kill -$signal $job 2>/dev/null" "$signal"
done

# All that the job writes to stderr passes through. These lines of it are alarms.
alarm='tandem: rank [0-9]+ ends the job|PRTE has lost communication with a remote daemon'
alarm+="|$daemon_died"
unreachable='Open MPI failed to TCP connect' closed='An error occurred in Socket closed'
exec {alarms}< <(
  trap '' "${signals[@]}"
  { tee -p >(grep -aoE --line-buffered "$alarm|$unreachable|$closed" >&3) >&2 <&"$errors"; } 3>&1
)

# Usage: await_alarm SECONDS. It fails if none comes.
deadline=
await_alarm() {
  local found
  read -r -t "$1" -u "$alarms" found || return
  case $found in
    "$unreachable")
      echo "mpirun: name the network that joins the hosts, as in --mca btl_tcp_if_include 10.0.0.0/24" >&2
      return
      ;;
    "$closed") echo "mpirun: a rank has died, or its connection has, so the job ends" >&2 ;;
  esac
  deadline=${deadline:-$((SECONDS + 6))}
}

while kill -0 $job 2>/dev/null; do
  await_alarm 0.2 || (($? > 128)) || sleep 0.01
  if [[ $deadline ]] && ((SECONDS >= deadline)); then
    echo "mpirun: a rank has failed and some host does not answer, so the job is ended here" >&2
    # shellcheck disable=SC2046 # Its local ranks, and its ssh clients.
    kill -KILL $job $(cat /proc/$job/task/*/children) 2>/dev/null
    wait $job 2>/dev/null
    exit 1
  fi
done
wait $job
status=$?
while await_alarm 1; do :; done
[[ $status == 0 && $deadline ]] && exit 1
exit $status
