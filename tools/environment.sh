# shellcheck shell=bash
# Installs third_party/environment.yml unless that is done already, and exports
#   TANDEM_CACHE   the folder of everything that Tandem downloads or builds
#   TANDEM_PREFIX  the environment, inside that folder
#
# Source it under `set -e`. It needs no root, several may run at once, and one
# that was interrupted is started over by the next.

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Prints the first installer found. Where one is only a shell function, its
# shell set-up names the program in MAMBA_EXE or CONDA_EXE.
find_installer() {
  local name
  for name in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
    type -P "$name" && return
  done
  return 1
}

# Usage: install_packages SPEC PREFIX TITLE [INSTALLER_FLAG...]
install_packages() {
  local spec=$1 prefix=$2 installer packages
  installer=$(find_installer) || die \
    "Tandem gets its compiler, Bazel and libraries through micromamba, mamba or conda, and found none of them." \
    "Install one and run this again; micromamba is a single file and needs no root: https://mamba.readthedocs.io"

  # The three installers read environment files differently, and conda would
  # add its default channels to one. They agree on a list of packages.
  mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^ *- *\([^ #]*\).*/\1/p' "$spec")

  echo "Installing $3 into $prefix..." >&2
  rm -rf "$prefix"
  # The package cache is our own, because the dates that Bazel needs reach it through
  # hard links.
  MAMBA_ROOT_PREFIX=$TANDEM_CACHE/mamba CONDA_PKGS_DIRS=$TANDEM_CACHE/mamba/pkgs \
    "$installer" create --quiet --yes --prefix "$prefix" "${@:4}" \
    --override-channels --channel conda-forge "${packages[@]}" </dev/null >&2 ||
    die "$installer could not install $spec. Run the same command to try again."
}

# Usage: install_once SPEC TITLE
# For what the build itself does not need. Prints the folder that it is in.
install_once() {
  local prefix
  prefix=$TANDEM_CACHE/$(basename "$1" .yml)-$(sha256sum <"$1" | cut -c1-12)
  {
    flock 9
    [[ -e $prefix/.ready ]] || { install_packages "$1" "$prefix" "$2" && touch "$prefix/.ready"; }
  } 9>"$TANDEM_CACHE/lock" && echo "$prefix"
}

install_environment() {
  install_packages "$specs/environment.yml" "$TANDEM_PREFIX" "Tandem's build tools (once; about 4 GB)"
  install_packages "$specs/cuda_headers.yml" "$TANDEM_PREFIX/cuda" "CUDA's headers" --no-deps

  # Bazel calls its install corrupt unless the files are dated 9 years ahead.
  find "$TANDEM_PREFIX/share/bazel/install" -type f -exec touch -d '+50 years' {} +
  touch "$TANDEM_PREFIX/.ready"
}

set_up_environment() {
  local platform
  platform=$(uname -sm)
  [[ $platform == "Linux x86_64" ]] ||
    die "Tandem builds on Linux x86_64 only (WSL 2 and containers count), but this is $platform."

  TANDEM_CACHE=$(realpath -m "${TANDEM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tandem}")
  [[ $TANDEM_CACHE != *[[:space:]]* ]] ||
    die "The build tools cannot live in '$TANDEM_CACHE': set TANDEM_CACHE to a path without spaces."

  # Each version of the lists has its own environment, so branches never clash.
  specs=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../third_party")
  TANDEM_PREFIX=$TANDEM_CACHE/env-$(cat "$specs"/{environment,cuda_headers}.yml | sha256sum | cut -c1-12)
  export TANDEM_CACHE TANDEM_PREFIX
  [[ -e $TANDEM_PREFIX/.ready ]] && return

  mkdir -p "$TANDEM_CACHE" 2>/dev/null || true
  [[ -d $TANDEM_CACHE && -w $TANDEM_CACHE ]] ||
    die "Cannot write to $TANDEM_CACHE: set TANDEM_CACHE to a folder of your own."
  {
    if ! flock --nonblock 9; then
      echo "Waiting for another process to install Tandem's build tools..." >&2
      flock 9
    fi
    [[ -e $TANDEM_PREFIX/.ready ]] || install_environment
  } 9>"$TANDEM_CACHE/lock"
}

set_up_environment
