#!/usr/bin/env bash
# Tests the Python and TypeScript packages against bin/errand, or against the command that ERRAND_TEST_BINARY names.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_package_tools
tsc --project shared/sdk/typescript

# Both spend most of their time waiting for heartbeats and stops, so they run side by side.
log=$(mktemp)
(cd shared/sdk/typescript && exec vitest run) >"$log" 2>&1 &
vitest=$!
trap 'stop "$vitest"; rm -f "$log"' EXIT
status=0
(cd shared/sdk/python && pytest --quiet) || status=$?
wait "$vitest" || status=$?
cat "$log"
exit "$status"
