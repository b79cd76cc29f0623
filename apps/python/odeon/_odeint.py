"""torchdiffeq's `odeint` and `odeint_adjoint`, on Odeon's solver."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import torch

from . import _native
from ._console import OdeonWarning

State = TypeVar("State", torch.Tensor, tuple[torch.Tensor, ...])
Tolerance: TypeAlias = float | torch.Tensor | Sequence[float | torch.Tensor]

_CALLBACKS = [
    f"callback_{moment}{direction}"
    for moment in ("step", "accept_step", "reject_step")
    for direction in ("", "_adjoint")
]
_already_warned: set[tuple[object, str]] = set()


class EagerWarning(OdeonWarning):
    """A function cannot be compiled, and so runs at about torchdiffeq's speed."""


def odeint(
    func: Callable[[torch.Tensor, State], Any],
    y0: State,
    t: torch.Tensor,
    *,
    rtol: Tolerance = 1e-7,
    atol: Tolerance = 1e-9,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    event_fn: None = None,
) -> State:
    """Solves dy/dt = func(t, y) from y0 at t[0], and gives the states at the times t.

    Autograd reaches `y0`, `t` and every tensor that `func` reads.

    Args:
        func: A module or a function. It is compiled where it can be, and else runs eagerly.
        y0: A tensor of any shape, or a tuple of them.
        t: A vector of times that rise or fall strictly.
        rtol: The relative error of a step. Of several, the smallest counts.
        atol: The same for the absolute error.
        method: One of torchdiffeq's names, "dopri5" by default, or "auto" for stiff equations.
        options: The method's options, such as `{"step_size": 0.1}`.
        event_fn: Odeon lacks it.

    Returns:
        For each tensor of `y0`, one of the shape `[len(t), *y0.shape]`.

    Raises:
        InputError: An argument is wrong, or is one that Odeon lacks.
        NumericalError: The solve failed.
    """
    forwards = _options_for(func, y0, t, method, rtol, atol, options)
    return _solve(func, y0, t, event_fn, forwards, None)


def odeint_adjoint(
    func: Callable[[torch.Tensor, State], Any],
    y0: State,
    t: torch.Tensor,
    *,
    rtol: Tolerance = 1e-7,
    atol: Tolerance = 1e-9,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    event_fn: None = None,
    adjoint_rtol: Tolerance | None = None,
    adjoint_atol: Tolerance | None = None,
    adjoint_method: str | None = None,
    adjoint_options: Mapping[str, Any] | None = None,
    adjoint_params: Iterable[torch.Tensor] | None = None,
) -> State:
    """`odeint` with gradients that need little memory.

    They reach `y0`, `t` and `adjoint_params`, which are the module's parameters by default. The
    other arguments that begin with `adjoint_` are for the solve backwards, and default to those
    forwards. `adjoint_options` may also have `{"norm": "seminorm"}`.
    """
    if adjoint_params is None:
        if not isinstance(func, torch.nn.Module):
            raise _native.InputError(
                "func is no torch.nn.Module, so list the tensors that need gradients in "
                "adjoint_params, which may be empty"
            )
        adjoint_params = func.parameters()
    adjoint_method = adjoint_method or method
    if adjoint_options is None and options and adjoint_method != method:
        raise _native.InputError("with options and another adjoint_method, give adjoint_options")
    own = dict((options or {}) if adjoint_options is None else adjoint_options)
    if "grid_constructor" in own:
        raise _native.InputError("Odeon lacks grid_constructor for the solve backwards")
    is_seminorm = own.get("norm") == "seminorm"
    if is_seminorm:
        del own["norm"]
    backwards = _options_for(
        func,
        y0,
        t,
        adjoint_method,
        rtol if adjoint_rtol is None else adjoint_rtol,
        atol if adjoint_atol is None else adjoint_atol,
        own,
    )
    forwards = _options_for(func, y0, t, method, rtol, atol, options)
    adjoint = _native.Adjoint(backwards, is_seminorm, list(adjoint_params))
    return _solve(func, y0, t, event_fn, forwards, adjoint)


def _strictest(tolerance: Tolerance) -> float:
    if isinstance(tolerance, torch.Tensor):
        return float(tolerance.min())
    if isinstance(tolerance, Iterable):
        return min(_strictest(each) for each in tolerance)
    return float(tolerance)


def _options_for(
    func: Callable[..., Any],
    y0: object,
    t: torch.Tensor,
    method: str | None,
    rtol: Tolerance,
    atol: Tolerance,
    options: Mapping[str, Any] | None,
) -> _native.OdeintOptions:
    given = dict(options or {})
    if callable(constructor := given.get("grid_constructor")):
        given["grid_constructor"] = constructor(func, y0, t)
    return _native.OdeintOptions(method or "dopri5", _strictest(rtol), _strictest(atol), given)


def _solve(
    func: Callable[[torch.Tensor, State], Any],
    y0: State,
    t: torch.Tensor,
    event_fn: object,
    options: _native.OdeintOptions,
    adjoint: _native.Adjoint | None,
) -> State:
    if event_fn is not None:
        raise _native.InputError("Odeon lacks event_fn; odeon.simulate has events")
    if isinstance(func, torch.nn.Module):
        # A module's own search for a missing attribute is slow.
        callbacks = [name for name in _CALLBACKS if name in vars(func) or hasattr(type(func), name)]
    else:
        callbacks = [name for name in _CALLBACKS if hasattr(func, name)]
    if callbacks:
        raise _native.InputError(f"Odeon lacks callbacks, and func has {callbacks[0]}")
    is_tuple = isinstance(y0, tuple)
    parts: list[torch.Tensor] = list(y0) if is_tuple else [y0]
    if not all(isinstance(each, torch.Tensor) for each in (*parts, t)):
        raise TypeError("y0 must be a tensor or a tuple of tensors, and t a tensor")

    def rates(time: torch.Tensor, state: list[torch.Tensor]) -> list[torch.Tensor]:
        result = func(time, cast(State, tuple(state) if is_tuple else state[0]))
        return [_as_rate(rate, time) for rate in (result if is_tuple else [result])]

    states, obstacle = _native.odeint(rates, parts, t, options, adjoint)
    if obstacle:
        _warn_once(func, obstacle)
    return cast(State, tuple(states) if is_tuple else states[0])


def _as_rate(rate: object, time: torch.Tensor) -> torch.Tensor:
    if isinstance(rate, torch.Tensor):
        return rate
    if isinstance(rate, int | float):
        return torch.tensor(rate, dtype=time.dtype, device=time.device)
    raise TypeError(f"func must give a tensor for each one of y0, got {type(rate).__name__}")


def _warn_once(func: Callable[..., Any], obstacle: str) -> None:
    # A lambda in a loop is a new function each time, with the same code.
    key = (getattr(func, "__code__", type(func)), obstacle)
    if key not in _already_warned:
        _already_warned.add(key)
        message = f"func cannot be compiled, so it runs eagerly: {obstacle}"
        warnings.warn(message, EagerWarning, stacklevel=4)
