#!/usr/bin/env bash
# Builds and runs a program in a Bazel workspace of its own, which gets Tandem by
# a git URL and has an Abseil of its own. It runs Bazel, so Bazel cannot run it.
#
# Bzlmod and WORKSPACE give Tandem's files different paths, so they share no object
# files. To be quick, only Bzlmod compiles the whole library. Arguments go to that build.
set -euo pipefail

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
# shellcheck source=tests/checks.sh
source tests/checks.sh
checkout=$PWD scratch=$(mktemp -d)
bazel() { "$checkout/bazelw" --output_base="$scratch/out" "$@"; }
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
public=(@tandem @tandem//nn/io:dlpack @tandem//nn/distributed @tandem//tools:mpirun)
quick=(-c dbg --copt=-g0 --copt=-w --copt=--param=ggc-min-heapsize=1048576 --spawn_strategy=local)

cat >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

local_repository(name = "abseil", path = "../abseil")

git_repository(name = "tandem", $source)

load("@tandem//third_party:deps.bzl", "tandem_deps")

tandem_deps()
END
echo "common --noenable_bzlmod" >.bazelrc
bazel build --nobuild "${public[@]}"
bazel build "${quick[@]}" --output_groups=compilation_outputs //:train @tandem//tensor:types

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
bazel build --nobuild "${public[@]}"
# Bazel's default mode must optimise Tandem. The build itself does not, to be quick.
bazel aquery 'mnemonic(CppCompile, @tandem//autograd)' >log
expect_in log " -O2 "
bazel run "${quick[@]}" "$@" //:train >log
expect_in log "trained: [[3"
