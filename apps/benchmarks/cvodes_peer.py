"""brusselator.yaml in SUNDIALS' CVODES with a sparse Jacobian, through CasADi.

Prints one JSON object, and saves a far tighter solution for others to measure their error by.
Needs casadi, and a C compiler.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import casadi
import numpy as np

PARAMETERS = [1, 3, 0.02]
TIMES = np.arange(1, 21) / 2
MOST_COMPILED_CELLS = 200  # CasADi unrolls every cell, so more would compile for minutes.


def solution(cells: int, rtol: float, compiled: bool) -> tuple[Any, Any]:
    """The parameters, and the states as [states, times], with each cell's u and v side by side."""
    state = casadi.SX.sym("state", 2 * cells)
    parameters = casadi.SX.sym("parameters", 3)
    u, v = state[0::2], state[1::2]
    a, b, d = casadi.vertsplit(parameters)

    def spread(field: Any, edge: float) -> Any:
        padded = casadi.vertcat(edge, field, edge)
        return d * (cells + 1) ** 2 * (padded[:-2] - 2 * field + padded[2:])

    conversion = u * u * v - b * u
    rate = casadi.SX.zeros(2 * cells)
    rate[0::2] = a - u + conversion + spread(u, 1)
    rate[1::2] = spread(v, 3) - conversion

    options: dict[str, object] = {
        "reltol": rtol,
        "abstol": rtol / 100,
        "linear_solver": "csparse",
        "max_num_steps": 100_000,
    }
    if compiled:
        options.update(jit=True, compiler="shell", jit_options={"flags": ["-O1", "-march=native"]})
    system = {"x": state, "p": parameters, "ode": rate}
    integrate = casadi.integrator("integrate", "cvodes", system, 0, TIMES, options)
    start = np.full(2 * cells, 3.0)
    start[0::2] = 1 + np.sin(2 * np.pi * np.arange(1, cells + 1) / (cells + 1))
    values = casadi.MX.sym("values", 3)
    return values, integrate(x0=start, p=values)["xf"]


def timed(values: Any, result: Any) -> tuple[float, Any]:
    """The median time of computing `result`, and its value."""
    function = casadi.Function("function", [values], [result])
    value = np.array(function(PARAMETERS))
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < 0.5:
        start = time.perf_counter()
        function(PARAMETERS)
        samples.append(time.perf_counter() - start)
    return statistics.median(samples), value


def measure(cells: int, reference: Path) -> dict[str, float]:
    values, states = solution(cells, 1e-12, compiled=False)
    tight = np.array(casadi.Function("tight", [values], [states])(PARAMETERS))
    columns = {
        f"{name}[{cell}]": tight[2 * cell + offset].tolist()
        for offset, name in enumerate("uv")
        for cell in range(cells)
    }
    reference.write_text(json.dumps(columns))

    values, states = solution(cells, 1e-8, compiled=cells <= MOST_COMPILED_CELLS)
    seconds, found = timed(values, states)
    loss = casadi.sumsqr(states) / states.numel()
    reverse, _ = timed(values, casadi.gradient(loss, values))
    forward, _ = timed(values, casadi.jtimes(loss, values, casadi.DM.eye(3)))
    return {
        "seconds": seconds,
        "error": float(np.abs(found - tight).max()),
        "gradient_seconds": min(reverse, forward),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--reference", type=Path, default="reference.json")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.cells, arguments.reference)))
