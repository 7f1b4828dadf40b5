#!/usr/bin/env bash
# Writes the packages, and for each platform an archive of them and the command line. Usage: dist.sh VERSION FOLDER OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

version=$1 folder=$2
shift 2
for platform; do
	[[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]] || fail "$platform is not linux or darwin, a slash, and amd64 or arm64"
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$folder"
# `errand init` looks for the packages beside the command.
scripts/dist-sdk.sh "$stage" >/dev/null
packages=("$stage"/errand-*)
cp "${packages[@]}" "$folder"
for platform; do
	os=${platform%/*} arch=${platform#*/}
	archive=$folder/errand_${version}_${os}_$arch.tar.gz
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
		go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/errand" ./scripts/errand
	tar -czf "$archive" -C "$stage" errand "${packages[@]##*/}" -C "$PWD" README.md
	echo "$archive"
done
