#!/usr/bin/env bash
# Builds the npm package, the chart and the manifests into FOLDER. The last two name IMAGE, which is built apart.
set -euo pipefail
[ $# = 2 ] || { echo "usage: $0 IMAGE FOLDER" >&2; exit 2; }
image=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."
version=$(node -p 'require("./package.json").version')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

npm pack --silent --pack-destination "$out"

cp -r deploy/chart "$work/chart"
sed -e "s|^  repository: .*|  repository: $image|" -e '/# No image is published/d' deploy/chart/values.yaml > "$work/chart/values.yaml"
helm package "$work/chart" --destination "$work" >/dev/null
mv "$work/graceguard-$version.tgz" "$out/graceguard-chart-$version.tgz"

{
  cat deploy/manifests/namespace.yaml
  helm template graceguard "$work/chart" --namespace graceguard --kube-version 1.34.0
} > "$out/graceguard-$version.yaml"
