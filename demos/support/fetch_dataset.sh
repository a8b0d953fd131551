#!/usr/bin/env bash
# Usage: fetch_dataset.sh FOLDER PACKAGE URL FILE=SHA256...
#
# Puts a data set's gzipped files into FOLDER: from the Debian package PACKAGE
# where apt can get it, else from URL/FILE. It needs no root.
#
# A hash is of the decompressed contents, because Debian compresses them anew.
# A file enters FOLDER by rename, and only after it has matched its hash.
set -uo pipefail

folder=$1 package=$2 url=$3
entries=("${@:4}")
files=("${entries[@]%=*}")
hashes=("${entries[@]##*=}")

is_fetched() {
  local file
  for file in "${files[@]}"; do
    [[ -f $folder/$file ]] || return
  done
}

# Moves the files from the working directory into FOLDER, if all are genuine.
publish() {
  local i hash
  for i in "${!files[@]}"; do
    hash=$(gzip -dc "${files[i]}" | sha256sum)
    hash=${hash%% *}
    # gzip alone notices a file that is cut off inside its checksum.
    if [[ $hash != "${hashes[i]}" ]] || ! gzip -t "${files[i]}"; then
      echo "${files[i]} is damaged: its SHA-256 is $hash, and should be ${hashes[i]}."
      return 1
    fi
  done
  sync "${files[@]}" && mv -f "${files[@]}" "$folder"
}

download_package() {
  local apt=(apt-get -qq -o Acquire::Retries=1 -o Acquire::http::Timeout=20)
  "${apt[@]}" download "$package" && return

  # The system's package lists are missing or stale, and only root may update
  # them. So make lists of our own, from the system's sources. The update fails
  # if any source is unreachable, which matters only if it is the one we need.
  mkdir -p lists/partial cache
  apt+=(-o Dir::State::lists="$PWD/lists" -o Dir::Cache="$PWD/cache")
  "${apt[@]}" -o Acquire::Languages=none update
  "${apt[@]}" download "$package"
}

fetch_from_debian() {
  type -P apt-get >/dev/null || return
  echo "Fetching Debian's $package into $folder (once)..."
  # apt warns of much that is harmless, so it is heard only if it fails.
  if ! download_package >apt.log 2>&1; then
    tail -n 3 apt.log
    return 1
  fi
  dpkg-deb --extract ./*.deb unpacked || return
  local file
  for file in "${files[@]}"; do
    find unpacked -type f -name "$file" -exec mv {} . \;
  done
  publish
}

download() {
  if type -P curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 2 --connect-timeout 20 \
      --speed-limit 100 --speed-time 60 --output "$1" "$url/$1"
  elif type -P wget >/dev/null; then
    wget --no-verbose --tries=3 --timeout=60 --output-document="$1" "$url/$1"
  else
    echo "Found neither curl nor wget."
    return 1
  fi
}

fetch_from_upstream() {
  echo "Fetching $url into $folder (once)..."
  local file
  for file in "${files[@]}"; do
    download "$file" || return
  done
  publish
}

exec </dev/null >&2
mkdir -p "$folder" || exit
exec 9>"$folder.lock" || exit
if ! flock --nonblock 9; then
  echo "Waiting for another run to fetch into $folder..."
  flock 9 || exit
fi
is_fetched && exit

# Under the lock, whatever is here was left by a run that was killed.
scratch=$folder.partial
trap 'rm -rf "$scratch"' EXIT
rm -rf "$scratch" && mkdir "$scratch" && cd "$scratch" || exit
fetch_from_debian || fetch_from_upstream
