"""The benchmark workloads in JAX and Diffrax, written to be fast.

Prints one JSON object. Needs jax, diffrax and scipy.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array
from jax.flatten_util import ravel_pytree

Layers = list[tuple[Array, Array]]
Rhs = Callable[[Array, Array], Array]
Figures = dict[str, float]

STEP_HOURS = 0.25
SWING_MASS = 2 * 5.0 / (2 * np.pi * 60)


def init_layers(sizes: list[int], last_gain: float = 1.0) -> Layers:
    weights = [np.random.normal(size=(b, a)) / a**0.5 for a, b in pairwise(sizes)]
    weights[-1] *= last_gain
    return [(jnp.array(w), jnp.zeros(len(w))) for w in weights]


def mlp(layers: Layers, features: list[Array], batch_last: bool) -> Array:
    """Returns [outputs, batch]. Which memory layout is faster depends on the batch."""
    x = jnp.stack(jnp.broadcast_arrays(*features), 0 if batch_last else 1)
    for index, (w, b) in enumerate(layers):
        x = w @ x + b[:, None] if batch_last else x @ w.T + b
        x = jnp.tanh(x) if index < len(layers) - 1 else x
    return x if batch_last else x.T


def rk4(f: Rhs, t: Array, y: Array, h: float) -> Array:
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))


def hourly_states(f: Rhs, y0: Array, hours: int, recompute: bool = False) -> Array:
    def step(y: Array, t: Array) -> tuple[Array, Array]:
        y = rk4(f, t, y, STEP_HOURS)
        return y, y

    times = jnp.arange(4 * hours) * STEP_HOURS
    return jax.lax.scan(jax.checkpoint(step) if recompute else step, y0, times)[1][3::4]


def net_power(t: Array, nodes: int, solar_peak: float) -> Array:
    hour = t % 24
    solar = solar_peak * jnp.maximum(0, jnp.sin(jnp.pi * (hour - 6) / 12)) + 0.05 * jnp.sin(0.1 * t)
    peaks = 0.3 * jnp.exp(-((hour - 8) ** 2) / 4.5) + 0.4 * jnp.exp(-((hour - 19) ** 2) / 4.5)
    return (
        solar
        - jnp.linspace(0.45, 0.55, nodes)
        - peaks
        - 0.02 * jnp.sin(0.07 * t + jnp.arange(nodes))
    )


def median_seconds(function: Callable[..., Any], *args: Any) -> float:
    """Median time of a compiled call; compilation is left out."""
    compiled = jax.jit(function)
    jax.block_until_ready(compiled(*args))
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < 0.5:
        start = time.perf_counter()
        jax.block_until_ready(compiled(*args))
        samples.append(time.perf_counter() - start)
    return float(np.median(samples))


def ude_gradient(options: argparse.Namespace) -> Figures:
    nodes = options.nodes
    layers = init_layers([2, options.width, options.width, 1], last_gain=0.1)
    y0 = jnp.zeros(nodes)
    truth = hourly_states(lambda t, y: net_power(t, nodes, 1.0), y0, 240)

    def rhs(p: Layers, batch_last: bool) -> Rhs:
        return lambda t, y: net_power(t, nodes, 1.0) + mlp(p, [t / 240, y / 70], batch_last)[0]

    def tsit5(p: Layers) -> Array:
        term = diffrax.ODETerm(lambda t, y, q: rhs(q, nodes > 16)(t, y))
        return diffrax.diffeqsolve(
            term,
            diffrax.Tsit5(),
            0.0,
            240.0,
            0.5,
            y0,
            args=p,
            max_steps=512,
            saveat=diffrax.SaveAt(ts=jnp.arange(1.0, 241.0)),
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=512),
        ).ys

    solvers = {
        "scan": lambda p: hourly_states(rhs(p, False), y0, 240),
        "scan_recompute": lambda p: hourly_states(rhs(p, True), y0, 240, recompute=True),
        "diffrax": tsit5,
    }

    def gradient_of(solve: Callable[[Layers], Array]) -> Any:
        return jax.value_and_grad(lambda p: ((solve(p) - truth) ** 2).mean())

    start = time.perf_counter()
    jax.block_until_ready(
        jax.jit(gradient_of(solvers["scan_recompute" if nodes > 1000 else "scan"]))(layers)
    )
    first_call = time.perf_counter() - start
    if nodes > 5000:
        del solvers["scan"]  # Its tape would take over 10 GB.
    figures = {name: median_seconds(gradient_of(solve), layers) for name, solve in solvers.items()}
    return figures | {"seconds": min(figures.values()), "first_call": first_call}


def ude_planted(options: argparse.Namespace) -> Figures:
    nodes = options.nodes

    def solve(loss: Rhs, hours: int) -> Array:
        def f(t: Array, y: Array) -> Array:
            power = net_power(t, nodes, 2.3)
            return power + loss(power, y)

        return hourly_states(f, jnp.full(nodes, 10.0), hours)

    truth = solve(lambda power, y: -0.05 * power**2 - 0.006 * y, 720)
    start_weights, unflatten = ravel_pytree(init_layers([2, 16, 16, 1], last_gain=0.01))

    def errors(weights: Array, hours: int) -> Array:
        layers = unflatten(weights)
        return (
            solve(lambda p, y: 0.1 * mlp(layers, [p, (y - 10) / 5], False)[0], hours)
            - truth[:hours]
        )

    residual = jax.jit(lambda w: errors(w, 240).ravel())
    jacobian = jax.jit(jax.jacfwd(residual))

    def rmse(x: Array) -> float:
        return float(jnp.sqrt((x**2).mean()))

    weights, damping = start_weights, 1.0
    jax.block_until_ready(jacobian(weights))
    start = time.perf_counter()
    for _ in range(200):  # Levenberg-Marquardt
        r = np.array(residual(weights))
        if rmse(r) <= 1e-3:
            break
        j = np.array(jacobian(weights))
        normal, gradient = j.T @ j, j.T @ r
        for _ in range(30):
            trial = weights - scipy.linalg.solve(
                normal + damping * np.eye(len(weights)), gradient, assume_a="pos"
            )
            if rmse(residual(trial)) < rmse(r):
                weights, damping = trial, damping / 5
                break
            damping *= 3
    seconds = time.perf_counter() - start
    error = errors(weights, 720)
    return {"seconds": seconds, "train_rmse": rmse(error[:240]), "forecast_rmse": rmse(error[240:])}


def adaptive(f: Any, y0: Array, times: Array, args: Any, method: Any) -> Any:
    """At Odeon's default tolerances."""
    control = diffrax.PIDController(rtol=1e-8, atol=1e-12)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(f),
        method,
        0.0,
        times[-1],
        None,
        y0,
        args=args,
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=control,
    ).ys


