"""Times Odeon beside its peers, and prints the tables of docs/benchmarks.md.

It needs jax, diffrax and scipy; deepxde and torch for `pinn_swing`; andes for `screening`;
casadi for `brusselator` and `cell`; torchdiffeq and torch 2.14 for `export`; and mpirun for
`scaling`.
"""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import HERE, Bench, Run

ROUNDS = 3


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def row(workload: str, peer: str, theirs: float, ours: float, target: float | None = None) -> None:
    aim = "" if target is None else f"{target:g}x" + (", missed" if theirs / ours < target else "")
    print(
        f"| {workload} | {peer}, {shown(theirs)} | {shown(ours)} | {theirs / ours:,.1f}x | {aim} |",
        flush=True,
    )


def race(
    workload: str,
    jax: list[object],
    bench: Bench,
    ours: Callable[[], float],
    target: float | None = None,
) -> None:
    """The best of some rounds on each side, taken in turn, since a machine's speed drifts."""
    rounds = [(bench.peer("jax_peers.py", *jax), ours()) for _ in range(ROUNDS if target else 1)]
    best = min((figures for figures, _ in rounds), key=lambda figures: float(figures["seconds"]))
    peer = "Diffrax" if best.get("diffrax") == best["seconds"] else "JAX"
    row(workload, peer, best["seconds"], min(seconds for _, seconds in rounds), target)


def race_gradient(
    bench: Bench,
    nodes: int,
    precision: str = "float32",
    width: int = 16,
    target: float | None = None,
) -> None:
    settings = [
        f"train.precision={precision}",
        f"physics.residual.energy.network.hidden=[{width}, {width}]",
    ]
    race(
        f"UDE gradient, {nodes:,} node{'s' * (nodes > 1)}, {precision}"
        + f", width {width}" * (width != 16),
        ["ude_gradient", f"--nodes={nodes}", f"--precision={precision}", f"--width={width}"],
        bench,
        lambda: bench.gradient(nodes, *settings).iteration_seconds,
        target,
    )


def race_map(bench: Bench, cells: int, target: float) -> None:
    setting = f"stability.cells=[{cells}, {cells}]"
    race(
        f"Stability map, {cells:,} x {cells:,}, float32",
        ["stability_map", "--precision=float32", f"--cells={cells}"],
        bench,
        lambda: float(bench.workload("stability_map", setting).metrics["solver"]["map_seconds"]),
        target,
    )


def gradients(bench: Bench, _: Path) -> None:
    race_gradient(bench, 3, target=15)
    race_gradient(bench, 3, "float64", target=10)
    race_gradient(bench, 1024, target=3)
    race(
        "PINN gradient, 4 x 64, 2,000 points, float32",
        ["pinn_gradient", "--precision=float32"],
        bench,
        lambda: bench.workload("pinn_gradient").iteration_seconds,
        1.5,
    )
    race_map(bench, 256, 6)


def ude_planted(bench: Bench, _: Path) -> None:
    seeds = range(10)
    theirs = [
        bench.peer("jax_peers.py", "ude_planted", f"--seed={seed}")["seconds"] for seed in seeds
    ]
    runs = [
        bench.workload("ude_planted", f"train.seed={seed}", "time.forecast=720").metrics
        for seed in seeds
    ]
    worst = max(run["test_rmse"] for run in runs)
    row(
        f"UDE to an RMSE of 0.001, median of ten seeds; worst forecast {worst:.2g}",
        "JAX with Levenberg-Marquardt",
        statistics.median(theirs),
        statistics.median(run["train_seconds"] for run in runs),
        30,
    )


def pinn_swing(bench: Bench, _: Path) -> None:
    theirs = bench.peer("deepxde_peer.py")
    runs = [bench.workload("pinn_swing", f"train.seed={seed}") for seed in range(10)]
    worst = math.degrees(max(run.metrics["rmse"]["solver"]["delta"] for run in runs))
    row(
        f"PINN of a swing, whole process; worst of ten seeds {worst:.0e} degrees",
        f"DeepXDE to {theirs['delta_rmse_deg']:.2g} degrees",
        theirs["seconds"],
        statistics.median(run.seconds for run in runs),
        100,
    )


