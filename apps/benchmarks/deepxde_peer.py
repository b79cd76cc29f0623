"""The pinn_swing workload in DeepXDE: 4 x 64 tanh, 50 measurements, Adam then L-BFGS.

Usage: DDE_BACKEND=pytorch python deepxde_peer.py
The last line printed is one JSON object. Needs deepxde, torch and scipy.
"""

import json
import time

import deepxde as dde
import numpy as np
import torch
from scipy.integrate import solve_ivp

MASS, DAMPING, P_MECH, P_MAX = 2 * 5.0 / (2 * np.pi * 60), 0.05, 0.8, 2.1
FAULT, CLEARED, END = 0.1, 0.2, 2.0
START = [np.arcsin(P_MECH / P_MAX), 0.0]


def reference(times: np.ndarray) -> np.ndarray:
    states, y = np.zeros((len(times), 2)), START
    for a, b, p_max in ((0, FAULT, P_MAX), (FAULT, CLEARED, 0), (CLEARED, END, P_MAX)):
        piece = solve_ivp(
            lambda _, y, p_max=p_max: [
                y[1],
                (P_MECH - p_max * np.sin(y[0]) - DAMPING * y[1]) / MASS,
            ],
            (a, b),
            y,
            method="DOP853",
            rtol=1e-13,
            atol=1e-13,
            dense_output=True,
        )
        inside = (times >= a) & (times <= b)
        if inside.any():
            states[inside] = piece.sol(times[inside]).T
        y = piece.y[:, -1]
    return states


def residual(t: torch.Tensor, y: torch.Tensor) -> list[torch.Tensor]:
    p_max = torch.where((t >= FAULT) & (t < CLEARED), 0.0, P_MAX)
    delta, omega = y[:, :1], y[:, 1:]
    return [
        dde.grad.jacobian(y, t, i=0) - omega,
        MASS * dde.grad.jacobian(y, t, i=1) - (P_MECH - p_max * torch.sin(delta) - DAMPING * omega),
    ]


dde.config.set_random_seed(0)
domain = dde.geometry.TimeDomain(0, END)
measured_at = np.sort(np.random.default_rng(0).uniform(0, END, 50))
measured = reference(measured_at)
conditions = [
    dde.icbc.IC(domain, lambda _: START[0], lambda _, at_start: at_start, component=0),
    dde.icbc.IC(domain, lambda _: START[1], lambda _, at_start: at_start, component=1),
]
conditions += [
    dde.icbc.PointSetBC(measured_at[:, None], measured[:, [i]], component=i) for i in (0, 1)
]
network = dde.nn.FNN([1, 64, 64, 64, 64, 2], "tanh", "Glorot normal")
network.apply_feature_transform(lambda t: t - 1)
model = dde.Model(dde.data.PDE(domain, residual, conditions, 2000, 2), network)
weights = [1, 1, 50, 50, 5, 5]

start = time.perf_counter()
model.compile("adam", lr=1e-3, loss_weights=weights)
model.train(iterations=5000, verbose=0)
dde.optimizers.config.set_LBFGS_options(maxiter=2000)
model.compile("L-BFGS", loss_weights=weights)
model.train(verbose=0)
seconds = time.perf_counter() - start

times = np.linspace(0, END, 2001)
rmse = np.sqrt(((model.predict(times[:, None]) - reference(times)) ** 2).mean(0))
print(
    json.dumps({"seconds": seconds, "delta_rmse_deg": np.degrees(rmse[0]), "omega_rmse": rmse[1]})
)
