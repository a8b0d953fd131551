#!/usr/bin/env bash
# Installs Tandem with pip from a git URL, trains with it, and checks the sdist. pip runs
# Bazel, so Bazel cannot run this.
#
# It compiles the whole library unless a disk cache has it. Arguments go to that build.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=tools/environment.sh
source tools/environment.sh
# shellcheck source=tests/checks.sh
source tests/checks.sh
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

# The files as they are now, committed or not.
mkdir "$scratch"/{tandem,tmp}
git ls-files -z | tar --null -T - -c | tar -C "$scratch/tandem" -x
cd "$scratch/tandem"
git init -q && git add . && git -c user.name=test -c user.email=test commit -qm snapshot
"${PYTHON:-$TANDEM_PREFIX/bin/python3}" -m venv ../venv
python=$scratch/venv/bin/python
PYTHONPATH=tools/package "$python" -B -c "import pip_backend; pip_backend.build_sdist('..')"
cd ..

# With no installer, the sdist's build gets as far as saying so.
mkdir bare
ln -s /usr/bin/{bash,cat,chmod,cut,dirname,flock,mkdir,readlink,realpath,sha256sum,uname} bare
expect_error "micromamba is a single file" env -u MAMBA_EXE -u CONDA_EXE PATH="$scratch/bare" \
  TANDEM_CACHE="$scratch/cache" "$python" -m pip install tandem_ml-*.tar.gz

TMPDIR=$scratch/tmp "$python" -m pip install --quiet --no-cache-dir \
  --config-settings "bazel=${*@Q}" "git+file://$scratch/tandem"
[[ -z $(ls tmp) ]] || fail "the build left $(ls tmp)"
env -i "$python" tandem/tests/adoption/train.py >log
expect_in log "trained: 3.0"
