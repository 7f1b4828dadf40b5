#!/usr/bin/env bash
# Submits one task twice to a throwaway service. Usage: demo.sh PATH-TO-ERRAND
set -euo pipefail
errand=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
cd "$(dirname "$0")/.."
source scripts/tools.sh

unset ERRAND_TOKEN
folder=$(mktemp -d)
touch "$folder/log"
"$errand" dev --addr 127.0.0.1:0 --data "$folder/data" >"$folder/log" 2>&1 &
service=$!
trap 'stop "$service"; rm -rf "$folder"' EXIT
ERRAND_URL=$(await_url "$service" "$folder/log")
export ERRAND_URL

# step COMMENT ARGUMENT... shows an errand command and runs it.
step() {
	printf '\n# %s\n$ errand %s\n' "$1" "${*:2}"
	"$errand" "${@:2}"
}

echo "Errand is running at $ERRAND_URL on a temporary folder."
step "Submit $(<events/echo.json)" submit events/echo.json --wait
step "Submit it again with its keys in another order." submit events/echo-reordered.json
step "There is one task." list --tenant acme --namespace billing

task_id=$("$errand" list --tenant acme --namespace billing --json | grep -o '"task_id": *"[^"]*"' | cut -d '"' -f 4)
[[ $task_id =~ ^[0-9a-f-]{36}$ ]] || fail "expected one task, and found: $task_id"
step "It ran once, and this is its result." get "$task_id"
