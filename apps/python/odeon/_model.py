"""A trained run as a torch module."""

from collections.abc import Mapping
from typing import Any

import torch

from . import _native


def _as_tensor(value: Any) -> torch.Tensor:
    """Torch would round a Python number to float32."""
    return torch.as_tensor(value, dtype=torch.float64, device="cpu")


class Model(torch.nn.Module):  # type: ignore[misc]
    """A run's physics, networks and fitted values on the library's solver, with autograd.

    Its parameters are the networks' weights and, for each `fit`, a value without bounds that
    `fitted_values` turns into the fitted one. They are float64, on the CPU. `Run.save` keeps them.

    Attributes:
        columns: The names of the states and then the outputs.
        nodes: The names of the nodes.
    """

    def __init__(self, native: _native.RunModel) -> None:
        super().__init__()
        self._native = native
        self.columns = native.columns()
        self.nodes = native.nodes()
        members = list(zip(native.parameters(), native.buffers(), strict=True))
        for member, (parameters, buffers) in enumerate(members):
            prefix = f"member{member}." if len(members) > 1 else ""
            for key, tensor in parameters:
                # A new Parameter would be another tensor than the one that the solver holds.
                tensor.__class__ = torch.nn.Parameter
                owner, name = self._owner_of(prefix + key)
                owner.register_parameter(name, tensor)
            for key, tensor in buffers:
                owner, name = self._owner_of(prefix + key)
                owner.register_buffer(name, tensor)
        self._shared = list(self.parameters())

    def _owner_of(self, key: str) -> tuple[torch.nn.Module, str]:
        *path, name = key.split(".")
        owner = self
        for step in path:
            if not hasattr(owner, step):
                owner.add_module(step, torch.nn.Module())
            owner = getattr(owner, step)
        return owner, name

    def _checked_native(self) -> _native.RunModel:
        if [id(own) for own in self.parameters()] != [id(shared) for shared in self._shared]:
            raise _native.InputError("a run's parameters can be changed in place, but not replaced")
        return self._native

    def forward(
        self,
        times: Any,
        y0: Any = None,
        inputs: Mapping[str, Any] | None = None,
        node: Any = None,
    ) -> torch.Tensor:
        """Gives float64 `[batch, time, column]`.

        Args:
            times: `[T]`, ascending.
            y0: `[batch, states]`, the state at `times[0]`. Without it, each row starts as its
                node's first episode did.
            inputs: By name, constant or fitted parameters, and `[batch, K]` values of measured
                inputs at the times `inputs["t"]`. Measured inputs that are left out are the run's.
            node: For each row, the node whose values it takes. By default, all nodes in order.

        Raises:
            InputError: For a wrong shape or name, or if a gradient is wanted along the times, a
                measured input or a constant.
            NumericalError: If a row cannot be solved.
        """
        return self._checked_native().forward(
            _as_tensor(times),
            None if y0 is None else _as_tensor(y0),
            {name: _as_tensor(value) for name, value in (inputs or {}).items()},
            None if node is None else torch.as_tensor(node),
        )

    def term(self, name: str, inputs: Any) -> torch.Tensor:
        """A learned term at `[batch, inputs]`, in the units of the physics, with autograd."""
        return self._checked_native().term(name, _as_tensor(inputs))

    def fitted_values(self) -> dict[str, torch.Tensor]:
        """Each `fit` as `[1, size]`, or with a row for each node or episode, with autograd."""
        return self._checked_native().fitted_values()
