#!/usr/bin/env bash
# Lets Bzlmod work with no registry, for C++ alone. It makes a stand-in in FOLDER
# for each module that Bazel or Tandem depends on, and prints lines for a .bazelrc.
#
#   offline_modules.sh FOLDER BAZEL_INSTALL_BASE
set -euo pipefail

folder=$1 install_base=$2
tandem=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..

# Usage: put FILE LINE...
put() {
  mkdir -p "$(dirname "$folder/$1")"
  printf '%s\n' "${@:2}" >>"$folder/$1"
}

# Usage: put_rules PACKAGE FILE RULE...
put_rules() {
  local rule
  put "$1/BUILD"
  for rule in "${@:3}"; do put "$1/$2" "$rule = native.$rule"; done
}

mkdir -p "$folder/registry"
echo "common --registry=file://$folder/registry --lockfile_mode=off"
while read -r name; do
  put "$name/MODULE.bazel" "module(name = '$name')"
  echo "common --override_module=$name=$folder/$name"
done < <(sed -n '/repo_name = None/!s/^bazel_dep(name = "\([^"]*\)".*/\1/p' \
  "$install_base/embedded_tools/MODULE.bazel" "$tandem/MODULE.bazel" | sort -u)

# Bazel ships the real platforms.
cp -r "$install_base"/platforms/{BUILD,cpu,host,os} "$folder/platforms"
put platforms/MODULE.bazel 'bazel_dep(name = "rules_license")' \
  'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")'
put rules_license/rules/BUILD
put rules_license/rules/license.bzl 'def license(name, **_): native.filegroup(name = name)'

put rules_cc/cc/native.bzl 'common, info = cc_common, CcInfo'
put rules_cc/cc/defs.bzl 'load(":native.bzl", "common", "info")' 'cc_common, CcInfo = common, info'
put_rules rules_cc/cc defs.bzl cc_binary cc_library cc_test cc_toolchain cc_toolchain_suite
put_rules rules_python/python defs.bzl py_binary py_library py_test
put_rules rules_shell/shell sh_binary.bzl sh_binary
put_rules rules_shell/shell sh_test.bzl sh_test
