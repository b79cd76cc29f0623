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
        at: [[0, 0.4, 1, 1.5], [0, 0.5, 0.8]]
        values: [[1, 2, 1], [2, 1, 3], [1, 1, 2], [3, 2, 1]]
        interpolate: cubic
  outputs: {lost: loss * shape}
time: {end: 1, output: 0.125}
solver: {rtol: 1e-9, atol: 1e-11}
"""
# Each has its own steps across the knots, within the solver's tolerance.
TOLERANCE = 1e-7


class EitherFormat:
    def test_tables_repeat_the_run_and_have_its_gradient(self):
        model = self.exported(TABLES + UNTRAINED)
        times = double(self.column("run", "t"))
        start = double([[0.2]]).requires_grad_()
        found = model(times, start)
        for i, name in enumerate(model.columns):
            self.assert_close(found[0, :, i].detach(), self.column("run", name), TOLERANCE)
        (gradient,) = torch.autograd.grad(found[0, -1, 0], start)
        with torch.no_grad():
            low, high = model(times, double([[0.199], [0.201]]))[:, -1, 0]
        self.assertAlmostEqual(gradient.item(), (high - low).item() / 0.002, delta=1e-4)


class TorchScript(EitherFormat, test_export.TorchScriptFormat):
    pass


class Python(EitherFormat, test_export.PythonFormat):
    pass


class C(test_export_c.WithExportedC):
    def test_tables_repeat_the_run(self):
        self.assert_repeats_run(self.exported(TABLES + UNTRAINED), TOLERANCE)


if __name__ == "__main__":
    unittest.main()
