#!/usr/bin/env bash
# Runs bazelw against a mock installer, whose "Bazel" prints its arguments.
set -euo pipefail

bazelw=$PWD/bazelw

fail() {
  printf 'FAILED: %s\n' "$*" >&2
  exit 1
}

expect_contains() {
  [[ $1 == *"$2"* ]] || fail "expected '$2' in: $1"
}

# Gives a test an empty cache, and a PATH that holds no installer.
start_afresh() {
  work=$(mktemp -d "$TEST_TMPDIR/XXXXXX")
  mkdir "$work/bin"
  local tool
  for tool in bash cat cut dirname find flock mkdir readlink realpath rm sed \
    sha256sum sleep touch uname cp; do
    ln -s "$(type -P "$tool")" "$work/bin"
  done
}

# Adds an installer called $1. While $work/broken exists, it stops half way.
add_installer() {
  printf '#!/usr/bin/env bash\nprintf "[%%s]" "$@"\n' >"$work/bazel-real"
  cat >"$work/bin/$1" <<'MOCK'
#!/usr/bin/env bash
echo "$*" >>"$HOME/installs"
while [[ $1 != --prefix ]]; do shift; done
mkdir "$2" && mkdir -p "$2/bin" "$2/share/bazel/install/base" || exit
[[ ! -e $HOME/broken ]] || exit
sleep 0.2
cp "$HOME/bazel-real" "$2/bin"
MOCK
  chmod +x "$work/bin/$1" "$work/bazel-real"
}

run_bazelw() {
  env -i HOME="$work" PATH="$work/bin" "$bazelw" "$@" 2>&1
}

test_says_in_two_lines_what_to_install() {
  output=$(run_bazelw version) && fail "ran with no installer"
  [[ $(wc -l <<<"$output") == 2 ]] || fail "not two lines: $output"
  expect_contains "$output" "micromamba, mamba or conda"
}

test_installs_the_pins_with_any_installer() {
  local installer
  for installer in micromamba mamba conda; do
    start_afresh
    add_installer "$installer"
    expect_contains "$(run_bazelw run -- 'a b')" "[run][--][a b]"
    expect_contains "$(<"$work/installs")" \
      "--override-channels --channel conda-forge bazel=$(<.bazelversion) "
  done
}

test_installs_once_for_two_runs_at_once() {
  add_installer micromamba
  run_bazelw one >"$work/one" &
  expect_contains "$(run_bazelw two)" "[two]"
  wait $!
  expect_contains "$(<"$work/one")" "[one]"
  [[ $(grep -c bazel= "$work/installs") == 1 ]] || fail "installed twice"
}

test_recovers_from_an_interrupted_install() {
  add_installer micromamba
  touch "$work/broken"
  output=$(run_bazelw version) && fail "ran on half an environment"
  expect_contains "$output" "could not install"
  rm "$work/broken"
  expect_contains "$(run_bazelw version)" "[version]"
}

test_names_an_unsupported_platform() {
  rm "$work/bin/uname"
  printf '#!/usr/bin/env bash\necho Darwin arm64\n' >"$work/bin/uname"
  chmod +x "$work/bin/uname"
  output=$(run_bazelw version) && fail "ran on Darwin"
  expect_contains "$output" "but this is Darwin arm64"
}

for test in $(compgen -A function test_); do
  echo "$test"
  start_afresh
  "$test"
done
