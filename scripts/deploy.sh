#!/usr/bin/env bash
# Deploys the stack in infra/app with the caller's AWS credentials. Usage: deploy.sh STACK [CDK-FLAG...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

export ERRAND_STACK=$1
need_node
install_once "$CDK_DIR" install_cdk

# The quota must be read from the account that the CDK deploys to.
flags=" ${*:2}"
if [[ $flags =~ \ --profile[=\ ]([^ ]+) ]]; then
	export AWS_PROFILE=${BASH_REMATCH[1]}
fi
if [[ -z ${ERRAND_ACCOUNT_CONCURRENCY:-} ]]; then
	ERRAND_ACCOUNT_CONCURRENCY=$(go run ./scripts/quota) ||
		fail "cannot read the account's Lambda concurrency. Allow lambda:GetAccountSettings, or set ERRAND_ACCOUNT_CONCURRENCY to it."
fi
export ERRAND_ACCOUNT_CONCURRENCY
if ((ERRAND_ACCOUNT_CONCURRENCY < 200)); then
	echo "warning: this account runs only $ERRAND_ACCOUNT_CONCURRENCY Lambda executions at once, so the worker is held to half of them." \
		'For more, raise "Concurrent executions" in Service Quotas and deploy again.' >&2
fi

outputs=$(mktemp)
trap 'rm -f "$outputs"' EXIT
"$CDK_DIR/bin/cdk" deploy --outputs-file "$outputs" "${@:2}" "$ERRAND_STACK"
url=$(node -p 'JSON.parse(fs.readFileSync(process.argv[1]))[process.env.ERRAND_STACK].ErrandURL' "$outputs")

cat <<END

Errand is at $url
Next, make the first admin token:

  export ERRAND_URL=$url
  export ERRAND_TOKEN=\$(go run ./scripts/errand token bootstrap --stack $ERRAND_STACK)
END
