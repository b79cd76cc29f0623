"""Physics and networks that are Python functions and modules."""

import unittest
import warnings

import odeon
import torch
from python_support import DECAY, RATE, TIMES, InPython, decay_config

# Eager runs take seconds this way, and a minute with tight adaptive steps. The error is 1e-8.
FIXED_STEPS = {"solver": {"method": "rk4", "step": 0.05}}


def decay(y, k):
    return -k * y


class Decay(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.k = torch.nn.Parameter(torch.tensor(1.0))
        self.register_buffer("sign", torch.tensor([[-1.0]]))

    def forward(self, y):
        return self.k * y @ self.sign


class Physics(InPython):
    def test_function_compiles_and_needs_giving_again(self):
        run = odeon.train(decay_config(equations=None), DECAY, physics=decay, backend="fused")
        self.assert_close(run.metrics["parameters"]["k"], RATE)
        with self.assertRaisesRegex(odeon.InputError, "physics is Python code"):
            odeon.load(run.path)
        self.assertIn("physics is Python code", self.odeon("predict", run.path, status=2))
        loaded = odeon.load(run.path, physics=decay)
        self.assert_close(odeon.predict(loaded).prediction["y"], DECAY["y"])
        self.assertTrue(loaded.export().is_file())

    def test_zeros_like_and_dropout_that_is_switched_off_compile(self):
        def physics(y, k):
            return torch.zeros_like(y) - k * torch.nn.functional.dropout(y, training=False)

        run = odeon.train(decay_config(equations=None), DECAY, physics=physics, backend="fused")
        self.assert_close(run.metrics["parameters"]["k"], RATE)

    def test_time_vectors_defaults_and_constant_rates(self):
        def physics(t, x, gain=2, slope=5):
            return {"clock": 1, "x": gain * slope * t * x.new_ones(x.shape)}

        states = {"x": [1, 2], "clock": 0}
        config = {"physics": {"states": states, "parameters": {"slope": 1}}, "time": {"end": 3}}
        last = odeon.simulate(config, physics=physics, backend="fused").prediction.iloc[-1]
        self.assert_close(last[["x[0]", "x[1]", "clock"]], [10, 11, 3])

    def test_branch_on_a_value_runs_eagerly_with_one_warning(self):
        def physics(y, k):
            return -k * y if y.max() > 0 else torch.zeros_like(y)

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            run = odeon.train(decay_config(equations=None) | FIXED_STEPS, DECAY, physics=physics)
        self.assertEqual([warning.category for warning in caught], [odeon.OdeonWarning])
        self.assertIn("running it eagerly", str(caught[0].message))
        self.assert_close(run.metrics["parameters"]["k"], RATE)

    def test_changing_an_argument_leaves_the_solver_alone(self):
        def physics(y, k):
            y *= -k
            return y

        config = decay_config(equations=None, parameters={"k": RATE})
        run = odeon.simulate(config, DECAY, physics=physics, backend="eager")
        self.assert_close(run.prediction["y"], DECAY["y"])

    def test_parameters_of_a_float32_module_are_fitted(self):
        module = Decay()
        config = decay_config(equations=None, parameters=None, states={"y": {"nodes": [3, 6]}})
        config |= FIXED_STEPS
        data = {"t": TIMES.repeat(2), "y": torch.cat([DECAY["y"], 2 * DECAY["y"]])}
        data["cell"] = [0] * len(TIMES) + [1] * len(TIMES)
        for backend in ("fused", "eager"):
            run = odeon.train(
                config, data, physics=module, settings={"data.node": "cell"}, backend=backend
            )
            self.assert_close(run.metrics["parameters"]["k"], RATE)
        self.assertEqual((module.k.item(), module.k.dtype), (1, torch.float32))
        self.assert_close(odeon.load(run.path, physics=Decay()).model(TIMES)[0, :, 0], DECAY["y"])

    def test_weights_that_would_not_be_trained_are_refused(self):
        hidden = torch.ones(1, requires_grad=True)
        with self.assertRaisesRegex(odeon.InputError, "trainable tensor that Odeon cannot reach"):
            odeon.train(decay_config(equations=None), DECAY, physics=lambda y, k: -k * y * hidden)
        with self.assertRaisesRegex(odeon.InputError, "give its layers with networks="):
            odeon.train(decay_config(equations=None), DECAY, physics=torch.nn.Linear(10, 10))

    def test_own_exception_arrives_as_it_is(self):
        def physics(y, k):
            if len(y) == 1:  # Only once solving has begun
                raise ZeroDivisionError("mine")
            return -k * y

        with warnings.catch_warnings(), self.assertRaisesRegex(ZeroDivisionError, "^mine$"):
            warnings.simplefilter("ignore")
            odeon.train(decay_config(equations=None), DECAY, physics=physics)

    def test_interrupt_inside_the_function_saves(self):
        def physics(y, k):
            if k.requires_grad and (k != 1).any():
                raise KeyboardInterrupt
            return -k * y

        config = decay_config(equations=None)
        with self.assertRaises(KeyboardInterrupt):
            odeon.train(config, DECAY, physics=physics, backend="eager")
        self.assertIn("stopped and saved", self.stderr.getvalue())
        run = odeon.train(config, DECAY, physics=decay, resume=True)
        self.assert_close(run.metrics["parameters"]["k"], RATE)

    def test_wrong_functions_are_explained(self):
        for physics, message in [
            (lambda y, k: (y, k), "must return the derivatives of y"),
            (lambda y, k: torch.cat([y, k], 1), r"derivative of 'y' must be \[batch, 1\]"),
            (lambda y, k, mass: y, "'mass'"),
            (lambda *values: 0, "must name each argument"),
        ]:
            with self.assertRaisesRegex(odeon.InputError, message):
                odeon.train(decay_config(equations=None), DECAY, physics=physics)
        with self.assertRaisesRegex(odeon.InputError, "remove 'physics.equations'"):
            odeon.train(decay_config(), DECAY, physics=decay)


class Networks(InPython):
    config = decay_config(
        equations={"y": "-loss"}, parameters={"loss": {"network": {"inputs": "y"}}}
    )

    def setUp(self):
        super().setUp()
        torch.manual_seed(0)

    def test_float32_layers_are_trained_saved_and_explained(self):
        layers = torch.nn.Linear(1, 1)
        before = layers.weight.clone()
        run = odeon.train(self.config, DECAY, networks={"loss": layers}, backend="fused")
        self.assertTrue(layers.weight.equal(before) and layers.weight.dtype == torch.float32)
        with self.assertRaisesRegex(odeon.InputError, "network 'loss' is a Python module"):
            odeon.load(run.path)
        with self.assertRaisesRegex(odeon.InputError, "network 'loss' is a Python module"):
            odeon.train(self.config, DECAY, start_from=run)
        loaded = odeon.load(run.path, networks={"loss": torch.nn.Linear(1, 1)})
        self.assert_close(loaded.model.term("loss", [[2]]), [[2 * RATE]])
        self.assert_close(odeon.explain(loaded)["terms"]["loss"]["coefficients"]["y"], RATE)

    def test_members_of_an_ensemble_start_apart_and_frozen_layers_stay(self):
        layers = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1))
        layers[0].requires_grad_(False).weight.fill_(0.75)
        config = self.config | {"train": {"ensemble": 2}}
        seed = torch.get_rng_state()
        run = odeon.train(config, DECAY, networks={"loss": layers})
        self.assertTrue(torch.get_rng_state().equal(seed))
        frozen = [x.item() for name, x in run.model.named_parameters() if "0/weight" in name]
        self.assertEqual(frozen, [0.75, 0.75])
        starts = [run._parts.network("loss", member).parameters[-1][1] for member in range(2)]
        self.assertNotEqual(*starts)
        self.assert_close(run.model(TIMES)[0, :, 0], DECAY["y"])

    def test_convolution_runs_eagerly_with_one_warning(self):
        nn = torch.nn
        layers = nn.Sequential(nn.Unflatten(1, (1, 1)), nn.Conv1d(1, 1, 1), nn.Flatten())
        with self.assertWarnsRegex(odeon.OdeonWarning, "lacks the operation") as caught:
            run = odeon.train(self.config | FIXED_STEPS, DECAY, networks={"loss": layers})
        self.assertEqual(len(caught.warnings), 1)
        self.assert_close(run.prediction["y"], DECAY["y"])

    def test_wrong_networks_are_explained(self):
        for networks, message in [
            ({"los": torch.nn.Linear(1, 1)}, "did you mean 'loss'"),
            ({"loss": torch.nn.Linear(1, 2)}, r"must map \[batch, 1\] to \[batch, 1\]"),
            ({"loss": torch.tanh}, "must be a torch.nn.Module"),
        ]:
            with self.assertRaisesRegex(odeon.InputError, message):
                odeon.train(self.config, DECAY, networks=networks)


if __name__ == "__main__":
    unittest.main()
