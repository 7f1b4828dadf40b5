VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
STACK ?= Errand
CDK_OUT ?= cdk.out
# PROJECT is the path of a project file, whose queues and workers synth and deploy then use in place of the examples.
PROJECT =

# The packages whose goroutines share memory. The race detector needs a second compile of all that they import.
RACE_PACKAGES = $(addprefix ./shared/,worker local internal/executor internal/store/durable internal/store/pebble internal/store/memory)
# These tests build a binary that has no race detector, or repeat other tests at a size that it makes slow.
RACE_SKIP = TestErrandWorkerPollsSQS|TestFiveHundredEqualChildren|WithMoreStepsAndItemsThanOneRequestHolds
# These start first, so that they do not run alone at the end.
SLOWEST_TESTS = ./shared/internal/testing/e2e

.PHONY: help build dev demo test test-web test-sdk race lint apidiff synth deploy dist soak bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-8s %s\n", $$1, $$2 }' Makefile

build: ## Build the command line into bin/errand
	go build -ldflags '-X main.version=$(VERSION)' -o bin/errand ./scripts/errand

dev: build ## Run the whole service on this machine
	bin/errand dev

demo: build ## Submit one task twice to a throwaway service and show its result
	@scripts/demo.sh bin/errand

test: ## Run every test, against stand-ins for AWS that it installs (needs Node.js)
	scripts/with-test-env.sh go test -vet=off -timeout 15m $(SLOWEST_TESTS) ./...
	$(MAKE) -j2 test-web test-sdk

test-web: ## Test the console in Chromium, the OpenAPI document and the schema of the project file
	scripts/with-test-env.sh go test -C shared/internal/testing/web -vet=off ./...

test-sdk: build ## Test the Python and TypeScript packages against errand dev
	@scripts/test-sdk.sh

race: ## Run the concurrent packages' tests under the race detector
	scripts/with-test-env.sh env CGO_ENABLED=1 go test -vet=off -race -skip '$(RACE_SKIP)' $(RACE_PACKAGES)

lint: ## Run go vet and golangci-lint, then ruff, mypy, Biome and tsc
	@scripts/lint.sh
	@scripts/lint-sdk.sh

apidiff: ## Check that the exported Go API is compatible with the release
	@scripts/apidiff.sh

synth: ## Write the CloudFormation template and the Lambda binaries into cdk.out (needs Node.js)
	@bash -c 'source scripts/tools.sh && need_node'
	CDK_OUTDIR='$(CDK_OUT)' ERRAND_STACK='$(STACK)' ERRAND_PROJECT='$(PROJECT)' go run ./infra/app

deploy: ## Deploy to the AWS account of your credentials; STACK=NAME names the stack, PROJECT=FILE is a project file, CDK_FLAGS go to cdk deploy
	@ERRAND_PROJECT='$(PROJECT)' scripts/deploy.sh '$(STACK)' $(CDK_FLAGS)

dist: ## Write release archives, the Python wheel and the npm archive into dist; PLATFORMS=linux/arm64 builds only that one
	@scripts/dist.sh '$(VERSION)' '$(DIST)' $(PLATFORMS)

soak: ## Run the fault simulation with 100,000 seeds
	go test ./shared/internal/testing/sim -run Simulation -timeout 0 -args -seeds 100000

bench: ## Measure speed and model cost
	go run -C scripts/bench .
