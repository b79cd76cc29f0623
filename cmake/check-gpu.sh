#!/usr/bin/env bash
# In an unpacked bundle: builds against python3's PyTorch, runs the GPU tests, and times the GPU
# beside JAX.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.env-bundle/cmake/bin:$PATH"
torch=$(python3 -c 'import torch; print(torch.__path__[0])')
cmake --preset release -DCMAKE_PREFIX_PATH="$torch;$PWD/.env-bundle/usr" \
  -DODEON_PLOTLY_SCRIPT="$PWD/.env-bundle/plotly.min.js" -DCMAKE_REQUIRE_FIND_PACKAGE_OdeonCuda=ON
cmake --build build --parallel "$(nproc)"
build/bin/odeon doctor
ctest --test-dir build --output-on-failure --parallel "$(nproc)" --tests-regex Gpu
python3 apps/benchmarks/compare.py --device cuda
