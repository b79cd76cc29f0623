"""Joins an installed Odeon to its torch. It is apart, so that the command need not import torch."""

import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path


def folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ImportError(f"Odeon needs the package {package}, which is not installed")
    return Path(spec.origin).parent


def require_matching_torch() -> None:
    """LibTorch's binary interface changes with each release, and differs with and without CUDA."""
    package, torch = folder_of("odeon"), folder_of("torch")
    version, *libraries = (package / "built_for.txt").read_text().split()
    installed = importlib.metadata.version("torch")
    lacking = [name for name in libraries if not (torch / "lib" / name).exists()]
    if installed.split(".")[:2] != version.split(".")[:2] or lacking:
        built_for = f"{version} with CUDA" if libraries else version
        raise ImportError(
            f"this Odeon was built for torch {built_for}, but torch {installed} is installed. "
            "Install that torch again, or build Odeon for this one: "
            "pip install --force-reinstall --no-deps --no-cache-dir ODEON_CHECKOUT_OR_GIT_URL"
        )


def run_command() -> None:
    """Replaces this process by the `odeon` program."""
    try:
        require_matching_torch()
    except ImportError as error:
        sys.exit(f"error: {error}")
    folders = [str(folder_of("torch") / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    os.execve(folder_of("odeon") / "bin/odeon", ["odeon", *sys.argv[1:]], environment)
