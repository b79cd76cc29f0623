"""Times models exported as C beside the library's own solve of the same trajectory.

    python apps/benchmarks/c_export.py BUILD

BUILD is a build folder, whose compile_commands.json tells how to build against the library.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

UNTRAINED = "train: {optimizers: [{adam: {iterations: 0}}]}\n"
WIDE_NETWORK = """
physics:
  equations: {x: v, v: force - x}
  states: {x: 1, v: 0}
  parameters: {force: {network: {inputs: [x, v], hidden: [64, 64]}}}
data: {simulate: {parameters: {force: {expr: -0.01 * v}}}}
"""
MODELS = {
    "network, fixed steps": """
physics:
  equations: {energy: power - loss}
  states: {energy: 10}
  parameters:
    power: {expr: "2.3 * max(0, sin(pi * (t % 24 - 6) / 12)) - 0.7"}
    loss: {network: {inputs: [power, energy], hidden: [16, 16]}}
time: {end: 720, output: 1}
solver: {method: rk4, step: 0.25}
data: {simulate: {parameters: {loss: {expr: 0.006 * energy}}}}
""",
    "wide network, adaptive": WIDE_NETWORK + "time: {end: 200, output: 1}\n",
    "the same, nine calls to a step": WIDE_NETWORK + "time: {end: 20, output: 0.01}\n",
    "events": """
physics:
  equations: {h: v, v: -9.81 - drag * v * abs(v)}
  states: {h: 1, v: 0}
  parameters: {drag: {fit: 0.05}}
  events: [{falls: h, set: {v: 1 - 0.8 * v}}]
time: {end: 1000, output: 1}
data: {simulate: {}}
""",
    "stiff": """
physics:
  equations: {x: v, v: mu * ((1 - x^2) * v - x)}
  states: {x: 2, v: 0}
  parameters: {mu: {fit: 1e5}}
time: {end: 10, output: 0.1}
solver: {method: rodas4}
data: {simulate: {}}
""",
    "stiff, 200 states": """
physics:
  equations:
    u: 1 + u^2 * v - 4 * u + d * diff(diff(concat(1, u, 1)))
    v: 3 * u - u^2 * v + d * diff(diff(concat(3, v, 3)))
  states: {u: {expr: 1 + sin(2 * pi * x)}, v: {expr: 3 + 0 * x}}
  parameters: {x: {expr: "linspace(1, 100, 100) / 101"}, d: {fit: 204}}
time: {end: 10, output: 0.5}
solver: {method: rodas5p}
data: {simulate: {}}
""",
}

# Each prints the seconds of its fastest solve, and the first state at the end.
LIBRARY_TIMER = """
#include "odeon/apps/saved_run.h"
#include "odeon/core/stopwatch.h"
#include "odeon/models/ude.h"

int main(int, char** arguments) {
  const at::NoGradGuard no_gradients;
  const odeon::SavedRun run(arguments[1]);
  const auto& model = *run.models[0]->as<odeon::Ude>();
  const auto solver = model.solver(run.problem.outputs);
  const auto fitted = model.fitted(*run.problem.outputs);
  double best = INFINITY;
  for (int round = 0; round < 200; ++round) {
    const odeon::Stopwatch clock;
    solver->solve(fitted);
    best = std::min(best, clock.seconds());
  }
  fmt::print("{} {}", best, solver->solve(fitted).states[-1][0].item<double>());
}
"""
C_TIMER = """
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <time.h>
#include "model.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
  static model_t model;
  static const double times[] = {TIMES};
  double best = 1e9;
  for (int round = 0; round < 200; ++round) {
    const double begin = now();
    model_init(&model, 0, NULL);
    for (size_t k = 0; k < sizeof times / sizeof *times; ++k)
      model_step(&model, times[k], NULL, NULL);
    const double seconds = now() - begin;
    if (seconds < best) best = seconds;
  }
  printf("%g %.17g", best, model.states[0]);
  return model.status;
}
"""


def call(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*command: object) -> tuple[float, float]:
    seconds, state = call(*command).split()
    return float(seconds), float(state)


def build_library_timer(build: Path, timer: Path) -> str:
    """Gives the compiler."""
    entries = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(x["command"] for x in entries if "odeon_apps.dir" in x["command"]))
    timer.with_suffix(".cpp").write_text(LIBRARY_TIMER)
    cache = (build / "CMakeCache.txt").read_text().splitlines()
    torch = next(Path(line.split("=")[1]) for line in cache if line.endswith("/libtorch_cpu.so"))
    folders = [f"-L{x} -Wl,-rpath,{x}" for x in [build / "lib", torch.parent]]
    libraries = ["odeon_apps", "odeon_models", "odeon_core", "torch_cpu", "c10", "fmt"]
    call(
        *words[: words.index("-o")],
        timer.with_suffix(".cpp"),
        f"-o{timer}",
        *" ".join(folders).split(),
        *(f"-l{name}" for name in libraries),
    )
    return words[0]


def measure(config: str, odeon: Path, compiler: str, timer: Path, run: Path) -> list[float]:
    """The seconds of the library, of C at -O2, and of C with -march=native as well."""
    run.with_suffix(".yaml").write_text(config + UNTRAINED)
    call(odeon, "train", run.with_suffix(".yaml"), "--out", run, "--threads=1")
    call(odeon, "export", run, "--format=c")
    header, *rows = (x.split(",") for x in (run / "prediction.csv").read_text().splitlines())
    times = ", ".join(row[header.index("t")] for row in rows)
    (run / "main.c").write_text(C_TIMER.replace("TIMES", times))
    library_seconds, expected = timed(timer, run)
    found = [library_seconds]
    for flags in [["-std=c99"], ["-std=gnu99", "-march=native"]]:
        for name in ["main", "model"]:
            call(compiler, "-xc", "-O2", *flags, "-c", run / f"{name}.c", f"-o{run / name}.o")
        call(compiler, run / "main.o", run / "model.o", "-o", run / "main", "-lm")
        seconds, state = timed(run / "main")
        if not abs(state - expected) < 1e-3:
            raise RuntimeError(f"C ends at {state}, and the library at {expected}")
        found.append(seconds)
    return found


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        timer = Path(folder) / "timer"
        compiler = build_library_timer(build, timer)
        print("| Model | Library | C at `-O2` | With `-march=native` |\n| --- | --- | --- | --- |")
        for number, (name, config) in enumerate(MODELS.items()):
            run = Path(folder) / f"run{number}"
            library, *exported = measure(config, build / "bin/odeon", compiler, timer, run)
            cells = [f"{1e3 * x:.2f} ms ({x / library:.1f}x)" for x in exported]
            print(f"| {name} | {1e3 * library:.2f} ms | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
