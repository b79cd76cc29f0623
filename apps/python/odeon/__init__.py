"""Fits differential equations and neural networks to each other."""

import torch  # noqa: F401  It loads the libraries that the extension needs.

from ._native import InputError, NumericalError
from ._odeint import EagerWarning, odeint, odeint_adjoint

__all__ = ["EagerWarning", "InputError", "NumericalError", "odeint", "odeint_adjoint"]
