"""The folder that a command wrote, as an object."""

import functools
import html
import json
from pathlib import Path
from typing import Any, Literal

from . import _native, _tables
from ._model import Model
from ._options import Backend, PathLike, choose, make_options
from ._parts import Parts

_EXPORTED_FILES = {"torchscript": "model.pt", "python": "model.py", "c": "model.c"}


class Run:
    """The results of `simulate`, `train` or `predict`. A notebook shows it as its report.

    `Run(path)` opens any such folder, also one whose Python parts are not at hand.

    Attributes:
        path: The folder, which the `odeon` command can use too.
    """

    def __init__(
        self, path: PathLike, parts: Parts | None = None, backend: Backend = "auto"
    ) -> None:
        self.path = Path(path).absolute()
        self._parts = parts or Parts()
        self._backend = backend

    def _result(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise _native.InputError(f"{self.path} holds no finished run: it has no {name}")
        return self.path / name

    def _options(self, **options: Any) -> _native.Options:
        return make_options(self.path, self._parts, backend=self._backend, **options)

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """The fitted values, the errors, the verdict and all else in `metrics.json`."""
        metrics: dict[str, Any] = json.loads(self._result("metrics.json").read_bytes())
        return metrics

    @functools.cached_property
    def prediction(self) -> Any:
        """`prediction.csv` as a DataFrame, or without pandas as a dict of columns."""
        return _tables.read_prediction(self._result("prediction.csv"))

    @functools.cached_property
    def model(self) -> Model:
        """The trained model as a module. Training it changes nothing on disk until `save`."""
        return Model(_native.RunModel(self._options(device="cpu")))

    def save(self, out: PathLike | None = None, *, overwrite: bool = False) -> "Run":
        """Makes a new run of `model` as it is now, with its own prediction, metrics and report."""
        options = self._options(out=out, overwrite=overwrite)
        return Run(_native.save(options, self.model._checked_native()), self._parts, self._backend)

    def export(
        self,
        format: Literal["torchscript", "python", "c"] = "torchscript",
        *,
        out: PathLike | None = None,
    ) -> Path:
        """Writes the model on disk as one that needs no Odeon, and gives that file.

        It goes into the run's folder, or into the folder `out`.
        """
        chosen = choose("format", format, _native.ExportFormat.__members__)
        return _native.export(self._options(out=out), chosen).absolute() / _EXPORTED_FILES[format]

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"odeon.Run({str(self.path)!r})"

    def _repr_html_(self) -> str | None:
        report = self.path / "report.html"
        if not report.is_file():
            return None
        # The frame keeps the report's styles and scripts apart from the notebook's.
        return (
            '<iframe title="Odeon report" sandbox="allow-scripts" '
            'style="width: 100%; height: 720px; border: 0; background: white" '
            f'srcdoc="{html.escape(report.read_text(encoding="utf-8"))}"></iframe>'
        )
