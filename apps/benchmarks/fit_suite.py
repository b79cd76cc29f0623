"""Fits classic problems from starts up to ten times off, beside SciPy's least_squares.

A fit succeeds if its loss is within 2 % of what SciPy reaches from the true values. SciPy computes
every loss.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from classic_fits import TUNING, UNSEEN, Classic
from numpy.typing import NDArray
from scipy.integrate import odeint
from scipy.optimize import least_squares

Array: TypeAlias = NDArray[np.float64]
FAILED = 1e3  # Each residual, where the solver fails.


@dataclass
class Outcome:
    found: bool
    silent: bool
    seconds: float


def solver_of(problem: Classic) -> Callable[[Array], Array]:
    source = (
        f"def rates(state, t, {', '.join(problem.truth)}):\n"
        f"    {', '.join(problem.states)}, = state.tolist()\n"
        f"    return [{', '.join(problem.equations.values())}]"
    )
    scope = dict(vars(math))
    exec(source, scope)
    times = np.linspace(0, problem.end, problem.samples)
    observed = [list(problem.states).index(name) for name in problem.observe]

    def solve(values: Array) -> Array:
        start = list(problem.states.values())
        arguments = tuple(values.tolist())
        try:
            states = odeint(scope["rates"], start, times, arguments, rtol=1e-8, atol=1e-10)
        except (ArithmeticError, ValueError, TypeError, Warning):
            return np.full((problem.samples, len(observed)), np.nan)
        return np.asarray(states[:, observed])

    return solve


class Trial:
    """One draw of the noise and the start. Odd seeds keep the values positive."""

    def __init__(self, problem: Classic, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.problem = problem
        self.solve = solver_of(problem)
        self.is_bounded = seed % 2 == 1
        truth = np.array(list(problem.truth.values()), dtype=float)
        clean = self.solve(truth)
        noise = 10 ** random.uniform(-2, -1) * clean.std(0)
        self.data = clean + noise * random.standard_normal(clean.shape)
        self.start = truth * 10 ** random.uniform(-1, 1, truth.size)
        self.best_loss = self.loss(self.minimise(truth))

    def residuals(self, values: Array) -> Array:
        scaled = (self.solve(values) - self.data) / self.data.std(0)
        return np.asarray(np.nan_to_num(scaled, nan=FAILED).clip(-FAILED, FAILED).ravel())

    def loss(self, values: Array) -> float:
        return float(np.mean(self.residuals(values) ** 2))

    def minimise(self, start: Array) -> Array:
        bounds = (0 if self.is_bounded else -np.inf, np.inf)
        fit = least_squares(self.residuals, start, bounds=bounds, x_scale=start, diff_step=1e-6)
        return np.asarray(fit.x)

    def is_best(self, values: Array) -> bool:
        return self.loss(values) <= 1.02 * self.best_loss

    def by_scipy(self) -> Outcome:
        began = time.perf_counter()
        values = self.minimise(self.start)
        seconds = time.perf_counter() - began
        return Outcome(self.is_best(values), False, seconds)

    def by_odeon(self, odeon: Path, folder: Path) -> Outcome:
        problem = self.problem
        table = np.column_stack([np.linspace(0, problem.end, problem.samples), self.data])
        header = ",".join(["t", *problem.observe])
        np.savetxt(folder / "data.csv", table, delimiter=",", header=header, comments="")
        bound = {"min": 0} if self.is_bounded else {}
        starts = zip(problem.truth, self.start, strict=True)
        physics = {
            "equations": problem.equations,
            "states": problem.states,
            "parameters": {name: {"fit": start, **bound} for name, start in starts},
        }
        data = {"file": "data.csv", "time": "t", "observe": problem.observe}
        (folder / "fit.yaml").write_text(json.dumps({"physics": physics, "data": data}))
        results = folder / "run/metrics.json"
        results.unlink(missing_ok=True)
        command = [str(odeon), "train", "fit.yaml", "--out=run", "--overwrite", "--threads=1"]
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if not results.exists():
            return Outcome(False, False, 0)
        metrics = json.loads(results.read_text())
        found = self.is_best(np.array([metrics["parameters"][name] for name in problem.truth]))
        is_trusted = metrics["verdict"]["grade"] == "good"
        return Outcome(found, is_trusted and not found, metrics["train_seconds"])


def cells(outcomes: list[Outcome]) -> list[str]:
    seconds = statistics.mean(outcome.seconds for outcome in outcomes)
    return [f"{sum(outcome.found for outcome in outcomes)}", f"{1e3 * seconds:.0f} ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parent / "../../build/bin/odeon"
    parser.add_argument("--odeon", type=Path, default=default)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", default="", help="a part of the names of the problems to run")
    parser.add_argument("--no-scipy", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("error")
    print("| Problem | Odeon | Mean time | Silent misses | SciPy | Mean time |")
    print("| --- " * 6 + "|")
    for problem in (own for own in TUNING + UNSEEN if options.only in own.name):
        trials = [Trial(problem, seed) for seed in range(options.seeds)]
        with tempfile.TemporaryDirectory() as folder:
            ours = [trial.by_odeon(options.odeon.resolve(), Path(folder)) for trial in trials]
        theirs = ["", ""] if options.no_scipy else cells([trial.by_scipy() for trial in trials])
        silent = str(sum(outcome.silent for outcome in ours))
        print("| " + " | ".join([problem.name, *cells(ours), silent, *theirs]) + " |", flush=True)


if __name__ == "__main__":
    main()