def screening(bench: Bench, case: Path) -> None:
    detailed = HERE / "../../../shared/data/grids/detailed"
    for raw, dyr, target in [
        (case, case.with_suffix(".dyr"), 200),
        (detailed / "kundur/kundur.raw", detailed / "kundur/kundur_full.dyr", 100),
        (detailed / "ieee14/ieee14.raw", detailed / "ieee14/ieee14.dyr", 100),
    ]:
        if not raw.exists():
            continue
        files = [raw.resolve(), dyr.resolve()]
        ours = bench.run("screen", *files, "--set", "reactive_limits=false")
        row(
            f"One critical clearing time, {dyr.stem}",
            "ANDES",
            bench.peer("andes_peer.py", *files)["seconds"],
            ours.metrics["seconds_per_fault"],
            target,
        )


def cell(bench: Bench, _: Path) -> None:
    folder = HERE / "../../../shared/data/battery/panasonic_cell"
    if not folder.exists():
        print("The cell is left out: its data are not beside the checkout.", file=sys.stderr)
        return
    recipe = HERE / "../../tests/measured/panasonic.yaml"
    theirs, ours = [], []
    for _round in range(ROUNDS):
        theirs.append(bench.peer("cell_peer.py", folder)["seconds"])
        ours.append(bench.run("train", recipe).metrics["train_seconds"])
    row("Fitting a cell", "SciPy with CasADi", min(theirs), min(ours), 2)


def race_arrays(bench: Bench, workload: str, jax: list[object], run: Callable[[], Run]) -> None:
    bench.time_compiling(workload, run)
    race(workload, jax, bench, lambda: run().iteration_seconds, 3)


def states(bench: Bench, _: Path) -> None:
    race_arrays(
        bench,
        "Gradient, 16 x 100 states, float64",
        ["states", "--width=100", "--nodes=16"],
        partial(bench.workload, "states", f"physics.states.y={[1] * 100}"),
    )


def fisher_kpp(bench: Bench, _: Path) -> None:
    for cells in (100, 1000):
        race_arrays(
            bench,
            f"Gradient, a network in each of {cells:,} cells, float64",
            ["fisher_kpp", f"--cells={cells}"],
            partial(bench.workload, "fisher_kpp", f"physics.parameters.cells={cells}"),
        )


def race_brusselator(bench: Bench, cells: int) -> None:
    reference = bench.scratch / "reference.json"
    theirs = bench.peer("cvodes_peer.py", f"--cells={cells}", f"--reference={reference}")

    def settings(rtol: float) -> list[str]:
        return [f"physics.parameters.cells={cells}", f"solver={{rtol: {rtol}, atol: {rtol / 100}}}"]

    def solve(rtol: float) -> Run:
        assignments = (f"--set={text}" for text in settings(rtol))
        return bench.run("simulate", HERE / "brusselator.yaml", *assignments)

    # Tolerances mean different things to different methods, so the loosest that suffices is taken.
    for rtol in (1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 3e-8, 1e-8, 3e-9, 1e-9, 1e-10):
        solve(rtol)
        error = bench.largest_error(reference)
        if error <= min(1e-6, theirs["error"]):
            break
    workload = f"Stiff solve to 1e-6, {2 * cells:,} states"
    bench.time_compiling(workload, partial(solve, rtol))
    row(
        f"{workload}; Odeon's error {error:.1e} at rtol {rtol:g}",
        f"CVODES with an error of {theirs['error']:.1e}",
        theirs["seconds"],
        min(sum(solve(rtol).metrics["device_seconds"].values()) for _ in range(ROUNDS)),
        2,
    )

    fit = partial(
        bench.workload,
        "brusselator",
        *settings(rtol),
        "physics.parameters.a={fit: 1}",
        "physics.parameters.b={fit: 3}",
        "physics.parameters.d={fit: 0.02, min: 0}",
        "data={simulate: {parameters: {a: 1.1, b: 3, d: 0.02}}}",
        "train={segment: 0, optimizers: [adam: {iterations: 10, learning_rate: 1e-4}]}",
    )
    workload = f"Its gradient along three parameters, {2 * cells:,} states"
    bench.time_compiling(workload, fit)
    ours = min(fit().iteration_seconds for _ in range(ROUNDS))
    row(workload, "CVODES", theirs["gradient_seconds"], ours, 4)


def brusselator(bench: Bench, _: Path) -> None:
    for cells in (100, 1000):
        race_brusselator(bench, cells)


def print_compile_times(bench: Bench) -> None:
    if bench.compile_seconds:
        print("\n| Compiling from an empty cache | Measured | Target |\n| --- | --- | --- |")
    for workload, seconds in bench.compile_seconds.items():
        print(f"| {workload} | {shown(seconds)} | 3 s{', missed' * (seconds > 3)} |")


