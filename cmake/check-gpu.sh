#!/usr/bin/env bash
# Builds for the GPU, runs the GPU tests on it, and times it. A checkout builds with ./run, and an
# unpacked bundle against python3's PyTorch.
set -euo pipefail
cd "$(dirname "$0")/.."
if [[ -d .env-bundle/cmake ]]; then
  export PATH="$PWD/.env-bundle/cmake/bin:$PATH"
  torch=$(python3 -c 'import torch; print(torch.__path__[0])')
  cmake --preset release -B build-cuda -DCMAKE_PREFIX_PATH="$torch;$PWD/.env-bundle/usr" \
    -DODEON_PLOTLY_SCRIPT="$PWD/.env-bundle/plotly.min.js" -DCMAKE_REQUIRE_FIND_PACKAGE_OdeonCuda=ON
  cmake --build build-cuda --parallel "$(nproc)"
  run_tests=(ctest --test-dir build-cuda --output-on-failure --parallel "$(nproc)")
else
  export ODEON_CUDA=1
  ./run --version
  run_tests=(./run test)
fi
build-cuda/bin/odeon doctor
# Without a GPU that works, the tests would pass on the pretended one.
build-cuda/bin/odeon simulate examples/swing_pinn.yaml --device cuda --out build-cuda/first-run --overwrite
"${run_tests[@]}" --tests-regex 'Gpu|cuda'
python3 apps/benchmarks/gpu.py
