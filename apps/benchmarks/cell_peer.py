"""Fits a cell's circuit with SciPy's least_squares around a CasADi loop, and prints JSON.

Usage: cell_peer.py FOLDER [KNOT...], where the folder has the Panasonic 18650PF files. With knots,
the three resistances are tables of the charge.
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
SIGMAS = np.array([[0.02], [0.5]])


def read_runs(path: Path) -> dict[str, Any]:
    """For each run, a row for each of COLUMNS."""
    runs: dict[str, list[list[float]]] = {}
    with path.open() as file:
        for row in csv.DictReader(file):
            runs.setdefault(row["run"], []).append([float(row[name]) for name in COLUMNS])
    return {name: np.array(rows).T for name, rows in runs.items()}


def one_second(folder: Path, knots: list[float]) -> Any:
    """From the states, the inputs and the parameters' logarithms to the next states and outputs."""
    ocv = np.loadtxt(folder / "ocv_c20.csv", delimiter=",", skiprows=1)
    count = max(len(knots), 1)
    states, inputs, logs = ca.SX.sym("x", 4), ca.SX.sym("u", 2), ca.SX.sym("p", 6 + 3 * count)
    soc, v1, v2, temperature = ca.vertsplit(states)
    current, ambient = ca.vertsplit(inputs)
    values = ca.exp(logs)
    capacity, tau1, tau2, energy, heat_capacity, cooling = ca.vertsplit(values[:6])
    factor = ca.exp(energy / 8.314462618 * (1 / (temperature + 273.15) - 1 / 298.15))
    resistances = ca.vertsplit(values[6:], count)
    if knots:
        within = ca.fmin(ca.fmax(soc, knots[0]), knots[-1])
        resistances = [ca.pw_lin(within, ca.DM(knots), own) for own in resistances]
    r0, r1, r2 = (factor * own for own in resistances)
    drop = r0 * current + v1 + v2
    following = ca.vertcat(
        soc + current / (3600 * capacity),
        v1 + (r1 * current - v1) * (1 - ca.exp(-1 / tau1)),
        v2 + (r2 * current - v2) * (1 - ca.exp(-1 / tau2)),
        temperature + (current * drop - cooling * (temperature - ambient)) / heat_capacity,
    )
    at_rest = ca.interpolant("ocv", "linear", [ocv[:, 0]], ocv[:, 1])
    outputs = ca.vertcat(at_rest(ca.fmin(ca.fmax(soc, 0), 1)) + drop, temperature)
    return ca.Function("step", [states, inputs, logs], [following, outputs])


def misses_of(step: Any, run: Any, logs: Any) -> Any:
    start = ca.DM([1, 0, 0, run[3, 0]])
    return step.mapaccum(run.shape[1])(start, run[:2], logs)[1] - run[2:]


def main() -> None:
    folder, knots = Path(sys.argv[1]), [float(knot) for knot in sys.argv[2:]]
    step = one_second(folder, knots)
    resistances = np.repeat([0.03, 0.01, 0.01], max(len(knots), 1))
    start = np.log(np.concatenate([[2.9, 10, 200, 20000, 50, 0.1], resistances]))
    logs = ca.MX.sym("p", start.size)
    runs = read_runs(folder / "train.csv").values()
    misses = [ca.vec(ca.diag(1 / SIGMAS) @ misses_of(step, run, logs)) for run in runs]
    residuals = ca.Function("residuals", [logs], [ca.vertcat(*misses)])
    jacobian = ca.Function("jacobian", [logs], [ca.jacobian(ca.vertcat(*misses), logs)])

    begin = time.process_time()
    found = least_squares(
        lambda x: residuals(x).full().ravel(), start, lambda x: jacobian(x).full()
    )
    seconds = time.process_time() - begin
    millivolts = {
        name: 1000 * float(np.sqrt(np.mean(misses_of(step, run, found.x).full()[0] ** 2)))
        for name, run in read_runs(folder / "test.csv").items()
    }
    result = {"seconds": seconds, "cost": found.cost, "capacity": np.exp(found.x[0])}
    print(json.dumps(result | {"millivolts": millivolts}))


if __name__ == "__main__":
    main()
