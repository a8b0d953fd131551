#!/usr/bin/env bash
# Checks that every source file and folder that the manual names exists, and that the
# tour's reading list stays short.
set -euo pipefail

# The runfiles link to the source tree.
cd "$(dirname "$(readlink -f README.md)")"

folders='autograd|benchmarks|compiler|cuda|demos|docs|nn|python|tensor|tests|third_party|tools|\.ci'
checked=0 missing=0

report() {
  echo "$1 names $2, which does not exist" >&2
  missing=$((missing + 1))
}

for page in README.md docs/*.md; do
  # A path from the root, which may have wildcards.
  while read -r path; do
    checked=$((checked + 1))
    compgen -G "${path%.}" >/dev/null || report "$page" "$path"
  done < <(grep -oP "(?<![\\w/.:~-])($folders)/[\\w./*-]+" "$page")
  # A file's name alone, as in a list of neighbours.
  while read -r name; do
    checked=$((checked + 1))
    [[ -n $(find . -name "$name" -print -quit) ]] || report "$page" "$name"
  done < <(grep -oP '(?<=\x60)\w+\.(cc|h)(?=\x60)' "$page")
done

lines=$(sed -n '/^## The files, in reading order/,/^#/p' docs/tour.md | grep '^|' |
  grep -oP "($folders)/[\\w./]+" | xargs cat | wc -l)

echo "Checked $checked paths. The tour's reading list has $lines lines."
((checked > 100 && missing == 0 && lines > 0 && lines < 5000))
