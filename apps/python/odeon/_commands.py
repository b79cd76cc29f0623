"""The commands of `odeon` as functions. docs/python.md describes them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from . import _config, _native
from ._options import Backend, Config, PathLike, Settings, giving_data, make_options
from ._parts import Parts, PhysicsFunction
from ._run import Run


def _words(words: str | Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _name_files(options: _native.Options, files: list[Path]) -> None:
    if files:
        options.assignments = [*options.assignments, *_config.assignments_of({"data.file": files})]


def _parts_of(run: Run | PathLike) -> Parts:
    return run._parts if isinstance(run, Run) else Parts()


def simulate(
    config: Config,
    data: Any = None,
    *,
    physics: PhysicsFunction | None = None,
    settings: Settings | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    backend: Backend = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Run:
    """Solves the physics as written. A `fit` stands at its start and a `network` at its offset.

    The arguments and the errors are those of `train`.
    """
    parts = Parts(physics)
    options = make_options(
        config,
        parts,
        settings=settings,
        out=out,
        overwrite=overwrite,
        backend=backend,
        device=device,
        threads=threads,
    )
    with giving_data(options, data) as files:
        _name_files(options, files)
        return Run(_native.simulate(options), parts, backend)


def train(
    config: Config,
    data: Any = None,
    *,
    physics: PhysicsFunction | None = None,
    networks: Mapping[str, torch.nn.Module] | None = None,
    settings: Settings | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    start_from: Run | PathLike | None = None,
    freeze: str | Sequence[str] = (),
    backend: Backend = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Run:
    """Trains a universal differential equation or a physics-informed network.

    Args:
        config: A YAML file, or a dict with the same keys.
        data: In place of `data.file`: a DataFrame, a dict of arrays or tensors, or CSV files.
            The run keeps a copy of data that were in memory.
        physics: In place of `physics.equations`: a function or a module that takes `t`, states
            and parameters by name, each `[batch, size]`, and returns the states' derivatives.
        networks: Modules in place of the layers of learned terms, by the terms' names. Odeon
            trains float64 copies of modules, and leaves yours as they are.
        settings: Changes to the configuration, such as `{"time.forecast": 12}`.
        out: The folder for the run. By default it is a new one under `runs/`.
        overwrite: Replaces a run that is in that folder.
        resume: Goes on with the run in `out`, or with the latest of this configuration.
        start_from: A run whose model is the start.
        freeze: What to keep of that model: "networks", "parameters", or names of either.
        backend: Compiled kernels where possible, always, or never.
        device: "cpu", "cuda", "cuda:N", or "auto" for a GPU where it is faster.
        threads: For this call only. By default, as many as torch uses.

    Raises:
        InputError: If the configuration or the data cannot be used.
        NumericalError: If the fit or the solver failed. The run's files are still written.
        KeyboardInterrupt: After Ctrl-C, once the state of training has been saved.
    """
    if resume and overwrite:
        raise _native.InputError("give resume or overwrite, not both")
    parts = Parts(physics, networks)
    options = make_options(
        config,
        parts,
        settings=settings,
        out=out,
        overwrite=overwrite,
        backend=backend,
        device=device,
        threads=threads,
    )
    start = None if start_from is None else Path(start_from)
    with giving_data(options, data) as files:
        _name_files(options, files)
        return Run(_native.train(options, resume, start, _words(freeze)), parts, backend)


def predict(
    run: Run | PathLike,
    data: Any = None,
    *,
    settings: Settings | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    backend: Backend = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Run:
    """Runs a trained model again, as it is on disk, and gives the results as a new run.

    `data` are new inputs, which need no observations. `settings` give a new horizon or state.
    The other arguments and the errors are those of `train`.
    """
    parts = _parts_of(run)
    options = make_options(
        run,
        parts,
        settings=settings,
        out=out,
        overwrite=overwrite,
        backend=backend,
        device=device,
        threads=threads,
    )
    with giving_data(options, data) as files:
        return Run(_native.predict(options, files), parts, backend)


def explain(
    run: Run | PathLike,
    *,
    degree: int = 3,
    terms: str | Sequence[str] = (),
    out: PathLike | None = None,
    backend: Backend = "auto",
) -> dict[str, Any]:
    """Turns a run's learned terms into formulas, and gives the contents of `explain.json`.

    It tries products of a network's inputs up to `degree`, and the formulas in `terms`.
    """
    options = make_options(run, _parts_of(run), out=out, backend=backend)
    folder = _native.explain(options, degree, _words(terms))
    explanation: dict[str, Any] = json.loads((folder / "explain.json").read_bytes())
    return explanation


def load(
    path: PathLike,
    *,
    physics: PhysicsFunction | None = None,
    networks: Mapping[str, torch.nn.Module] | None = None,
    backend: Backend = "auto",
) -> Run:
    """Opens a run that Python or the command made. No code is read from the folder.

    A run that was made with `physics` or `networks` needs them again. The modules' own weights do
    not count, since the trained ones take their place.

    Raises:
        InputError: If the folder holds no run, or if the parts are not those that it needs.
    """
    run = Run(path, Parts(physics, networks), backend)
    _native.check_parts(run._options())
    return run
