#!/usr/bin/env bash
# Trains on two hosts, which are network namespaces joined by a virtual cable, and
# breaks the job in each way that a cluster does.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

# All of it happens in namespaces of its own, which end with it.
if [[ $$ != 1 ]]; then
  as_root=()
  ((EUID == 0)) || as_root=(--user --map-root-user)
  exec unshare "${as_root[@]}" --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi

# shellcheck source=nn/distributed/tests/launching.sh
source nn/distributed/tests/launching.sh
tar -C "$TEST_TMPDIR" -xf tandem.tar.gz
cd "$TEST_TMPDIR"
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
export TMPDIR=/run # Other runs of this test have the same host names and process ids.

# The hosts have the package, and not the build's environment.
mount -t tmpfs tmpfs "$TANDEM_MPI_PREFIX"
unset TANDEM_MPI_PREFIX
export PATH=/usr/bin:/bin:/usr/sbin:/sbin
mpirun=(env HOME="$PWD" "$PWD/tandem/bin/mpirun" --oversubscribe --bind-to none)
dcgan=$PWD/tandem/bin/dcgan_parallel

# Both hosts have a bridge with Docker's address, which leads nowhere.
ip link add cable1 type veth peer name cable2
for n in 1 2; do
  ip netns add host$n
  ip -n host$n link add bridge0 type veth peer name unplugged
  ip link set cable$n netns host$n
  ip -n host$n address add 172.17.0.1/16 dev bridge0
  ip -n host$n address add 192.168.77.$n/24 dev cable$n
  for interface in lo bridge0 unplugged cable$n; do
    ip -n host$n link set "$interface" up
  done
done

# Usage: ./on HOST COMMAND. It stands in for ssh, and like that starts afresh.
cat >on <<END
#!/usr/bin/env bash
exec env -i PATH="$PATH" HOME="$PWD" TMPDIR=$TMPDIR \\
  ip netns exec "\$1" unshare --uts bash -c "hostname \$1; \${*:2}"
END
chmod +x on
launch=(ip netns exec host1 unshare --uts bash -c 'hostname host1; exec "$@"' -
  "${mpirun[@]}" --prtemca plm_ssh_agent "$PWD/on")

make_idx_data
train=("$dcgan" --device=cpu --data=data --image_size=8)
two_hosts=("${launch[@]}" --host "host1,host2" -n 2 "${train[@]}")

# Usage: expect_as_on_one_host FOLDER STEPS
expect_as_on_one_host() {
  "${launch[@]}" -n 2 "${train[@]}" --steps="$2" --out="$1.truth" >log
  cmp "$1"{,.truth}/checkpoint.safetensors
  cmp "$1"{,.truth}/samples.npy
}

"${two_hosts[@]}" --steps=20 --out=whole >log
expect_as_on_one_host whole 20

limit=4
# Usage: signal_rank_on_host2 SIGNAL [PROGRAM]
signal_rank_on_host2() {
  local process
  for process in $(ip netns pids host2); do
    [[ $(readlink "/proc/$process/exe") != *"${2:-dcgan_parallel}" ]] || kill "-$1" "$process"
  done
}
cut_link() { ip -n host2 link set cable2 down; }

# Usage: expect_end NAME MESSAGE FAULT...
expect_end() {
  TANDEM_DISTRIBUTED_TIMEOUT=$limit "${two_hosts[@]}" --steps=1000000 --checkpoint_every=5 \
    --out="$1" >log 2>&1 &
  wait_for "$1/metrics.csv"
  "${@:3}"
  local since=$SECONDS steps
  if wait $!; then fail "$1: the job reports success"; fi
  while [[ $(readlink /proc/[0-9]*/exe) == *dcgan_parallel* ]]; do
    ((SECONDS - since < limit + 15)) || fail "$1: a rank outlives the job"
    sleep 0.1
  done
  echo "$1: the job ended after $((SECONDS - since)) s"
  ((SECONDS - since < limit + 15)) || fail "$1: that is too late"
  expect_in log "$2"
  ip -n host2 link set cable2 up

  steps=$(($(wc -l <"$1/metrics.csv") + 8))
  "${two_hosts[@]}" --steps=$steps --out="$1" --resume >log
  expect_in log "Resumed after step"
  expect_as_on_one_host "$1" $steps
}

# Either mpirun or the other rank is the first to see this one.
expect_end killed $'signal 9\na rank has died' signal_rank_on_host2 KILL
expect_end daemon $'Daemon exit status\nlost communication\na rank has died' signal_rank_on_host2 KILL prted
expect_end stopped "rank 1 did not answer rank 0 within $limit s" signal_rank_on_host2 STOP
expect_end cut "rank 1 did not answer rank 0 within $limit s" cut_link

# With every rank beyond the cut, only mpirun can tell.
two_hosts=("${launch[@]}" --host host2:2 -n 2 "${train[@]}")
cut_and_kill() { cut_link && signal_rank_on_host2 KILL; }
expect_end beyond "lost communication" cut_and_kill

# Ranks that are sent the wrong way, or cannot tell that it is, are told which setting to give.
expect_advice() {
  if TANDEM_DISTRIBUTED_TIMEOUT=$limit "${launch[@]}" "$@" --host host1,host2 -n 2 "${train[@]}" \
    --steps=1 --out=lost >log 2>&1; then fail "the ranks have met"; fi
  expect_in log "btl_tcp_if_include 10.0.0.0/24"
}
expect_advice --mca btl_tcp_if_include bridge0
ip -n host2 address delete 172.17.0.1/16 dev bridge0
ip -n host2 address add 172.17.0.2/16 dev bridge0
expect_advice
"${launch[@]}" --mca btl_tcp_if_include 192.168.77.0/24 --host host1,host2 -n 2 "${train[@]}" \
  --steps=1 --out=advised >log
