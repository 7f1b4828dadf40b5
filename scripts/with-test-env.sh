#!/usr/bin/env bash
# Runs one command with stand-ins for AWS, and with no way to reach the real one:
#
#   scripts/with-test-env.sh go test ./shared/internal/store/aws/...
set -euo pipefail
scripts=$(dirname "$0")
source "$scripts/tools.sh"

(($# > 0)) || fail "usage: $0 COMMAND [ARGUMENT...]"
need_node
install_once "$PYTHON_DIR" install_python
install_once "$EMULATOR_DIR" install_emulator
install_once "$CDK_DIR" install_cdk
export ERRAND_TEST_PYTHON=$PYTHON_DIR/bin/python ERRAND_TEST_EMULATOR=$EMULATOR_DIR/aws-lambda-rie ERRAND_TEST_CDK=$CDK_DIR/bin/cdk

unset "${!AWS_@}" "${!CDK_@}" ERRAND_URL ERRAND_TOKEN ERRAND_TABLE
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
export AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export CDK_DISABLE_CLI_TELEMETRY=true JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION=1 JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION=20

log=$(mktemp)
"$ERRAND_TEST_PYTHON" "$scripts/moto_server.py" --port 0 >"$log" 2>&1 &
moto=$!
trap 'stop "$moto"; rm -f "$log"' EXIT
ERRAND_TEST_MOTO=$(await_url "$moto" "$log")
export ERRAND_TEST_MOTO AWS_ENDPOINT_URL=$ERRAND_TEST_MOTO

"$@"
