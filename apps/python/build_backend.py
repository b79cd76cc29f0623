"""Builds the wheel with scikit-build-core, against the torch that the user has installed."""

import contextlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core import build as scikit_build

build_sdist = scikit_build.build_sdist
get_requires_for_build_sdist = scikit_build.get_requires_for_build_sdist
prepare_metadata_for_build_wheel = scikit_build.prepare_metadata_for_build_wheel

BYTES_FOR_A_COMPILER = 2_500_000_000


def folder_of(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def users_torch() -> Path | None:
    """pip hides the user's packages from a build through two variables, so ask without those."""
    hiding = ("PYTHONPATH", "PYTHONNOUSERSITE")
    environment = {name: value for name, value in os.environ.items() if name not in hiding}
    # uv builds with a Python of its own.
    active = Path(os.environ.get("VIRTUAL_ENV", "/nonexistent"), "bin/python")
    question = "import importlib.util; print(importlib.util.find_spec('torch').origin)"
    for python in (sys.executable, active) if "UV" in os.environ else (sys.executable,):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            answer = subprocess.check_output(
                [python, "-c", question], env=environment, text=True, stderr=subprocess.DEVNULL
            )
            return Path(answer.strip()).parent
    return None


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    needed: list[str] = scikit_build.get_requires_for_build_wheel(config_settings)
    # pip will install the same, newest, torch beside Odeon.
    return needed if users_torch() else [*needed, "torch>=2.10"]


def unpack_debians_libraries(folder: str) -> None:
    """Where this fails, CMake looks for the system's own, and names any that it misses."""
    script = 'set -e; source cmake/environment.sh; unpack_small_libraries "$1"'
    subprocess.run(["bash", "-c", script, "bash", folder], check=False)


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // BYTES_FOR_A_COMPILER))
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(jobs))
    torch = users_torch() or folder_of("torch")
    with tempfile.TemporaryDirectory() as libraries:
        unpack_debians_libraries(libraries)
        settings = {
            "cmake.define.ODEON_TORCH_PACKAGE": str(torch),
            "cmake.define.CMAKE_PREFIX_PATH": f"{libraries}/usr",
            "cmake.define.ODEON_PLOTLY_SCRIPT": f"{folder_of('plotly')}/package_data/plotly.min.js",
        }
        name: str = scikit_build.build_wheel(
            wheel_directory, settings | (config_settings or {}), metadata_directory
        )
    return name
