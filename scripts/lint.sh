#!/usr/bin/env bash
# Runs go vet and golangci-lint on each module.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

install_once "$GOLANGCI_LINT_DIR" install_golangci_lint
for module in . scripts/bench shared/internal/testing/web; do
	echo "Linting $module"
	(
		cd "$module"
		go vet ./...
		"$GOLANGCI_LINT_DIR/bin/golangci-lint" run ./...
	)
done
