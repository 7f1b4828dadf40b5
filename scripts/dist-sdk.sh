#!/usr/bin/env bash
# Writes the Python wheel and the npm archive. Usage: dist-sdk.sh FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_package_tools
mkdir -p "$1"
folder=$(cd "$1" && pwd)
(cd shared/sdk/python && hatchling build --target wheel --directory "$folder")

# The archive is made from a fresh compile, so that it holds no file whose source is gone.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp shared/sdk/typescript/{package.json,README.md} "$stage"
tsc --project shared/sdk/typescript --outDir "$stage/dist"
archive=$(npm pack "$stage" --ignore-scripts --silent --pack-destination "$folder")
echo "$folder/$archive"
