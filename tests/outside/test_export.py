"""Exported models, loaded by PyTorch alone."""

import copy
import csv
import importlib.util
import math
import shutil
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import torch
from support import SOURCE, InScratchFolder

UNTRAINED = "train: {optimizers: [{adam: {iterations: 0}}]}\ndata: {simulate: {}}\n"
# By default a run takes at least 100 steps, and each takes an exported model a tenth of a second.
LONG_STEPS = "solver: {max_step: 12}\n"
BATTERY = (SOURCE / "examples/battery_losses.yaml", "--set", "time.forecast=250")
SINGLE_PINN = (
    SOURCE / "examples/swing_classic.yaml",
    "--set",
    "train={method: pinn, tolerance: 10, optimizers: [{adam: {iterations: 200}}]}",
)
WINDOWED_PINN = SOURCE / "examples/swing_pinn.yaml"
SURROGATE = """
physics:
  equations: {y: -k * y}
  states: {y: {range: [0, 2]}}
  parameters: {k: {range: [0, 1]}}
time: {end: 1}
train: {method: pinn, horizon: 0.25, points: 300, network: {hidden: [12]}}
"""
ENSEMBLE = """
physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 2}}}
time: {end: 1, output: 0.1}
data: {simulate: {noise: 0.05}}
solver: {max_step: 0.25}
train: {ensemble: 3}
"""
BOUNDED = """
physics:
  equations: {y: a - b * y + c}
  states: {y: {fit: 1}}
  parameters:
    a: {fit: 0.5, min: 0.25, max: 0.75}
    b: {fit: 1, min: 0.5}
    c: {fit: -1, max: 0}
time: {end: 1}
solver: {step: 0.05}
"""
JUMPS = """
physics:
  equations: {h: v, v: "push - 9.81 - drag * v * where(h > 0.5, 1, 2)", z: "-v"}
  states: {h: 1, v: 0, z: 0}
  parameters:
    drag: {fit: 0.2, min: 0}
    push: {network: {inputs: [h, v], hidden: [3], output_gain: 1, scale: 1}}
  limits: {z: {max: 0.6}}
  events: [{falls: h, set: {v: -0.7 * v}}]
time: {end: 0.8, output: 0.2}
solver: {rtol: 1e-9, atol: 1e-11, max_step: 0.2}
"""
ALGEBRAIC = """
physics:
  equations: {y: -k * z + load}
  algebraic: {z: z^3 + z - y}
  states: {y: 1, z: 0}
  parameters: {k: {fit: 1}, load: {steps: [[0, 0], [0.3, 2]]}}
  events: [{at: [0.5], set: {y: 2}}]
time: {end: 1, output: 0.25}
solver: {max_step: 0.25}
"""
STIFF_ARRAY = """
physics:
  equations: {u: "k * diff(diff(concat(0, u, 1))) + growth - mean(u)"}
  states: {u: {expr: "sin(linspace(0, 3, 50))"}}
  parameters:
    k: {fit: 1}
    growth: {network: {inputs: [u], each: true, hidden: [3], output_gain: 1, scale: 1}}
time: {end: 1, output: 0.5}
solver: {method: rodas5p, max_step: 0.25}
"""


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def load_python(file, *arguments):
    spec = importlib.util.spec_from_file_location("model", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.load(*arguments)


class WithRuns(InScratchFolder):
    """Trains each run once, however many tests export it."""

    runs = {}

    def train(self, config, *options):
        data = self.folder / "data.csv"
        key = (config, options, data.exists() and data.read_text())
        if key not in self.runs:
            scratch = tempfile.TemporaryDirectory(prefix="odeon test ")
            unittest.addModuleCleanup(scratch.cleanup)
            self.folder = self.runs[key] = Path(scratch.name)
            if data.exists():
                shutil.copy(data, self.folder)
            if isinstance(config, str):
                config = self.write("model.yaml", config)
            self.odeon("train", config, "--out", "run", *options)
        self.folder = self.runs[key]

    def assert_close(self, found, expected, tolerance):
        torch.testing.assert_close(found.flatten(), double(expected), rtol=0, atol=tolerance)


class TorchScriptFormat(WithRuns):
    wrong_argument = failed_solve = torch.jit.Error

    def exported(self, config, *options):
        self.train(config, *options)
        self.odeon("export", "run")
        warnings.simplefilter("ignore")
        load = getattr(torch.jit, "load", None) or torch.jit._serialization.load
        return load(self.folder / "run/model.pt")


class PythonFormat(WithRuns):
    wrong_argument = ValueError
    failed_solve = RuntimeError

    def exported(self, config, *options):
        self.train(config, *options)
        if not (self.folder / "run/model.py").exists():
            self.odeon("export", "run", "--format", "python")
        return load_python(self.folder / "run/model.py")


class EitherFormat:
    def test_fixed_step_ude_repeats_the_run_for_any_batch(self):
        model = self.exported(*BATTERY)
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
            model = self.exported(physics + "time: {end: 12}\n" + LONG_STEPS + UNTRAINED)
            k = double([0.2]).requires_grad_()
            model(double([0, 6, 12]), None, {"k": k}).sum().backward()
            self.assert_close(k.grad, [-6 * (1 - 0.2 * 6 / 2)], 1e-4)

    def test_pinn_repeats_the_run_and_refuses_other_times(self):
        self.check_pinn(self.exported(*SINGLE_PINN))

    def test_windowed_pinn_does_the_same(self):
        self.check_pinn(self.exported(WINDOWED_PINN))

    def test_surrogate_takes_parameters_and_refuses_what_it_does_not_know(self):
        model = self.exported(SURROGATE)
        found = model(double([0, 3]), double([[1.5], [1]]), {"k": double([0.2, 0.9])})
        self.assert_close(found[:, 1], [1.5 * math.exp(-0.6), math.exp(-2.7)], 1e-4)
        with self.assertRaisesRegex(self.failed_solve, "y from 0 to 2"):
            model(double([0, 3]), double([[2.5]]))

    def check_pinn(self, model):
        times = double(self.column("run", "t"))
        self.assert_close(model(times)[0, :, 1], self.column("run", "omega"), 1e-12)
        with self.assertRaisesRegex(self.wrong_argument, "the PINN knows t = 0"):
            model(double([2.5]))
        with self.assertRaisesRegex(self.wrong_argument, "one trajectory"):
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
            with self.assertRaisesRegex(self.wrong_argument, message):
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
        # For gradients, the stiff row takes far more steps.
        with torch.no_grad():
            end = model(double([1]), None, {"k": double([1, 1e7]), "c": double([0.2, 0.9])})[:, 0]
        slow = (math.cos(1) + math.sin(1) - 1 / math.e) / 2
        self.assert_close(end[:, 0], [slow, math.cos(1) + 1e-7 * math.sin(1)], 1e-7)
        self.assert_close(end[:, 1], [1e-4 * math.sqrt(math.pi)] * 2, 1e-10)

    def test_failures_name_their_row_and_cause(self):
        model = self.exported(
            "physics: {equations: {y: -k * (y - 1)}, states: {y: 0}, parameters: {k: {fit: 1}}}\n"
            f"time: {{end: 1}}\nsolver: {{step: 0.1}}\n{UNTRAINED}"
        )
        with self.assertRaisesRegex(self.failed_solve, "row 1 failed at t = 0.1.*too long"):
            model(double([0.1, 1]), None, {"k": double([1, 25])})
        model = self.exported(
            "physics:\n  equations: {h: v, v: -9.81}\n  states: {h: {fit: 1}, v: 0}\n"
            f"  events: [{{falls: h, set: {{v: -0.7 * v}}}}]\ntime: {{end: 1}}\n{UNTRAINED}"
        )
        with self.assertRaisesRegex(self.failed_solve, "row 0 failed at t = 2.5586.*falls: h"):
            model(double([10]))

    def test_start_that_formulas_read_follows_y0(self):
        model = self.exported(
            "physics:\n  equations: {y: first}\n  states: {y: {fit: 1}}\n"
            f"  parameters: {{first: {{expr: initial(y)}}}}\ntime: {{end: 1}}\n{UNTRAINED}"
        )
        self.assert_close(model(double([0, 2]), double([[3], [5]]))[:, 1], [9, 15], 1e-6)

    def test_ensemble_gives_the_mean_of_its_members(self):
        model = self.exported(ENSEMBLE)
        found = model(double(self.column("run", "t")))
        self.assert_close(found, self.column("run", "y"), 1e-7)
        self.assertAlmostEqual(found[0, -1, 0].item(), math.exp(-2), 1)

    def test_jumps_algebraic_equations_and_stiff_arrays_repeat_the_run(self):
        for config in [JUMPS, ALGEBRAIC, STIFF_ARRAY]:
            model = self.exported(config + UNTRAINED)
            with torch.no_grad():
                found = model(double(self.column("run", "t")))
            for i, name in enumerate(model.columns):
                self.assert_close(found[0, :, i], self.column("run", name), 1e-9)

    def test_formulas_of_time_may_be_infinite(self):
        model = self.exported(
            "physics:\n  equations: {y: 'k * (exp(2000 * t) > 2) + (log(t) < -1)'}\n"
            f"  states: {{y: 0}}\n  parameters: {{k: {{fit: 1}}}}\ntime: {{end: 1}}\n{UNTRAINED}"
            + LONG_STEPS
        )
        self.assert_close(model(double([1])), [1 - math.log(2) / 2000 + 1 / math.e], 1e-9)

    def test_names_stay_text_and_each_node_has_its_own_fit(self):
        nodes = ['say "hi"', "it's", "back\\slash\\", 'a\n"""\nraise SystemExit', "{0} é ⚡"]
        with open(self.folder / "data.csv", "w", newline="") as data:
            rows = [(node, t, i * t) for i, node in enumerate(nodes) for t in range(3)]
            csv.writer(data).writerows([("site", "t", "class"), *rows])
        model = self.exported(
            "physics:\n  equations: {class: lambda + torch * rows * v1 * lambda_ * self}\n"
            "  states: {class: 0}\n  outputs: {return: class + number}\n"
            "  parameters: {lambda: {fit: 1, per_node: true}, torch: 0, rows: 2, v1: 3,\n"
            "    lambda_: 4, self: {expr: 1 + class}, number: 5}\n"
            "data: {file: data.csv, time: t, node: site, observe: [class]}"
        )
        self.assertCountEqual(model.nodes, nodes)
        self.assertEqual(model.columns, ["class", "return"])
        rates = [nodes.index(node) for node in model.nodes]
        self.assert_close(model.fitted_values()["lambda"], rates, 1e-6)
        self.assert_close(model(double([2]))[:, 0, 1], [2 * rate + 5 for rate in rates], 1e-6)
        self.assert_close(model.rhs(double(0), torch.ones(5, 1)), rates, 1e-6)


class TorchScript(EitherFormat, TorchScriptFormat):
    pass


class Python(EitherFormat, PythonFormat):
    pass


class PythonModule(PythonFormat):
    def assert_gradients(self, model, *arguments):
        """Along one random direction for each tensor, against central differences."""
        torch.manual_seed(0)
        result = model(*arguments)
        mixture = torch.rand_like(result)
        weights = dict(model.named_parameters())
        gradients = torch.autograd.grad((result * mixture).sum(), list(weights.values()))
        for (name, weight), gradient in zip(weights.items(), gradients, strict=True):
            direction = torch.randn_like(weight)
            with torch.no_grad():
                ends = [
                    torch.func.functional_call(model, {name: weight + h * direction}, arguments)
                    for h in (1e-5, -1e-5)
                ]
            expected = ((ends[0] - ends[1]) * mixture).sum().item() / 2e-5
            self.assertNotEqual(expected, 0, name)
            # The differences also see the solver's steps move, and the gradient does not.
            found = (gradient * direction).sum().item()
            self.assertAlmostEqual(found / expected, 1, delta=1e-4, msg=name)

    def test_gradients_reach_the_weights_of_every_kind_of_model(self):
        times = double([0, 0.4, 0.8])
        self.assert_gradients(self.exported(*BATTERY), double([0, 3, 6]))
        for config in [JUMPS, ALGEBRAIC, STIFF_ARRAY, BOUNDED]:
            with self.subTest(config):
                self.assert_gradients(self.exported(config + UNTRAINED), times)
        for run in [SINGLE_PINN, [WINDOWED_PINN], [ENSEMBLE]]:
            with self.subTest(run):
                self.assert_gradients(self.exported(*run), times)
        self.assert_gradients(self.exported(SURROGATE), times, double([[1.5]]))

    def test_training_reaches_a_target_and_is_saved(self):
        model = self.exported(BOUNDED + UNTRAINED).train()
        times = double([0, 0.5, 1])
        target = model(times, None, {"b": double(2)}).detach()
        with torch.inference_mode():
            copy.deepcopy(model)(times)
        optimizer = torch.optim.LBFGS([model.fit_b.raw], line_search_fn="strong_wolfe")

        def loss():
            optimizer.zero_grad()
            value = (model(times) - target).square().sum()
            value.backward()
            return value

        optimizer.step(loss)
        self.assert_close(model.fitted_values()["b"], [2], 1e-3)
        torch.save(model.state_dict(), self.folder / "tuned.pt")
        tuned = load_python(self.folder / "run/model.py", self.folder / "tuned.pt")
        self.assertTrue(tuned(times).equal(model(times)))

    def test_no_step_breaks_a_bound(self):
        for sign, name, bound in [(1, "a", 0.25), (-1, "a", 0.75), (-1, "b", 0.5), (-1, "c", 0)]:
            model = self.exported(BOUNDED + UNTRAINED)
            (sign * model(double([0.2])).sum()).backward()
            torch.optim.SGD(getattr(model, f"fit_{name}").parameters(), lr=1e9).step()
            self.assertEqual(model.fitted_values()[name].item(), bound)

    def test_windows_of_a_pinn_stay_joined(self):
        model = self.exported(WINDOWED_PINN)
        joint = model.window_bounds[1, 0].item()
        with torch.no_grad():
            model.window_weights += 0.01
            before, after = model(double([joint - 1e-9, joint]))[0]
        self.assert_close(before, after.tolist(), 1e-6)

    def test_source_has_the_names_of_the_configuration(self):
        model = self.exported(JUMPS + UNTRAINED)
        self.assertLessEqual(
            {"network_push.weight0", "network_push.bias1", "fit_drag.raw"},
            set(dict(model.named_parameters())),
        )
        source = (self.folder / "run/model.py").read_text()
        physics = source[source.index("def derivative") : source.index("def readout")]
        for name in ["h", "v", "drag", "push", "rate_of_v"]:
            self.assertIn(f" {name} = ", physics)
        self.assertNotIn("jit", source)

    def test_files_can_move_and_errors_survive_optimised_python(self):
        self.exported(ENSEMBLE)
        shutil.copytree(self.folder / "run", self.folder / "moved")
        program = "from moved.model import load, torch; load()(torch.tensor([1.0, 0]).double())"
        printed = self.call(sys.executable, "-O", "-c", program, status=1)
        self.assertIn("ValueError: times must ascend", printed)


if __name__ == "__main__":
    unittest.main()
