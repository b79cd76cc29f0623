"""Exported models, loaded by PyTorch alone."""

import math
import unittest
import warnings

import torch
from support import SOURCE, InScratchFolder

UNTRAINED = "train: {optimizers: [{adam: {iterations: 0}}]}\ndata: {simulate: {}}\n"


def double(values):
    return torch.tensor(values, dtype=torch.float64)


class Export(InScratchFolder):
    def exported(self, config, *options):
        if isinstance(config, str):
            config = self.write("model.yaml", config)
        self.odeon("train", config, "--out", "run", *options)
        self.odeon("export", "run")
        warnings.simplefilter("ignore")
        return torch.jit.load(self.folder / "run/model.pt")

    def assert_close(self, found, expected, tolerance):
        torch.testing.assert_close(found.flatten(), double(expected), rtol=0, atol=tolerance)

    def test_fixed_step_ude_repeats_the_run_for_any_batch(self):
        model = self.exported(SOURCE / "examples/battery_losses.yaml", "--set", "time.forecast=250")
        expected = self.column("run", "energy")
        times = torch.arange(251, dtype=torch.float64)
        self.assertEqual((model.columns, model.units["energy"]), (["energy"], "kWh"))
        self.assertAlmostEqual(model.ranges["energy"][1], max(expected), 9)
        self.assertEqual(model(times).shape, (3, 251, 1))
        self.assert_close(model(times), expected, 1e-10)
        y0 = double([[expected[251 + 100]]] * 5)
        restarted = model(times[100:110], y0, None, torch.tensor([1] * 5))
        self.assert_close(restarted[4], expected[351:361], 1e-10)

    def test_gradient_is_finite_after_a_tank_has_drained(self):
        for tank in [
            "equations: {h: '-k * where(h > 0, sqrt(h), 0)'}",
            "equations: {h: -k * h^0.5}, limits: {h: {min: 0}}",
        ]:
            physics = f"physics: {{{tank}, states: {{h: 1}}, parameters: {{k: {{fit: 0.2}}}}}}\n"
            model = self.exported(physics + "time: {end: 12}\n" + UNTRAINED, "--overwrite")
            k = double([0.2]).requires_grad_()
            model(double([0, 6, 12]), None, {"k": k}).sum().backward()
            self.assert_close(k.grad, [-6 * (1 - 0.2 * 6 / 2)], 1e-4)
            (self.folder / "run/model.pt").unlink()

    def test_pinn_repeats_the_run_and_refuses_other_times(self):
        short = "train={method: pinn, tolerance: 10, optimizers: [{adam: {iterations: 200}}]}"
        self.check_pinn(self.exported(SOURCE / "examples/swing_classic.yaml", "--set", short))

    def test_windowed_pinn_does_the_same(self):
        self.check_pinn(self.exported(SOURCE / "examples/swing_pinn.yaml"))

    def test_surrogate_takes_parameters_and_refuses_what_it_does_not_know(self):
        model = self.exported(
            "physics:\n  equations: {y: -k * y}\n  states: {y: {range: [0, 2]}}\n"
            "  parameters: {k: {range: [0, 1]}}\ntime: {end: 1}\n"
            "train: {method: pinn, horizon: 0.25, points: 300, network: {hidden: [12]}}"
        )
        found = model(double([0, 3]), double([[1.5], [1]]), {"k": double([0.2, 0.9])})
        self.assert_close(found[:, 1], [1.5 * math.exp(-0.6), math.exp(-2.7)], 1e-4)
        with self.assertRaisesRegex(torch.jit.Error, "y from 0 to 2"):
            model(double([0, 3]), double([[2.5]]))

    def check_pinn(self, model):
        times = double(self.column("run", "t"))
        self.assert_close(model(times)[0, :, 1], self.column("run", "omega"), 1e-12)
        with self.assertRaisesRegex(torch.jit.Error, "the PINN knows t = 0"):
            model(double([2.5]))
        with self.assertRaisesRegex(torch.jit.Error, "one trajectory"):
            model(times, double([[0, 0]]))

    def test_adaptive_steps_are_not_frozen_and_gradients_flow(self):
        physics = (
            "physics: {equations: {y: -k * y^3}, states: {y: 0.01}, parameters: {k: {fit: 1}}}"
        )
        model = self.exported(f"{physics}\ntime: {{end: 1}}\n{UNTRAINED}")
        y0, k = double([[5], [0.01]]).requires_grad_(), double(1).requires_grad_()
        end = model(double([0, 1]), y0, {"k": k})[0, 1, 0]
        self.assertAlmostEqual(end.item(), 0.700140, 6)
        self.assert_close(model.rhs(double(0), double([[2], [1]]), {"k": double(3)}), [-24, -3], 0)
        end.backward()
        self.assertAlmostEqual(y0.grad[0].item(), 51**-1.5, 6)
        self.assertAlmostEqual(k.grad.item(), -125 * 51**-1.5, 6)

    def test_unix_times_and_switches_keep_their_digits(self):
        model = self.exported(
            "physics:\n  equations: {y: (t - t0) / 60, z: 20.5 <= t - t0 < 20.75}\n"
            "  states: {y: {fit: 0}, z: 0}\n  parameters: {t0: 1700000001}\n"
            f"time: {{start: 1700000001, end: 1700000011}}\nsolver: {{step: 7}}\n{UNTRAINED}"
        )
        self.assert_close(model(double([1700000061])), [30, 0.25], 1e-6)

    def test_measured_inputs_limits_and_outputs(self):
        self.write("data.csv", "t,u,y\n0,1,0\n1,1,2\n")
        model = self.exported(
            "physics:\n  equations: {y: k * power}\n  states: {y: {observed: first}}\n"
            "  parameters: {k: {fit: 1}, power: {column: u}}\n  limits: {y: {max: 9}}\n"
            "  outputs: {root: sqrt(y)}\ndata: {file: data.csv, time: t, observe: [y]}"
        )
        inputs = {"t": double([5, 6, 8]), "power": double([[0, 1, 1], [9, 9, 9]])}
        found = model(double([5, 7]), double([[1], [0]]), inputs)
        self.assert_close(found[:, 1], [4, 2, 9, 3], 1e-6)
        for arguments, message in [
            ((double([5, 9]), double([[1], [0]]), inputs), "does not cover"),
            ((double([5, 7]), None, inputs), "needs y0"),
            ((double([5, 7]), double([1, 0]), inputs), "y0 must be"),
            ((double([5, 7]), double([[1]]), {"pwr": double(1)}), "no input or parameter 'pwr'"),
            ((torch.tensor([5.0, 7.0]), double([[1], [0]]), inputs), "float64"),
        ]:
            with self.assertRaisesRegex(torch.jit.Error, message):
                model(*arguments)

    def test_doses_come_from_a_column_and_a_stop_holds_the_state(self):
        self.write("data.csv", "t,dose\n0,1\n1,\n2,3\n")
        model = self.exported(
            "physics:\n  equations: {y: -k * y}\n  states: {y: 0}\n  parameters: {k: {fit: 1}}\n"
            "  events: [{column: dose, set: {y: y + dose}}, {falls: y - 0.1, stop: true}]\n"
            "data: {file: data.csv, time: t, simulate: {}}"
        )
        doses = double([[2, math.nan, 1], [math.nan, 1, math.nan]]).requires_grad_()
        inputs = {"t": double([0, 0.5, 1]), "dose": doses}
        found = model(double([0, 1, 2, 9]), double([[0], [0]]), inputs)[:, :, 0]
        first = [0, 2 / math.e, (2 / math.e + 1) / math.e, 0.1]
        self.assert_close(found, [*first, 0, math.exp(-0.5), math.exp(-1.5), 0.1], 1e-7)
        found[0, 2].backward()
        self.assert_close(doses.grad[0], [math.exp(-2), 0, math.exp(-1)], 1e-7)

    def test_each_row_chooses_its_method_and_finds_its_pulse(self):
        model = self.exported(
            "physics:\n  equations: {y: k * (cos(t) - y), z: exp(-((t - c) / 1e-4)^2)}\n"
            "  states: {y: 0, z: 0}\n  parameters: {k: {fit: 1}, c: 0.5}\n"
            f"time: {{end: 1}}\n{UNTRAINED}"
        )
        rates = double([1, 1e7]).requires_grad_()
        end = model(double([1]), None, {"k": rates, "c": double([0.2, 0.9])})[:, 0]
        slow = (math.cos(1) + math.sin(1) - 1 / math.e) / 2
        self.assert_close(end[:, 0], [slow, math.cos(1) + 1e-7 * math.sin(1)], 1e-7)
        self.assert_close(end[:, 1], [1e-4 * math.sqrt(math.pi)] * 2, 1e-10)
        end[0, 0].backward()
        self.assert_close(rates.grad, [math.cos(1) / 2, 0], 1e-6)

    def test_failures_name_their_row_and_cause(self):
        model = self.exported(
            "physics: {equations: {y: -k * (y - 1)}, states: {y: 0}, parameters: {k: {fit: 1}}}\n"
            f"time: {{end: 1}}\nsolver: {{step: 0.1}}\n{UNTRAINED}"
        )
        with self.assertRaisesRegex(torch.jit.Error, "row 1 failed at t = 0.1.*too long"):
            model(double([0.1, 1]), None, {"k": double([1, 25])})
        model = self.exported(
            "physics:\n  equations: {h: v, v: -9.81}\n  states: {h: {fit: 1}, v: 0}\n"
            f"  events: [{{falls: h, set: {{v: -0.7 * v}}}}]\ntime: {{end: 1}}\n{UNTRAINED}",
            "--overwrite",
        )
        with self.assertRaisesRegex(torch.jit.Error, "row 0 failed at t = 2.5586.*falls: h"):
            model(double([10]))

    def test_start_that_formulas_read_follows_y0(self):
        model = self.exported(
            "physics:\n  equations: {y: first}\n  states: {y: {fit: 1}}\n"
            f"  parameters: {{first: {{expr: initial(y)}}}}\ntime: {{end: 1}}\n{UNTRAINED}"
        )
        self.assert_close(model(double([0, 2]), double([[3], [5]]))[:, 1], [9, 15], 1e-6)

    def test_ensemble_gives_the_mean_of_its_members(self):
        model = self.exported(
            "physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 2}}}\n"
            "time: {end: 1, output: 0.1}\ndata: {simulate: {noise: 0.05}}\ntrain: {ensemble: 3}"
        )
        found = model(double(self.column("run", "t")))
        self.assert_close(found, self.column("run", "y"), 1e-7)
        self.assertAlmostEqual(found[0, -1, 0].item(), math.exp(-2), 1)


if __name__ == "__main__":
    unittest.main()
