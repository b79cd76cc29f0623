"""Fits differential equations and neural networks to each other."""

import torch  # noqa: F401  It loads the libraries that the extension needs.

from ._commands import explain, load, predict, simulate, train
from ._console import OdeonWarning
from ._model import Model
from ._native import InputError, NumericalError
from ._run import Run

__all__ = [
    "InputError",
    "Model",
    "NumericalError",
    "OdeonWarning",
    "Run",
    "explain",
    "load",
    "predict",
    "simulate",
    "train",
]
