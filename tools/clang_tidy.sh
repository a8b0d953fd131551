#!/usr/bin/env bash
# Runs clang-tidy on one source or merged unit, for tools/clang_tidy.bzl. It prints
# only failures, since a clean run still counts the warnings that it suppressed.
#
#   clang_tidy.sh LOG SOURCE CLANG_TIDY [FLAG...]
set -euo pipefail

log=$1 source=$2 tidy=$3
shift 3

# Some checks, such as that for unused constants, look only at the main file. So a
# unit's sources are pasted into one file, where the compiler's unit includes them.
pasted=${log%.cc.log}.pasted.cc
trap 'rm -f "$pasted"' EXIT
if [[ $source == *_unit.cc ]]; then
  while IFS='"' read -r _ path _; do
    # An #undef makes readability-duplicate-include start again.
    printf '#undef TANDEM_NO_SUCH_MACRO\n#line 1 "%s"\n' "$path"
    cat "$path"
  done <"$source" >"$pasted"
  source=$pasted
fi

"$tidy" "$source" "$@" >"$log" 2>&1 && exit
[[ $source == "$pasted" ]] || { cat "$log" && exit 1; }

# clang-tidy ignores #line, so give each finding its own file and line.
awk -F '"' '
  NR == FNR {
    if ($1 == "#line 1 ") { file = $2; start = FNR }
    place[FNR] = file ":" FNR - start
    next
  }
  match($0, /^[^ ]*\.pasted\.cc:[0-9]+/) {
    line = substr($0, 1, RLENGTH)
    sub(/.*:/, "", line)
    $0 = place[line] substr($0, RLENGTH + 1)
  }
  { print }
' "$pasted" "$log"
exit 1
