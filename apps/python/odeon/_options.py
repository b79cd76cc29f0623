"""Turns the arguments that the commands share into the library's options."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from . import _config, _native, _tables
from ._parts import Parts

PathLike = str | os.PathLike[str]
Config = PathLike | Mapping[str, Any]
Settings = Mapping[str, Any]
Backend = Literal["auto", "fused", "eager"]

_Choice = TypeVar("_Choice")


def choose(argument: str, word: str, choices: Mapping[str, _Choice]) -> _Choice:
    if word not in choices:
        raise _native.InputError(f"{argument} must be one of {', '.join(choices)}, got {word!r}")
    return choices[word]


def make_options(
    source: Config,
    parts: Parts,
    *,
    settings: Settings | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    backend: Backend = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> _native.Options:
    """`source` is a configuration, or a run's folder."""
    options = _native.Options(parts)
    if isinstance(source, Mapping):
        options.input = Path("model")
        options.config_text = _config.text_of(source)
    else:
        options.input = Path(source)
    options.assignments = _config.assignments_of(settings)
    if out is not None:
        options.out = Path(out)
    options.overwrite = overwrite
    options.backend = choose("backend", backend, _native.Backend.__members__)
    options.device = str(device)
    options.threads = threads or 0
    return options


def _files_of(data: Any) -> list[Path]:
    files = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(files, Sequence) or not all(isinstance(f, str | os.PathLike) for f in files):
        raise _native.InputError(
            "data must be a DataFrame, a dict of columns, a path or a list of paths, "
            f"got {type(data).__name__}"
        )
    return [Path(file) for file in files]


@contextlib.contextmanager
def giving_data(options: _native.Options, data: Any) -> Iterator[list[Path]]:
    """Hands a table to `options` while this lasts. Gives the files, if `data` names files."""
    if not _tables.is_table(data):
        yield [] if data is None else _files_of(data)
        return
    table = _tables.GivenTable(data)
    with tempfile.TemporaryDirectory(prefix="odeon-") as scratch:
        file = Path(scratch) / "data"
        table.write(file)
        options.give_data(file, table.time, table.zone)
        try:
            yield []
        except _native.InputError as error:
            # That folder will be gone when the message is read.
            error.args = (str(error).replace(scratch + os.sep, ""),)
            raise
