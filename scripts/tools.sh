# shellcheck shell=bash
# Sourced by the other scripts. Installs the development tools at pinned versions, once, outside the checkout.

MOTO_VERSION=5.1.22
# moto's EventBridge needs this package, and conda-forge's moto does not bring it.
JSONPATH_VERSION=1.8.0
CFN_LINT_VERSION=1.47.1
CDK_VERSION=2.1149.0
GOLANGCI_LINT_VERSION=2.12.2
EMULATOR_VERSION=v0.0.0-20261030222936-bef5c4ba774d
APIDIFF_VERSION=v0.0.0-20261211212107-2c960c75c82f
UV_VERSION=0.12.21
RUFF_VERSION=0.16.9
MYPY_VERSION=2.3.0
PYTEST_VERSION=9.1.1
HATCHLING_VERSION=1.32.4
# The commit of the release that programs, workers and stored data must stay compatible with.
RELEASE=603f30f

TOOLS=${ERRAND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/errand}
PYTHON_DIR=$TOOLS/moto-$MOTO_VERSION-jsonpath-$JSONPATH_VERSION-cfn-lint-$CFN_LINT_VERSION
CDK_DIR=$TOOLS/cdk-$CDK_VERSION
EMULATOR_DIR=$TOOLS/emulator-$EMULATOR_VERSION
GOLANGCI_LINT_DIR=$TOOLS/golangci-lint-$GOLANGCI_LINT_VERSION
APIDIFF_DIR=$TOOLS/apidiff-$APIDIFF_VERSION
PYTHON_TOOLS_DIR=$TOOLS/python-tools-$UV_VERSION-$RUFF_VERSION-$MYPY_VERSION-$PYTEST_VERSION-$HATCHLING_VERSION
RELEASE_DIR=$TOOLS/release-$RELEASE

fail() {
	echo "error: $*" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

need_node() {
	have node && have npm || fail "Node.js or its npm is not on PATH, and the AWS CDK runs on it. Install version 20 or later: https://nodejs.org"
}

# install_once DIR INSTALLER runs "INSTALLER DIR" unless an earlier run finished it.
install_once() {
	local dir=$1 installer=$2
	[[ -e $dir/.installed ]] && return
	echo "Installing $dir" >&2
	rm -rf "$dir"
	mkdir -p "$TOOLS"
	"$installer" "$dir" >&2
	touch "$dir/.installed"
}

from_conda_forge() {
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

install_python() {
	if have micromamba; then
		from_conda_forge "$1" "moto=$MOTO_VERSION" "jsonpath-ng=$JSONPATH_VERSION" "cfn-lint=$CFN_LINT_VERSION" flask flask-cors
	elif have python3; then
		python3 -m venv "$1"
		"$1/bin/python" -m pip install --quiet "moto[server]==$MOTO_VERSION" "cfn-lint==$CFN_LINT_VERSION"
	else
		fail "the tests use moto as a stand-in for AWS, and installing it takes micromamba or python3. Neither is on PATH."
	fi
}

# install_python_tools installs what builds and checks the Python package, on the oldest Python that it supports.
install_python_tools() {
	local tools=("uv==$UV_VERSION" "ruff==$RUFF_VERSION" "mypy==$MYPY_VERSION" "pytest==$PYTEST_VERSION" "hatchling==$HATCHLING_VERSION")
	if have micromamba; then
		from_conda_forge "$1" python=3.11 "${tools[@]}"
	elif have python3; then
		python3 -m venv "$1"
		"$1/bin/python" -m pip install --quiet "${tools[@]}"
	else
		fail "building and checking the Python package takes micromamba, or python3 at version 3.11 or later. Neither is on PATH."
	fi
}

# need_package_tools puts the tools of the Python and TypeScript packages on PATH. Call it from the root of the checkout.
# Those from npm go into the TypeScript package's own folder, where its tests and editors look for them.
need_package_tools() {
	local package=$PWD/shared/sdk/typescript
	need_node
	install_once "$PYTHON_TOOLS_DIR" install_python_tools
	if [[ ! $package/node_modules/.package-lock.json -nt $package/package-lock.json ]]; then
		echo "Installing $package/node_modules" >&2
		npm ci --prefix "$package" --no-audit --no-fund --no-update-notifier --loglevel error >&2
	fi
	PATH=$PYTHON_TOOLS_DIR/bin:$package/node_modules/.bin:$PATH
}

install_cdk() {
	npm install --global --prefix "$1" --no-audit --no-fund --no-update-notifier --loglevel error "aws-cdk@$CDK_VERSION"
}

install_emulator() {
	GOBIN=$1 go install "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@$EMULATOR_VERSION"
}

install_apidiff() {
	GOBIN=$1 go install "golang.org/x/exp/cmd/apidiff@$APIDIFF_VERSION"
}

install_release() {
	git cat-file -e "$RELEASE" || fail "this clone lacks the release, commit $RELEASE. Fetch its history with: git fetch --unshallow"
	mkdir "$1"
	git archive "$RELEASE" | tar -x -C "$1"
}

install_golangci_lint() {
	if have micromamba; then
		from_conda_forge "$1" "golangci-lint=$GOLANGCI_LINT_VERSION"
	else
		GOBIN=$1/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT_VERSION"
	fi
}

# await_url PID LOG prints the first loopback URL that the server PID writes to the file LOG.
await_url() {
	local pid=$1 log=$2 pattern='http://127\.0\.0\.1:[1-9][0-9]*' deadline=$((SECONDS + 120))
	until [[ $(<"$log") =~ $pattern ]]; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
			cat "$log" >&2
			fail "the server did not start"
		fi
		sleep 0.1
	done
	echo "${BASH_REMATCH[0]}"
}

# stop PID ends a server that this script started.
stop() {
	kill "$1" 2>/dev/null || true
	wait "$1" 2>/dev/null || true
}
