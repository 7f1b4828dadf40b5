#!/usr/bin/env bash
# Checks the Python, TypeScript and JavaScript code. To mend what can be mended, run ruff format and biome check --write.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_package_tools
echo "Linting Python"
ruff check --quiet
ruff format --check --quiet
(cd shared/sdk/python && mypy)
echo "Linting TypeScript and JavaScript"
biome check --error-on-warnings
tsc --project shared/sdk/typescript --noEmit
