"""Tables in every export."""

import unittest

import test_export
import test_export_c
import torch
from test_export import UNTRAINED, double

TABLES = """
physics:
  equations: {y: pulse - loss * shape}
  states: {y: 0.2}
  parameters:
    pulse: {table: {input: t, at: [0.3, 0.31, 0.32], values: [0, 150, 0]}}
    loss: {table: {input: y, at: [0, 0.5, 1, 2], values: {fit: [0, 1, 1.5, 3]}}}
    shape:
      table:
        input: [y, t]
        at: [[0, 0.4, 1, 1.5], [0, 0.25, 0.4]]
        values: [[1, 2, 1], [2, 1, 3], [1, 1, 2], [3, 2, 1]]
        interpolate: cubic
  outputs: {lost: loss * shape}
time: {end: 0.5, output: 0.125}
"""
FIXED_CELL = """
physics:
  module: cell
  parameters:
    {current: -1, capacity: 2, r0: 0.03, ocv: {table: {input: soc, at: [0, 1], values: [3, 4.2]}}}
time: {end: 3600}
"""
# Beside a knot, rounding can change which adaptive steps a script takes.
FIXED_STEPS = "solver: {method: heun, step: 0.005}\n"
# C ends a step at each call, so its steps are not the library's.
EXACT_STEPS = "solver: {rtol: 1e-11, atol: 1e-13}\n"
TOLERANCE = 1e-9


class EitherFormat:
    def test_tables_repeat_the_run_and_have_its_gradient(self):
        model = self.exported(TABLES + FIXED_STEPS + UNTRAINED)
        times = double(self.column("run", "t"))
        with torch.no_grad():
            found = model(times, double([[0.2], [0.2 - 1e-6], [0.2 + 1e-6]]))
        for i, name in enumerate(model.columns):
            self.assert_close(found[0, :, i], self.column("run", name), TOLERANCE)
        start = double([[0.2]]).requires_grad_()
        (gradient,) = torch.autograd.grad(model(times, start)[0, -1, 0], start)
        difference = (found[2, -1, 0] - found[1, -1, 0]) / 2e-6
        self.assertAlmostEqual((gradient / difference).item(), 1, delta=1e-6)


class TorchScript(EitherFormat, test_export.TorchScriptFormat):
    pass


class Python(EitherFormat, test_export.PythonFormat):
    pass


class C(test_export_c.WithExportedC):
    def test_tables_repeat_the_run(self):
        self.assert_repeats_run(self.exported(TABLES + EXACT_STEPS + UNTRAINED), TOLERANCE)

    def test_cell_with_nothing_to_fit_comes_from_its_simulation(self):
        cell = self.write("cell.yaml", FIXED_CELL)
        self.odeon("simulate", cell, "--out", "run")
        self.odeon("export", "run", "--format", "c")
        model = self.compiled()
        self.assertEqual((model.init(), model.step(1800)), (test_export_c.OK,) * 2)
        self.assert_at(model, 1e-9, soc=0.75, voltage=3.9 - 0.03)
        self.odeon("simulate", cell, "--out", "unfitted", "--set", "physics.parameters.r0={fit: 1}")
        self.assertIn("odeon train", self.odeon("export", "unfitted", status=2))


if __name__ == "__main__":
    unittest.main()
