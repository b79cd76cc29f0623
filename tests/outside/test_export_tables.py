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
# Beside a knot, rounding can change which adaptive steps a script takes.
FIXED_STEPS = "solver: {method: heun, step: 0.005}\n"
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
        self.assert_repeats_run(self.exported(TABLES + UNTRAINED), TOLERANCE)


if __name__ == "__main__":
    unittest.main()
