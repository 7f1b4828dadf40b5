#!/usr/bin/env bash
# Deploys the stack in infra/app with the caller's AWS credentials. Usage: deploy.sh STACK
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

export ERRAND_STACK=$1
need_node
have cdk || fail "the CDK command line is not on PATH. Install it with: npm install --global aws-cdk"

outputs=$(mktemp)
trap 'rm -f "$outputs"' EXIT
cdk deploy --outputs-file "$outputs" "$ERRAND_STACK"
url=$(node -p 'JSON.parse(fs.readFileSync(process.argv[1]))[process.env.ERRAND_STACK].ErrandURL' "$outputs")

cat <<END

Errand is at $url
Next, make the first admin token:

  export ERRAND_URL=$url
  export ERRAND_TOKEN=\$(go run ./scripts/errand token bootstrap --stack $ERRAND_STACK)
END
