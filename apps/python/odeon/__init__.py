"""Fits differential equations and neural networks to each other."""

# ruff: noqa: E402
import _odeon_installation
import torch  # noqa: F401  It loads the libraries that the extension needs.

_odeon_installation.require_matching_torch()

from ._commands import explain, load, predict, simulate, train
from ._console import OdeonWarning
from ._model import Model
from ._native import InputError, NumericalError
from ._odeint import EagerWarning, odeint, odeint_adjoint
from ._run import Run

__all__ = [
    "EagerWarning",
    "InputError",
    "Model",
    "NumericalError",
    "OdeonWarning",
    "Run",
    "explain",
    "load",
    "odeint",
    "odeint_adjoint",
    "predict",
    "simulate",
    "train",
]