def states(options: argparse.Namespace) -> Figures:
    layers = init_layers([options.width, 16, 16, options.width], last_gain=0.01)
    y0, phases = jnp.ones((options.nodes, options.width)), jnp.arange(options.nodes)[:, None]

    def f(t: Array, y: Array, p: Layers) -> Array:
        x = y
        for w, b in p[:-1]:
            x = jnp.tanh(x @ w.T + b)
        return jnp.sin(t + phases) - y + x @ p[-1][0].T + p[-1][1]

    def loss(p: Layers) -> Array:
        def step(y: Array, t: Array) -> tuple[Array, Array]:
            y = rk4(lambda s, x: f(s, x, p), t, y, 0.1)
            return y, y

        if options.adaptive:
            return (adaptive(f, y0, jnp.arange(1, 21) / 2, p, diffrax.Tsit5()) ** 2).mean()
        return (jax.lax.scan(step, y0, jnp.arange(100) * 0.1)[1][4::5] ** 2).mean()

    seconds = median_seconds(jax.value_and_grad(loss), layers)
    return {"seconds": seconds, "diffrax": seconds if options.adaptive else 0}


def fisher_kpp(options: argparse.Namespace) -> Figures:
    start = 0.5 + 0.4 * jnp.sin(2 * jnp.pi * jnp.arange(options.cells) / options.cells)

    def loss(p: Layers, batch_last: bool, recompute: bool) -> Array:
        def f(_: Array, u: Array) -> Array:
            return 5 * (jnp.roll(u, 1) - 2 * u + jnp.roll(u, -1)) + mlp(p, [u], batch_last)[0]

        def step(u: Array, t: Array) -> tuple[Array, Array]:
            u = rk4(f, t, u, 0.025)
            return u, u

        times = jnp.arange(200) * 0.025
        path = jax.lax.scan(jax.checkpoint(step) if recompute else step, start, times)[1]
        return (path[19::20] ** 2).mean()

    layers = init_layers([1, 16, 16, 1], last_gain=0.01)
    gradients = [
        jax.value_and_grad(partial(loss, batch_last=last, recompute=recompute))
        for last in (False, True)
        for recompute in (False, True)
    ]
    return {"seconds": min(median_seconds(gradient, layers) for gradient in gradients)}


