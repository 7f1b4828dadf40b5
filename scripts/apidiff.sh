#!/usr/bin/env bash
# Fails if the exported Go API would break a program written against the release.
# Usage: apidiff.sh [OLD-MODULE-FOLDER NEW-MODULE-FOLDER]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

install_once "$APIDIFF_DIR" install_apidiff
(($# > 0)) || install_once "$RELEASE_DIR" install_release
old=${1:-$RELEASE_DIR} new=${2:-.}

exported=$(mktemp)
trap 'rm -f "$exported"' EXIT
module=$(go list -C "$new" -m)
(cd "$old" && "$APIDIFF_DIR/apidiff" -m -w "$exported" "$module")
# apidiff exits with 0 whatever it finds.
changes=$(cd "$new" && "$APIDIFF_DIR/apidiff" -m -incompatible "$exported" "$module" 2> >(grep -v '^Ignoring internal package' >&2))
[[ -z $changes ]] || fail "these changes would break programs written against the release:"$'\n'"$changes"
echo "The exported Go API is compatible with the release."