def untuned(bench: Bench, _: Path) -> None:
    for nodes in (1, 7, 40, 10_000):
        race_gradient(bench, nodes)
    for width in (5, 24, 50, 128):
        race_gradient(bench, 40, width=width)
    race_gradient(bench, 1024, "float64")


def solvers(bench: Bench, _: Path) -> None:
    def race_states(count: int, nodes: int, adaptive: bool) -> None:
        settings = [
            f"physics.states.y={[1] * count}",
            f"physics.nodes={nodes}",
            *["solver="] * adaptive,
        ]
        race(
            f"{'Adaptive g' if adaptive else 'G'}radient, {nodes:,} x {count} states, float64",
            ["states", f"--width={count}", f"--nodes={nodes}", *["--adaptive"] * adaptive],
            bench,
            lambda: bench.workload("states", *settings).iteration_seconds,
        )

    for count in (1, 10):
        race_states(count, 16, False)
    for nodes in (1, 1000):
        race_states(2, nodes, True)
    race(
        "Stiff gradient, Robertson, float64",
        ["stiff"],
        bench,
        lambda: bench.workload("stiff").iteration_seconds,
    )


def export(bench: Bench, _: Path) -> None:
    bench.workload("ude_planted")
    bench.call([str(bench.odeon), "export", "run"], 1)
    figures = bench.peer("export_peer.py", "run/model.pt")
    row(
        "Exported UDE in Python, 3 nodes, ten days",
        "torchdiffeq",
        figures["seconds"],
        figures["exported"],
    )


def scaling(bench: Bench, _: Path) -> None:
    def line(*cells: str) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)

    def map_seconds(cores: int) -> float:
        run = bench.workload("stability_map", "stability.cells=[1024, 1024]", cores=cores)
        return float(run.metrics["solver"]["map_seconds"])

    print("\n| Scaling | Measured | Target |\n| --- | --- | --- |")
    one = bench.gradient(2048).iteration_seconds
    for name, ranks in [("threads", 1), ("MPI processes", 2)]:
        two = bench.gradient(2048, cores=2, ranks=ranks).iteration_seconds
        line(f"Two {name}, gradient at 2,048 nodes", f"{one / two:.2f}x", "1.7x")
    line("Two threads, map of 1,024 x 1,024", f"{map_seconds(1) / map_seconds(2):.2f}x", "1.7x")
    base = bench.gradient(1024)
    for name, large in [
        ("nodes", bench.gradient(10_240)),
        ("horizon", bench.gradient(1024, "time.end=2400")),
    ]:
        time = large.iteration_seconds / base.iteration_seconds
        cost = f"{time:.1f}x the time, {large.megabytes / base.megabytes:.1f}x the memory"
        line(f"Ten times the {name}, from 1,024 nodes and ten days", cost, "11x")
    memory = bench.gradient(100_000, cores=2).megabytes / 1024
    report = (bench.scratch / "run/report.html").stat().st_size / 2**20
    line("100,000 nodes for ten days", f"{memory:.1f} GB; report {report:.1f} MB", "4 GB; 10 MB")
    shutil.rmtree(bench.scratch / "kernels")
    cold = bench.gradient(3).metrics["compile_seconds"]
    first = bench.peer("jax_peers.py", "ude_gradient", "--precision=float32")["first_call"]
    line(
        "Compiling all kernels of the 3-node run", shown(cold), f"JAX's first call, {shown(first)}"
    )


def main() -> None:
    targets = (gradients, ude_planted, pinn_swing, screening, states, fisher_kpp, brusselator)
    parts = {f.__name__: f for f in (*targets, cell, untuned, solvers, export, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--odeon", type=Path, default=HERE / "../../build/bin/odeon")
    parser.add_argument(
        "--case",
        type=Path,
        default=HERE / "../../examples/grid_nine_bus.raw",
        help="a RAW file beside its DYR",
    )
    parser.add_argument(
        "--other-jax",
        type=Path,
        metavar="PYTHON",
        help="of an environment with another release of JAX; the faster one is the peer",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    print("| Workload | Fastest peer | Odeon | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        other_jax = arguments.other_jax and arguments.other_jax.absolute()
        bench = Bench(arguments.odeon.resolve(), Path(scratch), other_jax=other_jax)
        for name in arguments.parts or parts:
            parts[name](bench, arguments.case)
        print_compile_times(bench)


if __name__ == "__main__":
    main()
