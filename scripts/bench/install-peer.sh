#!/usr/bin/env bash
# Installs one of the servers that the benchmark compares Errand with, once, and prints the folder of its programs.
set -euo pipefail
# PostgreSQL does not run as root, so root installs where the user "nobody" can read.
((EUID != 0)) || export ERRAND_TOOLS=/var/cache/errand
source "$(dirname "$0")/../tools.sh"

REDIS_VERSION=8.8.0
POSTGRESQL_VERSION=18.6
RESTATE_VERSION=1.8.1

install_redis() { from_conda_forge "$1" "redis-server=$REDIS_VERSION"; }
install_postgresql() { from_conda_forge "$1" "postgresql=$POSTGRESQL_VERSION"; }

# The package's install script only reports the download to its makers.
install_restate() {
	npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel error "@restatedev/restate-server@$RESTATE_VERSION"
	ln -s "$1"/node_modules/@restatedev/restate-server-*/bin "$1/bin"
}

case ${1-} in
redis) dir=$TOOLS/redis-$REDIS_VERSION ;;
postgresql) dir=$TOOLS/postgresql-$POSTGRESQL_VERSION ;;
restate) dir=$TOOLS/restate-$RESTATE_VERSION ;;
*) fail "name one of redis, postgresql and restate" ;;
esac
[[ $1 == restate ]] || have micromamba || fail "$1 is installed from conda-forge, and micromamba is not on PATH"
install_once "$dir" "install_$1"
echo "$dir/bin"
