#!/usr/bin/env bash
# Builds and runs a program in a Bazel workspace of its own, which gets Tandem by
# git_repository and has an Abseil of its own. It runs Bazel, so Bazel cannot run it.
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

cd ../abseil
touch WORKSPACE
echo 'namespace absl { constexpr bool kIsTheUsersOwn = true; }' >absl/strings/str_cat.h
cat >BUILD <<END
cc_library(name = "strings", hdrs = glob(["absl/**"]), includes = ["."], visibility = ["//visibility:public"])
END

cd ../user
cp "$checkout/tests/adoption/train.cc" .
cat >WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

local_repository(name = "abseil", path = "../abseil")

git_repository(name = "tandem", remote = "file://$scratch/tandem", commit = "$(git -C ../tandem rev-parse HEAD)")

load("@tandem//third_party:deps.bzl", "tandem_deps")

tandem_deps()
END
cat >BUILD <<END
cc_binary(name = "train", srcs = ["train.cc"], defines = ["OWN_ABSEIL"], deps = ["@tandem", "@abseil//:strings"])
END
# Bazel's default mode must optimise Tandem. The build itself does not, to be quick.
bazel aquery --noenable_bzlmod 'mnemonic(CppCompile, @tandem//autograd)' >log
expect_in log " -O2 "
bazel run --noenable_bzlmod -c dbg --copt=-g0 --spawn_strategy=local //:train >log
expect_in log "trained: [[3"
