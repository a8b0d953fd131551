# shellcheck shell=bash
# shellcheck disable=SC2034 # The tests use them.
# For tests that start ranks. Their first argument is Open MPI's own mpirun.

# shellcheck source=tests/checks.sh
source tests/checks.sh

TANDEM_MPI_PREFIX=$(dirname "$(dirname "$(readlink -f "$1")")")
export TANDEM_MPI_PREFIX OMP_NUM_THREADS=1 TANDEM_DISTRIBUTED_TIMEOUT=120
# Jobs are named after a process id, which tests in sandboxes of their own may share.
export OMPI_MCA_btl_sm_backing_directory=$TEST_TMPDIR
unset TEST_PREMATURE_EXIT_FILE # GoogleTest expects to be its only user.
mpirun=(env HOME="$TEST_TMPDIR" "$PWD/tools/package/mpirun.sh" --oversubscribe --bind-to none)
dcgan=$PWD/demos/dcgan_parallel
