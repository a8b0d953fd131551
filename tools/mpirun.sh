#!/usr/bin/env bash
# Runs the mpirun that Tandem's programs are built for, with these arguments.
set -euo pipefail

tools=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=tools/environment.sh
source "$tools/environment.sh"

TANDEM_MPI_PREFIX=$TANDEM_PREFIX exec "$tools/package/mpirun.sh" "$@"
