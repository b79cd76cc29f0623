"""Fits a cell's circuit with SciPy's least_squares around a compiled CasADi loop, and prints JSON.

Usage: cell_peer.py FOLDER, which has the Panasonic 18650PF files. The series resistance and both
RC pairs are tables of the charge.
"""

import csv
import json
import sys
import time
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
from scipy.optimize import least_squares

COLUMNS = ("current_a", "ambient_c", "voltage_v", "temp_c")
SIGMAS = np.array([0.02, 0.5])
KNOTS = np.array([0.05, 0.1, 0.15, 0.25, 0.4, 0.6, 0.8, 1])
START = np.log([2.9, 10, 200, 20000, 50, 0.1, *np.repeat([0.03, 0.01, 0.01], KNOTS.size)])
COMPILED = {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O2", "-march=native"]}}


def read_runs(path: Path) -> dict[str, Any]:
    """For each run, a row for each of COLUMNS."""
    runs: dict[str, list[list[float]]] = {}
    with path.open() as file:
        for row in csv.DictReader(file):
            runs.setdefault(row["run"], []).append([float(row[name]) for name in COLUMNS])
    return {name: np.array(rows).T for name, rows in runs.items()}


def one_second(folder: Path) -> Any:
    """From the states, the inputs and the fitted values to the next states and the outputs."""
    ocv = np.loadtxt(folder / "ocv_c20.csv", delimiter=",", skiprows=1)
    states, inputs, values = ca.SX.sym("x", 4), ca.SX.sym("u", 2), ca.SX.sym("p", START.size)
    soc, v1, v2, temperature = ca.vertsplit(states)
    current, ambient = ca.vertsplit(inputs)
    capacity, kept1, kept2, energy, heat_capacity, cooling = ca.vertsplit(values[:6])
    factor = ca.exp(energy / 8.314462618 * (1 / (temperature + 273.15) - 1 / 298.15))
    passed = ca.fmin(ca.fmax((soc - KNOTS[:-1]) * (1 / np.diff(KNOTS)), 0), 1)
    weights = ca.vertcat(1, passed) - ca.vertcat(passed, 0)
    r0, r1, r2 = (factor * ca.dot(weights, own) for own in ca.vertsplit(values[6:], KNOTS.size))
    drop = r0 * current + v1 + v2
    following = ca.vertcat(
        soc + current / (3600 * capacity),
        kept1 * v1 + (1 - kept1) * r1 * current,
        kept2 * v2 + (1 - kept2) * r2 * current,
        temperature + (current * drop - cooling * (temperature - ambient)) / heat_capacity,
    )
    at_rest = ca.interpolant("ocv", "linear", [ocv[:, 0]], ocv[:, 1], {"lookup_mode": ["binary"]})
    outputs = ca.vertcat(at_rest(ca.fmin(ca.fmax(soc, 0), 1)) + drop, temperature)
    return ca.Function("step", [states, inputs, values], [following, outputs])


def misses_of(step: Any, run: Any, logs: Any) -> Any:
    values = ca.exp(logs)
    # In place of its time constant, each pair has the share of its voltage that a second leaves.
    values = ca.vertcat(values[0], ca.exp(-1 / values[1:3]), values[3:])
    start = ca.DM([1, 0, 0, run[3, 0]])
    return step.mapaccum(run.shape[1])(start, run[:2], values)[1] - run[2:]


def in_place(function: Any) -> Any:
    """Calls a function without CasADi's slow conversion of its result."""
    buffer, call = function.buffer()
    result = np.zeros(function.nnz_out(0))
    buffer.set_res(0, memoryview(result))

    def evaluate(logs: Any) -> Any:
        buffer.set_arg(0, memoryview(logs))
        call()
        return result.copy()

    return evaluate


def main() -> None:
    folder = Path(sys.argv[1])
    step = one_second(folder)
    logs = ca.MX.sym("p", START.size)
    runs = read_runs(folder / "train.csv").values()
    misses = [ca.vec(ca.diag(1 / SIGMAS) @ misses_of(step, run, logs)) for run in runs]
    residuals = in_place(ca.Function("residuals", [logs], [ca.vertcat(*misses)], COMPILED))

    begin = time.process_time()
    found = least_squares(residuals, START, ftol=1e-5)
    seconds = time.process_time() - begin
    millivolts = {
        name: 1000 * float(np.sqrt(np.mean(misses_of(step, run, ca.DM(found.x)).full()[0] ** 2)))
        for name, run in read_runs(folder / "test.csv").items()
    }
    print(json.dumps({"seconds": seconds, "millivolts": millivolts}))


if __name__ == "__main__":
    main()
