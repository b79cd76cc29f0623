"""What .ci/wheel does with an installed package. The argument is a run that its command made."""

import math
import runpy
import subprocess
import sys
from pathlib import Path

import odeon
import torch

package = Path(odeon.__file__).parent
assert package.is_relative_to(sys.prefix), package
mapped = Path("/proc/self/maps").read_text()
for library in ("libyaml-cpp", "libklu", "libodeon_core"):
    assert f"{package}/lib/{library}" in mapped, f"{library} does not come from the wheel"

k = torch.tensor(0.7, requires_grad=True)
y = odeon.odeint(lambda t, y: -k * y, torch.ones(3, 1), torch.tensor([0.0, 2.0]))
y[-1, 0, 0].backward()
assert math.isclose(k.grad, -2 * math.exp(-1.4), rel_tol=1e-5), k.grad

t = torch.linspace(0, 4, 41, dtype=torch.float64)
config = {
    "physics": {"states": {"y": 3}, "parameters": {"k": {"fit": 1}}},
    "data": {"observe": ["y"]},
}
run = odeon.train(config, {"t": t, "y": 3 * torch.exp(-0.7 * t)}, physics=lambda y, k: -k * y)
exported = runpy.run_path(str(run.export("python")))["load"]()
torch.testing.assert_close(exported(t)[0, :, 0], 3 * torch.exp(-0.7 * t), rtol=1e-5, atol=0)
assert odeon.load(sys.argv[1]).metrics == odeon.Run(sys.argv[1]).metrics

stamp = package / "built_for.txt"
built_for = stamp.read_text()
stamp.write_text("2.9.0\n")
for command in ([sys.executable, "-c", "import odeon"], [Path(sys.prefix, "bin/odeon"), "doctor"]):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0 and "built for torch 2.9.0" in done.stderr, done.stderr
stamp.write_text(built_for)
