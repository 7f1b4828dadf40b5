#!/usr/bin/env bash
# Runs go vet and golangci-lint on each module.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

install_once "$GOLANGCI_LINT_DIR" install_golangci_lint
# Cached findings name their files by absolute path. Those of another checkout would miss its nolint comments once it is gone.
GOLANGCI_LINT_CACHE=$TOOLS/lint-cache-$(pwd | cksum | cut -d ' ' -f 1)
export GOLANGCI_LINT_CACHE
for module in . scripts/bench shared/internal/testing/web; do
	echo "Linting $module"
	(
		cd "$module"
		go vet ./...
		"$GOLANGCI_LINT_DIR/bin/golangci-lint" run ./...
	)
done
