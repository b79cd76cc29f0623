"""ANDES's time for one critical clearing time, by bisection at its default step.

The faults, the criterion and the range of durations are the defaults of `odeon screen`. Only the
time-domain runs are timed: reading the case and solving its power flow are left out.
"""

import argparse
import contextlib
import io
import json
import math
import time
from pathlib import Path

import andes

FAULT_START = 0.1
END = 3.0
LONGEST_MILLISECONDS = 1000


def load(raw: Path, dyr: Path) -> andes.System:
    return andes.load(str(raw), addfile=str(dyr), setup=False, no_output=True, default_config=True)


def splits_network(ends: list[tuple[int, int]], opened: int) -> bool:
    others = [set(pair) for number, pair in enumerate(ends) if number != opened]
    reached = {ends[opened][0]}
    while further := set().union(*(pair for pair in others if pair & reached)) - reached:
        reached |= further
    return ends[opened][1] not in reached


def run_fault(raw: Path, dyr: Path, bus: int, line: str, duration: float) -> tuple[bool, float]:
    """Whether the run is stable, and the seconds that it took."""
    system = load(raw, dyr)
    cleared = FAULT_START + duration
    system.add("Fault", {"bus": bus, "tf": FAULT_START, "tc": cleared, "xf": 1e-4})
    system.add("Toggle", {"model": "Line", "dev": line, "t": cleared})
    system.setup()
    system.PFlow.run()
    system.TDS.config.tf = END
    system.TDS.config.no_tqdm = 1
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        finished = system.TDS.run()
    seconds = time.perf_counter() - start
    angles = system.dae.ts.x[:, [*system.GENCLS.delta.a, *system.GENROU.delta.a]]
    return bool(finished) and (angles.max(axis=1) - angles.min(axis=1)).max() <= math.pi, seconds


def bisect(raw: Path, dyr: Path, bus: int, line: str) -> tuple[float, float]:
    """The clearing time, and the seconds that all its runs took."""
    stable, unstable, total = 0, LONGEST_MILLISECONDS, 0.0
    while unstable - stable > 1:
        middle = (stable + unstable) // 2
        holds, seconds = run_fault(raw, dyr, bus, line, middle / 1000)
        stable, unstable = (middle, unstable) if holds else (stable, middle)
        total += seconds
    return stable / 1000, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("dyr", type=Path, help="with GENCLS or GENROU machines")
    parser.add_argument("--faults", type=int, default=6, help="how many, spread over all of them")
    arguments = parser.parse_args()
    andes.config_logger(stream_level=50, file=False)
    lines = load(arguments.raw, arguments.dyr).Line
    ends = list(zip(lines.bus1.v, lines.bus2.v, strict=True))
    faults = [
        (bus, i) for i, pair in enumerate(ends) if not splits_network(ends, i) for bus in pair
    ]
    count = min(arguments.faults, len(faults))
    results = []
    for bus, i in (faults[k * len(faults) // count] for k in range(count)):
        stable, seconds = bisect(arguments.raw, arguments.dyr, bus, lines.idx.v[i])
        results.append({"fault_bus": bus, "trip": ends[i], "stable_s": stable, "seconds": seconds})
    mean = sum(result["seconds"] for result in results) / count
    print(json.dumps({"seconds": mean, "version": andes.__version__, "faults": results}))


if __name__ == "__main__":
    main()
