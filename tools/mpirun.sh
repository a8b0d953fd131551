#!/usr/bin/env bash
# Runs the mpirun that Tandem's programs are built for, with these arguments.
set -euo pipefail

# shellcheck source=tools/environment.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/environment.sh"

# Open MPI refuses root by default, and in a container there is often no one else.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
exec "$TANDEM_PREFIX/bin/mpirun" "$@"
