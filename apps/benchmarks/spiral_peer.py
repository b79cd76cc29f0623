"""Times Diffrax on the spiral of python_odeint.py, whose numbers it reads from standard input."""

import json
import statistics
import sys
import timeit
from typing import Any

import diffrax
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)
given = json.load(sys.stdin)
weights = [jnp.array(each) for each in given["weights"]]
y0, times = jnp.array(given["y0"]), jnp.array(given["times"])


def solve(w: Any) -> Any:
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, q: jnp.tanh(y**3 @ q[0].T + q[1]) @ q[2].T + q[3]),
        diffrax.Dopri5(),
        times[0],
        times[-1],
        None,
        y0,
        args=w,
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=diffrax.PIDController(1e-7, 1e-9),
        max_steps=256,
        adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=256),
    ).ys


step = jax.jit(jax.value_and_grad(lambda w: (solve(w) ** 2).mean()))
seconds = timeit.repeat(lambda: jax.block_until_ready(step(weights)), number=1, repeat=41)[1:]
print(json.dumps({"seconds": statistics.median(seconds), "states": solve(weights).tolist()}))
