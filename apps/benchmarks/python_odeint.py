"""Times a training step with odeon.odeint beside torchdiffeq and Diffrax, on one core."""

import argparse
import json
import os
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import odeon
import torch
import torchdiffeq
from torch import nn

ROUNDS = 3


@dataclass
class Workload:
    name: str
    network: nn.Module
    func: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    y0: torch.Tensor
    times: torch.Tensor
    options: dict[str, Any] = field(default_factory=dict)

    def seconds_of_a_step(self, odeint: Callable[..., torch.Tensor]) -> float:
        start = time.perf_counter()
        odeint(self.func, self.y0, self.times, **self.options).square().mean().backward()
        return time.perf_counter() - start

    def median_seconds(self, odeint: Callable[..., torch.Tensor]) -> float:
        seconds: list[float] = []
        while len(seconds) < 3 or sum(seconds) < 0.2:
            seconds.append(self.seconds_of_a_step(odeint))
        return statistics.median(seconds)

    def error_of(self, states: torch.Tensor) -> float:
        exact = torchdiffeq.odeint(self.func, self.y0, self.times, rtol=1e-12, atol=1e-14)
        return float((states - exact).detach().abs().max())


def layers(*sizes: int, activation: type[nn.Module] = nn.Tanh) -> nn.Module:
    torch.manual_seed(0)
    pairs = zip(sizes, sizes[1:], strict=False)
    return nn.Sequential(
        *[each for pair in pairs for each in (nn.Linear(*pair), activation())][:-1]
    )


def spiral(batch: int) -> Workload:
    torch.set_default_dtype(torch.float64)
    net = layers(2, 50, 2)
    y0, times = torch.rand(batch, 2) * 4 - 2, torch.linspace(0, 2.5, 10)
    torch.set_default_dtype(torch.float32)
    return Workload(f"Spiral, batch {batch:,}", net, lambda t, y: net(y**3), y0, times)


def network(name: str, net: nn.Module, batch: int, outputs: int, **options: Any) -> Workload:
    y0 = torch.randn(batch, next(net.parameters()).size(1))
    times = torch.linspace(0, 2, outputs)
    return Workload(f"{name}, batch {batch:,}", net, lambda t, y: net(y), y0, times, options)


def workloads(widths: list[int]) -> Iterator[Workload]:
    for batch in (20, 1000):
        yield spiral(batch)
    latent = layers(4, 20, 20, 4, activation=nn.ELU)
    for batch in (50, 1000):
        yield network("Latent ODE", latent, batch, 100)
    for width in widths:
        wide = layers(8, width, width, 8)
        for batch in (16, 256):
            yield network(f"Width {width}", wide, batch, 10, rtol=1e-5, atol=1e-7)
        yield network(f"Width {width}, rk4", wide, 256, 20, method="rk4")
    net = layers(2, 50, 2)
    branching = network("A branch on a value", net, 20, 10)
    branching.func = lambda t, y: net(y) if y.abs().max() < 100 else -y
    yield branching


def time_diffrax(python: Path, workload: Workload) -> dict[str, Any]:
    numbers = {
        "weights": [each.tolist() for each in workload.network.parameters()],
        "y0": workload.y0.tolist(),
        "times": workload.times.tolist(),
    }
    command = [python, Path(__file__).with_name("spiral_peer.py")]
    return dict(json.loads(subprocess.check_output(command, input=json.dumps(numbers), text=True)))


def compare(workload: Workload, jax_pythons: list[Path]) -> None:
    first = workload.seconds_of_a_step(odeon.odeint)
    ours: list[float] = []
    theirs: list[float] = []
    peers = []
    # In turn, since a machine's speed drifts.
    for _ in range(ROUNDS):
        for odeint, medians in ((odeon.odeint, ours), (torchdiffeq.odeint, theirs)):
            medians.append(workload.median_seconds(odeint))
        if workload.name.startswith("Spiral"):
            peers += [time_diffrax(python, workload) for python in jax_pythons]
    own, other = min(ours), min(theirs)
    cells = [f"{1000 * own:.3g} ms", f"{1000 * other:.3g} ms, {other / own:.1f}x", ""]
    if peers:
        peer = min(peers, key=lambda found: float(found["seconds"]))
        own_error = workload.error_of(odeon.odeint(workload.func, workload.y0, workload.times))
        peer_error = workload.error_of(torch.tensor(peer["states"], dtype=torch.float64))
        cells[2] = (
            f"{1000 * peer['seconds']:.3g} ms, {peer['seconds'] / own:.1f}x; "
            f"error {peer_error:.0e} against {own_error:.0e}"
        )
    print(f"| {workload.name} | {' | '.join(cells)} | {first:.2g} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", type=Path, nargs="*", default=[], help="Pythons that have Diffrax")
    parser.add_argument("--widths", type=int, nargs="*", default=[64, 256])
    parser.add_argument("--only", default="", help="the start of the workloads' names")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", odeon.EagerWarning)
    print("| Workload | Odeon | torchdiffeq | Diffrax | Odeon's first step |")
    print("| --- | --- | --- | --- | --- |")
    for workload in workloads(arguments.widths):
        if workload.name.startswith(arguments.only):
            compare(workload, arguments.jax)


if __name__ == "__main__":
    main()
