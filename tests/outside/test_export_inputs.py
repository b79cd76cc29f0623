"""Exported models with inputs that jump, and with cubic ones."""

import runpy
import unittest

import test_export_c
import torch

CONFIG = """
physics:
  equations: {a: gain * curved, b: straight, c: held}
  states: {a: 0, b: 0, c: 0}
  parameters:
    gain: {fit: 1}
    curved: {column: u, interpolate: cubic, scale: 2}
    straight: {column: w}
    held: {column: w, interpolate: hold}
  outputs: {now: curved + straight}
data: {file: data.csv, time: t, simulate: {}}
train: {optimizers: [{adam: {iterations: 0}}]}
"""
# u is t^3 up to the jump at 3 and then -t^2, and lacks one sample. w jumps there from 1 to 4.
ROWS = "t,u,w\n0,0,1\n0.5,0.125,1\n0.75,,1\n1,1,1\n2,8,1\n3,27,1\n3,-9,4\n4,-16,4\n6,-36,4\n"
AT_END = [2 * (81 / 4 - (216 - 27) / 3), 15, 15, -68]


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


class ExportedInputs(test_export_c.WithExportedC):
    def setUp(self):
        super().setUp()
        self.write("data.csv", ROWS)

    def test_torch_formats_take_a_repeated_time_and_build_the_spline(self):
        self.odeon("train", self.write("model.yaml", CONFIG), "--out", "run")
        self.odeon("export", "run")
        (self.folder / "data.csv").unlink()  # The check then runs on what the checkpoint keeps.
        self.odeon("export", "run", "--format", "python")
        load = getattr(torch.jit, "load", None) or torch.jit._serialization.load
        script = load(str(self.folder / "run/model.pt"))
        python = runpy.run_path(str(self.folder / "run/model.py"))["load"]()

        t = tensor([0, 0.5, 1, 2, 3, 3, 4, 6])
        curved = (2 * torch.cat([t[:5] ** 3, -(t[5:] ** 2)])).unsqueeze(0).requires_grad_()
        w = tensor([[1, 1, 1, 1, 1, 4, 4, 4]])
        inputs = {"t": t, "curved": curved, "straight": w, "held": w}
        for model in [script, python]:
            result = model(tensor([1.5, 6]), inputs=inputs)[0]
            torch.testing.assert_close(result[0, 3], tensor(2 * 1.5**3 + 1))
            torch.testing.assert_close(result[1], tensor(AT_END))
            # Raising every sample by 1 adds the length of the record to the integral.
            (gradient,) = torch.autograd.grad(result[1, 0], curved)
            torch.testing.assert_close(gradient.sum(), tensor(6))

    def test_c_takes_the_slope_of_a_cubic_input(self):
        model = self.exported(CONFIG)

        def inputs(curved, slope, w):
            named = {"curved": curved, "curved slope": slope, "straight": w, "held": w}
            return [named[name] for name in model.names("input")]

        self.assertEqual(model.init(0, inputs(0, 0, 1)), test_export_c.OK)
        self.assertEqual(model.step(3, inputs(0, 0, 1), inputs(54, 54, 1)), test_export_c.OK)
        self.assertEqual(model.step(6, inputs(-18, -12, 4), inputs(-72, -24, 4)), test_export_c.OK)
        for column, expected in zip(["a", "b", "c", "now"], AT_END, strict=True):
            self.assertAlmostEqual(model[column], expected, delta=1e-9)


if __name__ == "__main__":
    unittest.main()
