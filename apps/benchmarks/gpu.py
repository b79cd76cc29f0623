"""Times Odeon on a GPU, beside all cores of the CPU and, if it is installed, JAX on that GPU."""

import argparse
import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from compare import shown
from measure import HERE, Bench, Run


@dataclass
class Workload:
    name: str
    run: Callable[[Bench], Run]
    jax: list[str]
    target: str = ""

    def seconds(self, bench: Bench) -> float:
        run = self.run(bench)
        return float(run.metrics.get("solver", {}).get("map_seconds", run.iteration_seconds))


def gradient(nodes: int, precision: str, width: int = 16, target: str = "") -> Workload:
    settings = [
        f"train.precision={precision}",
        f"physics.residual.energy.network.hidden=[{width}, {width}]",
    ]
    return Workload(
        f"UDE gradient, {nodes:,} nodes, width {width}, {precision}",
        lambda bench: bench.gradient(nodes, *settings),
        ["ude_gradient", f"--nodes={nodes}", f"--precision={precision}", f"--width={width}"],
        target,
    )


WORKLOADS = [
    gradient(65_536, "float32", target="10x"),
    gradient(65_536, "float64"),
    gradient(1024, "float32", width=256),
    Workload(
        "Adaptive gradient, 16,384 x 2 states, float64",
        lambda bench: bench.workload(
            "states", "physics.states.y=[1, 1]", "physics.nodes=16384", "solver="
        ),
        ["states", "--width=2", "--nodes=16384", "--adaptive"],
    ),
    Workload(
        "PINN gradient, 4 x 64, 2,000 points, float32",
        lambda bench: bench.workload("pinn_gradient"),
        ["pinn_gradient", "--precision=float32"],
    ),
    Workload(
        "Stability map, 2,048 x 2,048, float32",
        lambda bench: bench.workload("stability_map", "stability.cells=[2048, 2048]"),
        ["stability_map", "--precision=float32", "--cells=2048"],
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--odeon", type=Path, default=HERE / "../../build-cuda/bin/odeon")
    odeon = parser.parse_args().odeon.resolve()
    print("| Workload | CPU | GPU | JAX on the GPU | Ratio | Target |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        gpu = Bench(odeon, Path(scratch), "cuda", keeps_all_cores=True)
        for workload in WORKLOADS:
            ours = workload.seconds(gpu)
            cells = [shown(workload.seconds(replace(gpu, device="cpu"))), shown(ours), "", ""]
            if importlib.util.find_spec("diffrax"):
                theirs = gpu.peer("jax_peers.py", *workload.jax)["seconds"]
                cells[2:] = [shown(theirs), f"{theirs / ours:,.1f}x"]
            print("| " + " | ".join([workload.name, *cells, workload.target]) + " |", flush=True)


if __name__ == "__main__":
    main()
