#!/usr/bin/env bash
# Builds and runs a program in a Bazel workspace of its own, which gets Tandem by
# a git URL and has an Abseil of its own. It runs Bazel, so Bazel cannot run it.
#
# It does so with WORKSPACE and then with Bzlmod. They give Tandem's files different paths,
# so each compiles the whole library. To be quick, that is unoptimised, in merged units and
# for one instruction set. Arguments go to those two builds.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=tests/checks.sh
source tests/checks.sh
checkout=$PWD scratch=$(mktemp -d)
bazel() {
  "$checkout/bazelw" --nohome_rc --output_base="$scratch/out" --local_startup_timeout_secs=600 \
    --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC "$@"
}
trap '(cd "$scratch/user" && bazel shutdown); chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

# The files as they are now, committed or not.
mkdir -p "$scratch"/{tandem,user,abseil/absl/strings}
git ls-files -z | tar --null -T - -c | tar -C "$scratch/tandem" -x
cd "$scratch/tandem"
git init -q && git add . && git -c user.name=test -c user.email=test commit -qm snapshot
source="remote = 'file://$scratch/tandem', commit = '$(git rev-parse HEAD)'"

cd ../abseil
echo 'module(name = "abseil")' >MODULE.bazel
echo 'namespace absl { constexpr bool kIsTheUsersOwn = true; }' >absl/strings/str_cat.h
cat >BUILD <<END
cc_library(name = "strings", hdrs = glob(["absl/**"]), includes = ["."], visibility = ["//visibility:public"])
END

cd ../user
cp "$checkout/tests/adoption/train.cc" .
cat >BUILD <<END
cc_binary(name = "train", srcs = ["train.cc"], defines = ["OWN_ABSEIL"], deps = ["@tandem", "@abseil//:strings"])
END

# Usage: build_and_train [BAZEL_FLAG...]
build_and_train() {
  bazel build --nobuild @tandem @tandem//nn/io:dlpack @tandem//nn/distributed @tandem//tools:mpirun
  # Bazel's default mode must optimise Tandem.
  bazel aquery 'mnemonic(CppCompile, @tandem//autograd)' >log
  expect_in log " -O2 "
  bazel run -c dbg --copt=-g0 --copt=-w --copt=--param=ggc-min-heapsize=1048576 \
    --copt=-DHWY_COMPILE_ONLY_STATIC --define=sources=merged --spawn_strategy=local "$@" //:train >log
  expect_in log "trained: [[3"
}

cat >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

local_repository(name = "abseil", path = "../abseil")

git_repository(name = "tandem", $source)

load("@tandem//third_party:deps.bzl", "tandem_deps")

tandem_deps()
END
echo "common --noenable_bzlmod" >.bazelrc
build_and_train "$@"

install_base=$(bazel info install_base)
rm WORKSPACE
cat >MODULE.bazel <<END
bazel_dep(name = "abseil")
local_path_override(module_name = "abseil", path = "../abseil")

bazel_dep(name = "tandem")
git_override(module_name = "tandem", $source)
END

"$checkout/tests/adoption/offline_modules.sh" "$scratch/modules" "$install_base" >.bazelrc
echo "common --noenable_workspace" >>.bazelrc
build_and_train "$@"
