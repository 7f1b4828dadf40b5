#!/usr/bin/env bash
# Deploys the stack in infra/app with the caller's AWS credentials. Usage: deploy.sh STACK [CDK-FLAG...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

export ERRAND_STACK=$1
need_node
install_once "$CDK_DIR" install_cdk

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
