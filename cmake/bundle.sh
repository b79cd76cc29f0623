#!/usr/bin/env bash
# Writes odeon-bundle.tar.gz: the sources, CMake and the small libraries, for a workstation with no network.
# It needs apt-get and pip. There, unpack it and run odeon/cmake/check-gpu.sh.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
source "$root/cmake/environment.sh"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/odeon"
git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$stage/odeon" -x
unpack_small_libraries "$stage/odeon/.env-bundle"
quietly python3 -m pip install --no-deps --target "$stage/wheels" plotly 'cmake>=4.4'
cp "$stage/wheels/plotly/package_data/plotly.min.js" "$stage/odeon/.env-bundle"
cp -r "$stage/wheels/cmake/data" "$stage/odeon/.env-bundle/cmake"
tar -C "$stage" -czf odeon-bundle.tar.gz odeon
du -h odeon-bundle.tar.gz
