"""Runs Odeon and its peers as processes on chosen cores, and reads their timings."""

import csv
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


@dataclass
class Run:
    metrics: dict[str, Any]
    seconds: float  # Of the whole process.
    megabytes: float
    iteration_seconds: float  # The median, or NaN without training.


@dataclass
class Bench:
    odeon: Path
    scratch: Path
    device: str = "cpu"
    keeps_all_cores: bool = False
    other_jax: Path | None = None  # The Python of an environment with another release of JAX.
    compile_seconds: dict[str, float] = field(default_factory=dict)  # From an empty cache.

    def call(self, command: list[str], cores: int) -> tuple[str, float, float]:
        """Gives the output, the seconds and the peak memory."""
        allowed = sorted(os.sched_getaffinity(0))
        chosen = allowed if self.keeps_all_cores else allowed[-cores:]
        environment = os.environ | {
            "JAX_PLATFORMS": self.device,
            "DDE_BACKEND": "pytorch",
            "ODEON_CACHE": str(self.scratch / "kernels"),
        }
        with open(self.scratch / "out", "w+") as out, open(self.scratch / "err", "w+") as err:
            start = time.perf_counter()
            pinned = ["taskset", "--cpu-list", ",".join(map(str, chosen)), *command]
            with subprocess.Popen(
                pinned, stdout=out, stderr=err, env=environment, cwd=self.scratch
            ) as process:
                _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
        errors = (self.scratch / "err").read_text()
        # A few iterations are enough for a timing, but not for a fit.
        if status != 0 and "the fit did not converge" not in errors:
            raise RuntimeError(f"{' '.join(command)}:\n{errors[-2000:]}")
        return (self.scratch / "out").read_text(), seconds, usage.ru_maxrss / 1024

    def peer(self, program: str, *arguments: object) -> dict[str, Any]:
        """With two releases of JAX, the figures of the faster."""

        def figures(python: object) -> dict[str, Any]:
            output, _, _ = self.call([str(python), str(HERE / program), *map(str, arguments)], 1)
            return dict(json.loads(output.splitlines()[-1]))

        if program != "jax_peers.py" or self.other_jax is None:
            return figures(sys.executable)
        both = [figures(sys.executable), figures(self.other_jax)]
        return min(both, key=lambda found: float(found["seconds"]))

    def time_compiling(self, workload: str, run: Callable[[], Run]) -> None:
        shutil.rmtree(self.scratch / "kernels", ignore_errors=True)
        self.compile_seconds[workload] = run().metrics["compile_seconds"]

    def largest_error(self, reference: Path) -> float:
        """Of the latest run after its start, against a JSON object of columns."""
        with open(self.scratch / "run/prediction.csv") as table:
            rows = list(csv.DictReader(table))[1:]
        columns: dict[str, list[float]] = json.loads(reference.read_text())
        return max(
            abs(float(row[name]) - value)
            for name, values in columns.items()
            for row, value in zip(rows, values, strict=True)
        )

    def run(self, *arguments: object, cores: int = 1, ranks: int = 1) -> Run:
        out = self.scratch / "run"
        command = [
            str(self.odeon),
            *map(str, arguments),
            f"--out={out}",
            "--overwrite",
            f"--device={self.device}",
        ]
        _, seconds, megabytes = self.call(
            ["mpirun", "-n", str(ranks), *command] if ranks > 1 else command, cores
        )
        times = [0.0]
        if (out / "history.csv").exists():
            with open(out / "history.csv") as table:
                times = [float(row["seconds"]) for row in csv.DictReader(table)]
        steps = [after - before for before, after in itertools.pairwise(times)] or [float("nan")]
        return Run(
            json.loads((out / "metrics.json").read_text()),
            seconds,
            megabytes,
            statistics.median(steps),
        )

    def workload(self, name: str, *settings: str, cores: int = 1, ranks: int = 1) -> Run:
        command = "stability" if name == "stability_map" else "train"
        return self.run(
            command,
            HERE / f"{name}.yaml",
            *(f"--set={text}" for text in settings),
            cores=cores,
            ranks=ranks,
        )

    def gradient(self, nodes: int, *settings: str, cores: int = 1, ranks: int = 1) -> Run:
        iterations = max(3, min(300, 12_000 // nodes))
        sized = [f"physics.nodes={nodes}", f"train.optimizers.0.adam.iterations={iterations}"]
        return self.workload("ude_gradient", *sized, *settings, cores=cores, ranks=ranks)
