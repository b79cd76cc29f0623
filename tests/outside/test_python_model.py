"""A run's model as a torch module."""

import math
import shutil
import unittest

import odeon
import torch
from python_support import DECAY, RATE, TIMES, InPython, decay_config
from support import SOURCE


class Model(InPython):
    def test_gradients_match_the_closed_form(self):
        model = odeon.train(decay_config(), DECAY).model
        y0 = torch.tensor([[2.0], [5.0]], dtype=torch.float64, requires_grad=True)
        k = torch.tensor([1 / 3, 1 / 7], dtype=torch.float64, requires_grad=True)
        end = model([1, 3], y0, {"k": k})[:, -1, 0]
        exact = y0[:, 0] * torch.exp(-2 * k)
        self.assert_close(end, exact)
        gradients = (torch.autograd.grad(y.sum(), (y0, k)) for y in (end, exact))
        for found, expected in zip(*gradients, strict=True):
            self.assert_close(found, expected)

    def test_own_loss_trains_and_is_saved(self):
        run = odeon.train(decay_config(), DECAY)
        optimizer = torch.optim.LBFGS(
            run.model.parameters(), tolerance_grad=0, tolerance_change=1e-20
        )

        def loss():
            optimizer.zero_grad()
            value = (run.model([1])[0, 0, 0] - 1.5).square()
            value.backward()
            return value

        optimizer.step(loss)
        self.assert_close(run.model.fitted_values()["k"], [[math.log(2)]])
        self.assert_close(odeon.load(run.path).model.fitted_values()["k"], [[RATE]])
        saved = run.save("tuned")
        shutil.rmtree(run.path)
        self.assert_close(saved.metrics["parameters"]["k"], math.log(2))
        self.odeon("predict", "tuned", "--out", "command")
        self.assert_close(self.column("command", "y"), 3 * 0.5**TIMES)

    def test_weights_have_gradients_and_can_be_frozen(self):
        network = {"network": {"inputs": "y", "hidden": []}}
        config = decay_config(equations={"y": "-loss"}, parameters={"loss": network})
        model = odeon.train(config, DECAY).model
        weight, bias = model.parameters()
        (slope,) = torch.autograd.grad(model([2]).sum(), weight)
        step = 1e-4
        with torch.no_grad():
            weight += step
            above = model([2]).item()
            weight -= 2 * step
            below = model([2]).item()
            weight += step
        self.assert_close(slope.item(), (above - below) / (2 * step), 1e-4)  # rtol / step, and more
        bias.requires_grad_(False)
        model([2]).sum().backward()
        self.assert_close(weight.grad, slope)

    def test_inputs_nodes_and_outputs(self):
        parameters = {"k": {"fit": 1}, "u": {"column": "w", "scale": 0.1}, "c": {"nodes": [1, 2]}}
        config = decay_config(
            equations={"y": "k * c * u"}, parameters=parameters, outputs={"gain": "y - initial(y)"}
        )
        data = {"t": TIMES.repeat(2), "w": [10] * 62, "cell": [0] * 31 + [1] * 31}
        data["y"] = 3 + RATE * torch.cat([TIMES, 2 * TIMES])
        run = odeon.train(config, data, settings={"data.node": "cell"})
        self.assertEqual((run.model.columns, run.model.nodes), (["y", "gain"], ["0", "1"]))
        self.assert_close(run.model(TIMES).flatten(0, 1), run.prediction[["y", "gain"]].to_numpy())
        inputs = {"t": [0, 2], "u": [[0, 2], [4, 4], [1, 1]]}
        end = run.model([0, 2], torch.ones(3, 1), inputs, node=[1, 1, 0])[:, -1]
        self.assert_close(end[:, 1], [4 * RATE, 16 * RATE, 2 * RATE])
        self.assert_close(run.model([3], inputs={"c": 5})[:, 0, 1], [15 * RATE] * 2)
        for arguments, message in [
            ({"y0": torch.ones(3, 1)}, "needs `node`"),
            ({"y0": torch.ones(2, 2)}, r"y0 must be \[batch, 1\]"),
            ({"node": 2}, "no episode of node 2"),
            ({"inputs": {"kk": 1}}, "no input or parameter 'kk'"),
            ({"inputs": {"c": torch.ones(2, requires_grad=True)}}, "no gradient along 'c'"),
            ({"inputs": {"t": [0, 1], "u": [[1, 1]]}}, "does not cover"),
        ]:
            with self.assertRaisesRegex(odeon.InputError, message):
                run.model([0, 2], **arguments)
        with self.assertRaisesRegex(odeon.InputError, "must stay in float64"):
            run.model.float()([0, 2])

    def test_every_kind_of_model_gives_its_saved_prediction(self):
        for kind in ("ude", "windows", "single_network", "surrogate"):
            with self.subTest(kind):
                run = odeon.load(SOURCE / "tests/saved_runs" / kind)
                table = run.prediction
                found = run.model(table["t"][table["node"] == 0].tolist())
                self.assert_close(found.flatten(0, 1), table[run.model.columns].to_numpy())


if __name__ == "__main__":
    unittest.main()
