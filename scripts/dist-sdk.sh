#!/usr/bin/env bash
# Writes the Python wheel and the npm archive. Usage: dist-sdk.sh FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_package_tools
mkdir -p "$1"
folder=$(cd "$1" && pwd)
(cd shared/sdk/python && hatchling build --target wheel --directory "$folder")

# A file that tsc once wrote would otherwise be packed after its source is gone.
rm -rf shared/sdk/typescript/dist
echo "$folder/$(npm pack ./shared/sdk/typescript --silent --pack-destination "$folder")"
