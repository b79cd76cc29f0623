"""Physics and networks that are written in Python, in the form in which the library calls them."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._native import InputError

PhysicsFunction = Callable[..., Any]

# Each becomes a `fit`, with a search of starts and a standard error. That does not suit layers.
_MOST_FITTED_NUMBERS = 64


def _working_copy(module: torch.nn.Module) -> torch.nn.Module:
    """Dropout and batch statistics would make the equations differ from call to call."""
    return copy.deepcopy(module).to("cpu").double().eval()


class Physics:
    """A function or a module that takes `t`, states and parameters by name."""

    def __init__(self, function: PhysicsFunction) -> None:
        if not callable(function):
            raise InputError(f"physics must be a function or a module, got {function!r}")
        is_module = isinstance(function, torch.nn.Module)
        own: Any = _working_copy(function) if is_module else function
        self._function = own
        self._read_signature(own.forward if is_module else own)
        self._trainable: dict[str, tuple[str, torch.Tensor]] = {}
        self.fits: dict[str, list[float]] = {}
        if is_module:
            self._take_parameters()
        self._is_checked = False

    def _read_signature(self, function: PhysicsFunction) -> None:
        self.required: list[str] = []
        self.optional: list[str] = []
        for name, argument in inspect.signature(function).parameters.items():
            if argument.kind not in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
                raise InputError(
                    f"the physics must name each argument, so it cannot take '{argument}'"
                )
            (self.required if argument.default is argument.empty else self.optional).append(name)

    def _take_parameters(self) -> None:
        for key, parameter in self._function.named_parameters():
            if not parameter.requires_grad:
                continue
            name = key.replace(".", "_")
            if name in (*self.required, *self.optional, *self.fits):
                raise InputError(f"the physics has two values called '{name}'; rename one")
            self._trainable[name] = (key, parameter.requires_grad_(False))
            self.fits[name] = parameter.flatten().tolist()
        count = sum(len(start) for start in self.fits.values())
        if count > _MOST_FITTED_NUMBERS:
            raise InputError(
                f"the physics has {count} trainable numbers, and at most {_MOST_FITTED_NUMBERS} "
                "can be fitted there; bind an argument to a 'network' and give its layers with "
                "networks={...}, or freeze them with requires_grad_(False)"
            )

    def __call__(
        self, values: Mapping[str, torch.Tensor], states: Sequence[str]
    ) -> list[torch.Tensor]:
        if not self._is_checked:
            self._refuse_hidden_weights(values, states)
            self._is_checked = True
        return self._rates(values, states)

    def _refuse_hidden_weights(
        self, values: Mapping[str, torch.Tensor], states: Sequence[str]
    ) -> None:
        with torch.enable_grad():
            rates = self._rates({name: value.detach() for name, value in values.items()}, states)
        if any(rate.requires_grad for rate in rates):
            raise InputError(
                "the physics uses a trainable tensor that Odeon cannot reach, and so would not "
                "train; make the physics a module that holds it as a parameter, or detach it"
            )

    def _rates(
        self, values: Mapping[str, torch.Tensor], states: Sequence[str]
    ) -> list[torch.Tensor]:
        names = (*self.required, *self.optional)
        # Otherwise `y *= 2` in the function would change the solver's own state.
        arguments = {name: values[name].clone() for name in names if name in values}
        if self._trainable:
            fitted = {
                key: values[name][0].expand(parameter.numel()).reshape(parameter.shape)
                for name, (key, parameter) in self._trainable.items()
            }
            result = torch.func.functional_call(self._function, fitted, kwargs=arguments, args=())
        else:
            result = self._function(**arguments)
        return [
            rate if isinstance(rate, torch.Tensor) else torch.tensor(rate, dtype=torch.float64)
            for rate in _in_order_of(states, result)
        ]


def _in_order_of(states: Sequence[str], result: object) -> Sequence[Any]:
    if isinstance(result, Mapping):
        if set(result) == set(states):
            return [result[state] for state in states]
    elif isinstance(result, tuple | list):
        if len(result) == len(states):
            return result
    elif result is not None and len(states) == 1:
        return [result]
    raise InputError(
        f"it must return the derivatives of {', '.join(states)}, as a tuple or by name in a dict"
    )


class Network:
    """One ensemble member's copy of a module. A dot in a name would mean a child to the library."""

    def __init__(self, module: torch.nn.Module, member: int) -> None:
        self._module = _working_copy(module)
        if member > 0:
            _draw_again(self._module, member)
        self.parameters = [
            (key.replace(".", "/"), tensor) for key, tensor in self._module.named_parameters()
        ]
        self.buffers = [
            (key.replace(".", "/"), tensor)
            for key, tensor in self._module.named_buffers()
            if tensor.is_floating_point()
        ]

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        result = self._module(inputs)
        if not isinstance(result, torch.Tensor):
            raise InputError(f"a network must return a tensor, got {type(result).__name__}")
        return result


def _draw_again(module: torch.nn.Module, seed: int) -> None:
    """Members that started alike would end alike, and their spread would say nothing."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for layer in module.modules():
            is_frozen = any(not weight.requires_grad for weight in layer.parameters())
            if hasattr(layer, "reset_parameters") and not is_frozen:
                layer.reset_parameters()


class Parts:
    """The Python code of a model. Modules are copied, so later changes do not reach a run."""

    def __init__(
        self,
        physics: PhysicsFunction | None = None,
        networks: Mapping[str, torch.nn.Module] | None = None,
    ) -> None:
        for name, module in (networks or {}).items():
            if not isinstance(module, torch.nn.Module):
                raise InputError(f"the network '{name}' must be a torch.nn.Module")
        with torch.inference_mode(False):
            self.physics = None if physics is None else Physics(physics)
            self.networks = {name: _working_copy(own) for name, own in (networks or {}).items()}

    def network(self, name: str, member: int) -> Network:
        return Network(self.networks[name], member)