def stiff(_: argparse.Namespace) -> Figures:
    def f(_: Array, y: Array, k: Array) -> Array:
        flows = k * jnp.stack([y[0], y[1] * y[2], y[1] ** 2])
        return jnp.stack([flows[1] - flows[0], flows[0] - flows[1] - flows[2], flows[2]])

    def loss(k: Array) -> Array:
        return (
            adaptive(f, jnp.array([1.0, 0, 0]), jnp.arange(1.0, 21) * 2, k, diffrax.Kvaerno5()) ** 2
        ).mean()

    seconds = median_seconds(jax.value_and_grad(loss), jnp.array([0.04, 1e4, 3e7]))
    return {"seconds": seconds, "diffrax": seconds}


def swing(y: Array, p_max: Array) -> Array:
    return jnp.stack([y[1], (0.8 - p_max * jnp.sin(y[0]) - 0.05 * y[1]) / SWING_MASS])


def pinn_gradient(_: argparse.Namespace) -> Figures:
    t = jax.random.uniform(jax.random.key(0), (2000,)) * 2
    p_max = jnp.where((t >= 0.1) & (t < 0.2), 0.0, 2.1)

    def loss(layers: Layers, batch_last: bool) -> Array:
        y, rate = jax.jvp(lambda s: mlp(layers, [s - 1], batch_last), (t,), (jnp.ones_like(t),))
        return ((rate - swing(y, p_max)) ** 2).mean()

    layers = init_layers([1, 64, 64, 64, 64, 2])
    gradients = [jax.value_and_grad(partial(loss, batch_last=last)) for last in (False, True)]
    return {"seconds": min(median_seconds(gradient, layers) for gradient in gradients)}


def stability_map(options: argparse.Namespace) -> Figures:
    def peak_angle(duration: Array, angle: Array) -> Array:
        def step(carry: tuple[Array, Array], t: Array) -> tuple[tuple[Array, Array], None]:
            y = rk4(lambda s, x: swing(x, jnp.where(s < duration, 0.0, 2.1)), t, carry[0], 0.005)
            return (y, jnp.maximum(carry[1], y[0])), None

        return jax.lax.scan(step, (jnp.stack([angle, 0 * angle]), angle), jnp.arange(400) * 0.005)[
            0
        ][1]

    axes = jnp.meshgrid(jnp.linspace(0, 0.5, options.cells), jnp.linspace(0, 1.2, options.cells))
    return {"seconds": median_seconds(peak_angle, *(axis.ravel() for axis in axes))}


if __name__ == "__main__":
    workloads = {
        f.__name__: f
        for f in (
            ude_gradient,
            ude_planted,
            states,
            fisher_kpp,
            stiff,
            pinn_gradient,
            stability_map,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--precision", choices=["float32", "float64"], default="float64")
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--cells", type=int, default=256)
    parser.add_argument("--adaptive", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    np.random.seed(options.seed)
    jax.config.update("jax_enable_x64", options.precision == "float64")
    print(json.dumps(workloads[options.workload](options)))
