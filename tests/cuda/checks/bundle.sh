#!/usr/bin/env bash
# Packs the GPU check with the libraries that it needs from the build environment.
#
#   bundle.sh OUT COMPILER RUN_SCRIPT GPU_CHECK STEPS PEER_FILE...
set -euo pipefail

out=$1 compiler=$2
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/gpu_check
mkdir -p "$root"/{bin,lib,peers}

install -m 755 "$3" "$root/run"
install -m 755 "$4" "$root/bin/gpu_check"
install -m 755 "$5" "$root/bin/steps"
install -m 644 "${@:6}" "$root/peers"

environment=${compiler%/bin/*}
ldd "$4" "$5" | while read -r name _ path _; do
  [[ $path != "$environment"/* ]] || install -m 755 "$path" "$root/lib/$name"
done
"${compiler%gcc}strip" --strip-unneeded "$root"/{bin,lib}/*

tar -C "$staging" --sort=name --mtime=@0 --owner=0 --group=0 -c gpu_check | gzip -n >"$out"
