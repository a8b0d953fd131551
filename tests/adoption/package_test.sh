#!/usr/bin/env bash
# Uses the package as someone with no conda would: runs its dcgan, and builds a
# program against it with the system's g++, through pkg-config and through CMake.
set -euo pipefail

# shellcheck source=tests/checks.sh
source tests/checks.sh
archive=$PWD/tandem.tar.gz sources=$PWD/tests/adoption
cmake=$(readlink -f "$1") pkg_config=$(readlink -f "$2")
cd "$TEST_TMPDIR"
export PATH=/usr/bin:/bin

(($(stat -Lc %s "$archive") <= 35 << 20)) || fail "the package is over 35 MiB"
mkdir elsewhere
tar -C elsewhere -xf "$archive"
root=$PWD/elsewhere/tandem
for work in libabseil onednn libpng libjpeg-turbo libstdcxx libtiff libzip graphicsmagick libprotobuf xbyak openmpi; do
  expect_in "$root/share/licenses/tandem/NOTICE" $work
done

# Beside the standard library's templates, nothing that a user might define too is shown.
nm --dynamic --defined-only "$root"/lib/tandem/libtandem_private_* | awk 'NF == 3 && $2 != "A" { print $3 }' >symbols
if grep -vE '^(tandem_private_|_init|_fini|_edata|_end|__bss_start|_Z.*(S[abdiost]|__gnu_cxx))' symbols; then
  fail "the package shows the symbols above"
fi

# Usage: expect_self_contained PROGRAM
expect_self_contained() {
  ldd "$1" >libraries
  expect_in libraries "$root/"
  if grep '=>' libraries | grep -vE "=> ($root|/lib|/usr/lib)"; then
    fail "$1 needs the libraries above"
  fi
}

make_idx_data
expect_self_contained "$root/bin/dcgan"
env -i OMP_DISPLAY_ENV=verbose LD_DEBUG=files "$root/bin/dcgan" --device=cpu --data=data --steps=2 \
  --out=gan >log 2>&1
expect_in log "file=libtandem.so"
! grep -a libmpi log || fail "dcgan loads MPI"
expect_in log "GOMP_SPINCOUNT = '3000'"
expect_in gan/samples.png PNG

read -ra flags <<<"$(PKG_CONFIG_PATH=$root/lib/pkgconfig "$pkg_config" --cflags --libs tandem)"
g++ -Wall -Werror -DOWN_LIBRARIES -rdynamic "$sources/train.cc" "${flags[@]}" -o train
"$cmake" -S "$sources" -B build -DCMAKE_PREFIX_PATH="$root" >log
"$cmake" --build build >log
for program in ./train build/train; do
  expect_self_contained $program
  env -i $program >log
  expect_in log "trained: [[3"
  expect_in log "linear: input has 2 features"
  env -i OMP_DISPLAY_ENV=verbose $program >log 2>&1
  expect_in log "GOMP_SPINCOUNT = '3000'"
done

g++ -Wall -Werror "$sources/two_ranks.cc" "${flags[@]}" -o two_ranks
expect_self_contained "$root/lib/openmpi/lib/libmpi.so.40"
expect_self_contained "$root/lib/openmpi/bin/prted"
mpirun=(env -i PATH="$PATH" HOME="$PWD" OMPI_MCA_btl_sm_backing_directory="$PWD"
  "$root/bin/mpirun" --oversubscribe -n 2)
"${mpirun[@]}" ./two_ranks >log
expect_in log "2 ranks sum to 3"
"${mpirun[@]}" "$root/bin/dcgan_parallel" --device=cpu --data=data --steps=2 --out=parallel >log
expect_in parallel/samples.png PNG
