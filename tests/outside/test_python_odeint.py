"""odeint beside torchdiffeq, whose results at tight tolerances are the reference."""

import math
import random
import threading
import unittest
import warnings

import odeon
import torch
import torch.utils.checkpoint
import torchdiffeq
from torch import nn

torch.set_default_dtype(torch.float64)
# Where torchdiffeq's adaptive gradients are rough, as at a kink, the same fixed steps are compared.
STEPS = {"method": "rk4", "within": 1e-12}
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def mlp(*sizes, activation=nn.Tanh):
    layers = []
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


class Written(nn.Module):
    """A module from its forward function and its members."""

    def __init__(self, forward, **members):
        super().__init__()
        self.function = forward
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, t, y):
        return self.function(self, t, y)


def parameter(*shape):
    return nn.Parameter(0.5 + torch.rand(shape))


def as_tuple(state):
    return state if isinstance(state, tuple) else (state,)


class Beside(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(3)
        odeon._odeint._already_warned.clear()

    def results(self, solve, func, y0, t, others, options):
        torch.manual_seed(1)
        states = as_tuple(solve(func, y0, t, **options))
        loss = sum((part * torch.arange(part.numel()).view_as(part).cos()).sum() for part in states)
        own = func.parameters() if isinstance(func, nn.Module) else []
        leaves = [each for each in (*as_tuple(y0), t, *own, *others) if each.requires_grad]
        gradients = torch.autograd.grad(loss.real, leaves, materialize_grads=True) if leaves else ()
        return [*states, *gradients]

    def agree(self, func, y0, t=None, others=(), eager="", adjoint=False, within=1e-6, **options):
        """`eager` is part of the one warning that is expected."""
        t = torch.tensor([0.1, 0.4, 1.3]).requires_grad_() if t is None else t
        for part in as_tuple(y0):
            part.requires_grad_(torch.is_grad_enabled())
        name = "odeint_adjoint" if adjoint else "odeint"
        options = TIGHT | options
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            for _ in range(2):
                found = self.results(getattr(odeon, name), func, y0, t, others, options)
        messages = [str(each.message) for each in said if each.category is odeon.EagerWarning]
        self.assertEqual(len(messages), 1 if eager else 0, messages)
        self.assertIn(eager, "".join(messages))
        expected = self.results(getattr(torchdiffeq, name), func, y0, t, others, options)
        for own, reference in zip(found, expected, strict=True):
            size = float(reference.detach().abs().max())
            torch.testing.assert_close(own, reference, rtol=0, atol=within * (size + 1e-3))


class Compiled(Beside):
    def test_spiral_in_any_batch_and_direction(self):
        spiral = Written(lambda m, t, y: m.net(y**3), net=mlp(2, 50, 2))
        self.agree(spiral, torch.rand(20, 2))
        self.agree(spiral, torch.rand(50, 2), adjoint=True)
        self.agree(spiral, torch.rand(5, 4, 2), torch.tensor([1.0, 0.2, -0.5]).requires_grad_())

    def test_time_and_a_context_for_each_row_as_inputs(self):
        def forward(m, t, y):
            return m.net(torch.cat([y, context, torch.ones(y.shape[0], 1) * t], 1))

        # As many rows as hidden units, so that a shape does not tell what belongs to a row.
        context = torch.randn(8, 2).requires_grad_()
        net = mlp(6, 8, 3, activation=lambda: nn.ELU(inplace=True))
        self.agree(
            Written(forward, net=net),
            torch.rand(8, 3),
            torch.arange(4.0),
            others=[context],
            **STEPS,
        )

    def test_one_system_written_element_by_element(self):
        def lotka_volterra(m, t, y):
            rate = torch.zeros(2)
            rate[0] = m.k[0] * y[0] - y[0] * y[1]
            rate[1] = y[0] * y[1]
            rate[1] -= nn.functional.softplus(m.k[1]) * y[1]
            return rate

        self.agree(Written(lotka_volterra, k=parameter(2)), torch.tensor([1.0, 0.5]))

    def test_tuples_columns_written_in_place_and_rates_of_each_row(self):
        def pendulum(m, t, state):
            angles, energy = state
            rate = torch.empty_like(angles)
            speed = angles[:, 1]
            rate[:, 0] = speed
            rate[:, 1] = -m.g * angles[:, 0].sin() + m.drag(speed[:, None]).squeeze()
            return rate, speed.square() * torch.cos(3 * t)

        module = Written(pendulum, g=parameter(6), drag=mlp(1, 6, 1, activation=nn.Mish))
        self.agree(module, (torch.rand(6, 2), torch.zeros(6)))

    def test_weights_that_are_computed_from_parameters(self):
        layer = nn.utils.parametrizations.weight_norm(nn.Linear(6, 6))
        module = Written(
            lambda m, t, y: y @ torch.linalg.inv(m.a @ m.a.T + torch.eye(6)) - m.norm(m.layer(y)),
            a=parameter(6, 6),
            layer=layer,
            norm=nn.LayerNorm(6),
        )
        self.agree(module, torch.rand(4, 6))

    def test_a_grid_of_cells_and_a_single_number(self):
        def heat(m, t, u):
            return m.d * (u.roll(1) - 2 * u + u.roll(-1)) + u * (1 - u)

        self.agree(Written(heat, d=parameter()), torch.rand(60))
        self.agree(lambda t, y: -y * t, torch.tensor(2.0))

    def test_functions_that_are_made_of_others(self):
        def forward(t, y):
            f = nn.functional
            turned = torch.linalg.cross(y, y.softmax(0)) / y.norm() + y.max() * f.logsigmoid(y)
            bent = f.leaky_relu(-y) + f.selu(-y) + f.celu(-y, 2) + f.hardtanh(y, 0, 9)
            return torch.addcmul(turned + bent, f.gelu(y, approximate="tanh"), y.log2(), value=0.1)

        self.agree(forward, torch.tensor([2.0, 3.0, 5.0]), torch.tensor([0, 0.1]), method="rk4")

    def test_fixed_steps_are_the_same_sums(self):
        module = Written(lambda m, t, y: torch.where(y > 0.5, -m.k, 1.0) * t.sin(), k=parameter(2))
        times = torch.tensor([2.0, 1.95, 1.5, 1.0, 0.13])
        for method in ("euler", "midpoint", "heun2", "heun3", "rk4"):
            for options in ({}, {"step_size": 0.25}):
                with self.subTest(method=method, options=options):
                    y0 = torch.rand(4, 2)
                    self.agree(module, y0, times, within=1e-12, method=method, options=options)

    def test_any_size_of_batch_with_a_rate_for_each_row(self):
        for rows in range(1, 5):
            module = Written(lambda m, t, y: -m.k * y, k=parameter(rows, 1))
            self.agree(module, torch.rand(rows, 2), torch.arange(3.0), **STEPS)

    def test_slopes_on_a_bound_are_torchs(self):
        for start in (1.0, 0.0):
            y0 = torch.full((2,), start)
            self.agree(lambda t, y: -y.clamp(min=0), y0, torch.arange(3.0), **STEPS)

    def test_inside_checkpoints_and_transforms(self):
        net, times = mlp(3, 7, 3), torch.linspace(0, 1, 4)

        def jacobians(solve):
            def end(y0):
                return solve(lambda t, y: net(y), y0, times, method="rk4")[-1]

            def checkpointed(y0):
                return torch.utils.checkpoint.checkpoint(end, y0, use_reentrant=False)

            jacobian, y0 = torch.autograd.functional.jacobian, torch.ones(3)
            return [
                jacobian(checkpointed, y0),
                jacobian(end, y0, vectorize=True),
                torch.func.jacrev(end)(y0),
            ]

        torch.testing.assert_close(jacobians(odeon.odeint), jacobians(torchdiffeq.odeint))

    def test_float32_stays_float32(self):
        module = Written(lambda m, t, y: m.net(y**3), net=mlp(2, 50, 2)).float()
        times = torch.linspace(0, 1, 4).float()
        self.agree(module, torch.rand(20, 2).float(), times, within=1e-4, rtol=1e-7, atol=1e-9)

    def test_second_derivatives(self):
        k = torch.tensor(0.7, requires_grad=True)
        y = odeon.odeint(lambda t, y: -k * y, 2 * k.view(1), torch.tensor([0.0, 2.0]), **TIGHT)
        (slope,) = torch.autograd.grad(y[-1, 0], k, create_graph=True)
        (curvature,) = torch.autograd.grad(slope, k)
        self.assertAlmostEqual(curvature.item(), 8 * (0.7 - 1) * math.exp(-1.4), 7)

    def test_jumps_in_time_and_stiff_equations(self):
        start = torch.tensor(40.0, requires_grad=True)
        times = torch.tensor([0.0, 100.0])
        pulse = odeon.odeint(
            lambda t, y: ((t > start) & (t < 40.01)).to(y) + 0 * y, torch.zeros(1), times
        )[-1, 0]
        self.assertAlmostEqual(pulse.item(), 0.01, 9)
        self.assertAlmostEqual(torch.autograd.grad(pulse, start)[0].item(), -1, 7)
        stiff = odeon.odeint(lambda t, y: 1e9 * (t.cos() - y), torch.ones(1), times, method="auto")
        self.assertAlmostEqual(stiff[-1].item(), math.cos(100), 5)


class NeverStale(Beside):
    def test_attributes_buffers_parameters_and_modes(self):
        def forward(m, t, y):
            return m.dropout(m.layer(y)) * (m.gain if m.is_on else 0) - m.decay * y**m.power

        module = Written(forward, layer=nn.Linear(2, 2), dropout=nn.Dropout(0.5))
        module.gain, module.is_on, module.power = 1.0, True, 1
        module.register_buffer("decay", torch.ones(2))
        changes = [
            module.eval,
            lambda: setattr(module, "gain", 0.3),
            lambda: setattr(module, "is_on", False),
            lambda: setattr(module, "is_on", True),
            lambda: module.decay.mul_(2),
            lambda: setattr(module, "decay", torch.rand(2)),
            lambda: module.layer.weight.data.neg_(),
            lambda: setattr(module, "layer", nn.Linear(2, 2)),
            lambda: setattr(module, "power", 3),
        ]
        times = torch.linspace(0, 1, 5)
        for change in changes:
            change()
            self.agree(module, torch.rand(4, 2), times, **STEPS)
        module.train()
        self.agree(module, torch.rand(4, 2), times, eager="random", **STEPS)

    def test_closure_variables_and_arrays(self):
        rates = torch.ones(1).numpy()
        for k in (1.0, 2.0, 0.5, 3):
            rates[0] = k / 4

            def decay(t, y, k=k):
                return -(k + torch.from_numpy(rates)) * y.clamp(max=10 * k)

            found = odeon.odeint(decay, torch.ones(1), torch.tensor([0.0, 1.0]))
            self.assertAlmostEqual(found[-1].item(), math.exp(-1.25 * k), 6)

    def test_solves_that_wait_for_one_backward_pass_keep_their_own_weights(self):
        modules = [Written(lambda m, t, y: m.net(y**3), net=mlp(2, 50, 2)) for _ in range(2)]

        def both(solve):
            y = torch.full((20, 2), 0.5)
            for module in modules:
                y = solve(module, y, torch.tensor([0.0, 1.0]), **TIGHT)[-1]
            return torch.autograd.grad(y.sum(), [each.net[0].weight for each in modules])

        torch.testing.assert_close(both(odeon.odeint), both(torchdiffeq.odeint))

    def test_a_control_that_is_refilled_before_the_backward_pass(self):
        y0 = torch.ones(1, requires_grad=True)
        y, control = y0, torch.zeros(1)
        for step in range(2):
            control[:] = step
            y = odeon.odeint(lambda t, y: control - y, y, torch.tensor([0.0, 1.0]))[-1]
        self.assertAlmostEqual(y.item(), 1 + (math.exp(-1) - 1) / math.e, 6)
        self.assertAlmostEqual(torch.autograd.grad(y, y0)[0].item(), math.exp(-2), 6)

    def test_threads_and_inference_mode(self):
        found = {}

        def work(k):
            layer = nn.Linear(1, 1, bias=False)
            layer.weight.data.fill_(-k)
            for _ in range(20):
                with torch.inference_mode():
                    y = odeon.odeint(lambda t, y: layer(y), torch.ones(1), torch.tensor([0.0, 1]))
                found[k] = max(found.get(k, 0), abs(y[-1].item() - math.exp(-k)))

        threads = [threading.Thread(target=work, args=(k,)) for k in (1, 2, 3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(len(found), 3)
        self.assertLess(max(found.values()), 1e-6)


class Eager(Beside):
    def test_branches_and_reads_of_values(self):
        self.agree(lambda t, y: -y if y.sum() > 0 else y, torch.rand(3), eager="branches")
        times = torch.tensor([0.0, 1.0])
        self.agree(lambda t, y: math.cos(t) * y, torch.rand(3), times, eager="value", **STEPS)
        self.agree(lambda t, y: t.tolist() * y, torch.rand(3), times, eager="memory", **STEPS)

    def test_mixed_rows_however_they_hide(self):
        silent = nn.Linear(2, 2)
        nn.init.zeros_(silent.weight)
        for forward in (
            lambda m, t, y: y.mean(0) - y,
            lambda m, t, y: m.layer(y.flip(0)),
            lambda m, t, y: y.roll(3, 0),
            lambda m, t, y: torch.cat([y[:5], -y[5:]]),
        ):
            odeon._odeint._already_warned.clear()
            self.agree(Written(forward, layer=silent), torch.rand(7, 2), eager="rows")

    def test_convolutions_with_and_without_the_adjoint(self):
        module = Written(lambda m, t, y: m.conv(y).tanh() * t, conv=nn.Conv2d(2, 2, 3, padding=1))
        self.agree(module, torch.rand(3, 2, 4, 4), eager="convolution")
        odeon._odeint._already_warned.clear()
        times = torch.tensor([1.0, 0.5, 0.0]).requires_grad_()
        seminorm = {"adjoint": True, "adjoint_options": {"norm": "seminorm"}}
        self.agree(module, torch.rand(3, 2, 4, 4), times, eager="convolution", **seminorm)

    def test_derivatives_of_its_own(self):
        def hamiltonian(m, t, y):
            (slope,) = torch.autograd.grad(m.net(y.requires_grad_()).sum(), y, create_graph=True)
            return torch.stack([slope[:, 1], -slope[:, 0]], 1)

        self.agree(Written(hamiltonian, net=mlp(2, 8, 1)), torch.rand(3, 2), eager="derivatives")

        def along_a_slice(t, y):
            position = y.requires_grad_()[:1]
            (force,) = torch.autograd.grad(position.cos().sum(), position, create_graph=True)
            return torch.cat([y[1:], force.view(1)])

        self.agree(along_a_slice, torch.rand(2), eager="derivatives")

        class Doubling(torch.autograd.Function):
            forward = staticmethod(lambda context, y: y.sin())
            backward = staticmethod(lambda context, seed: 2 * seed)

        times = torch.tensor([0.0, 1.0])
        self.agree(lambda t, y: Doubling.apply(y), torch.rand(2), times, eager="own", method="rk4")

    def test_hooks_on_gradients(self):
        def clipped(t, y):
            rate = -y
            if rate.requires_grad:
                rate.register_hook(lambda seed: 0.5 * seed)
            return rate

        self.agree(clipped, torch.rand(2), torch.arange(3.0), eager="hook", **STEPS)
        layer = nn.Linear(2, 2)
        layer.register_full_backward_hook(lambda module, found, seeds: (0 * found[0],))
        self.agree(lambda t, y: layer(y), torch.rand(2), torch.arange(3.0), eager="own", **STEPS)

    def test_values_that_the_function_keeps(self):
        def results(solve):
            kept, y0 = {}, torch.ones(8, 2, requires_grad=True)

            def func(t, y):
                kept["last"] = kept.setdefault("first", 2 * y) - y * y
                return kept["last"] + kept.setdefault("zeros", torch.zeros_like(y))

            end = solve(func, y0, torch.linspace(0, 1, 6), method="rk4")[-1]
            return end, kept, torch.autograd.grad(end.sum(), y0)

        with self.assertWarnsRegex(odeon.EagerWarning, "keeps a value"):
            torch.testing.assert_close(results(odeon.odeint), results(torchdiffeq.odeint))

    def test_batch_statistics_are_updated_by_the_solve_alone(self):
        norm = nn.BatchNorm1d(2)
        with self.assertWarns(odeon.EagerWarning):
            odeon.odeint(lambda t, y: norm(y), torch.rand(4, 2), torch.arange(3.0), method="euler")
        self.assertEqual(norm.num_batches_tracked, 2)

    def test_pythons_own_random_numbers(self):
        with self.assertWarnsRegex(odeon.EagerWarning, "differs from call to call"):
            y = odeon.odeint(
                lambda t, y: random.random() + 0 * y,
                torch.zeros(1),
                torch.arange(4.0),
                method="euler",
            )
        self.assertGreater(y.diff(dim=0).std(), 0)

    def test_what_only_the_eager_solver_has(self):
        module = Written(lambda m, t, y: m.k * y * (t > 0.7), k=parameter(2))
        jump = {"jump_t": torch.tensor([0.7]), "first_step": 0.01, "safety": 0.8}
        self.agree(module, torch.rand(2), torch.tensor([1.0, 0.5, 0.0]), options=jump)
        for options in ({"step_size": 0.17}, {"step_size": 0.17, "interp": "cubic"}):
            self.agree(module, torch.rand(2), within=1e-12, method="heun3", options=options)
        grid = {"grid_constructor": lambda f, y, t: t[0] + (t[-1] - t[0]) * torch.arange(9) / 8}
        self.agree(module, torch.rand(2), within=1e-12, method="midpoint", options=grid)
        self.agree(lambda t, y: 2j * y, torch.rand(2, dtype=torch.complex128))
        self.agree(Written(lambda m, t, y: m.net(y), net=mlp(3, 256, 256, 3)), torch.rand(5, 3))

    def test_other_adaptive_methods_keep_the_tolerance(self):
        for method in ("dopri8", "bosh3", "fehlberg2", "adaptive_heun", "tsit5"):
            y = odeon.odeint(
                lambda t, y: -y,
                torch.ones(1),
                torch.tensor([0.0, 1.0]),
                method=method,
                options={"first_step": 0.1},
            )
            self.assertAlmostEqual(y[-1].item(), math.exp(-1), delta=1e-6)


class Refusals(unittest.TestCase):
    def test_each_names_its_cause(self):
        y0, times = torch.ones(2), torch.tensor([0.0, 2.0])
        for changed, message in [
            ({"method": "dopri"}, "did you mean 'dopri5'"),
            ({"method": "implicit_adams"}, "lacks the method"),
            ({"options": {"step_size": 0.1}}, "no option 'step_size'"),
            ({"options": {"norm": abs}}, "no option 'norm'"),
            ({"method": "rk4", "options": {"step_size": "a"}}, "'step_size' cannot be 'a'"),
            ({"event_fn": abs}, "lacks event_fn"),
            ({"t": torch.tensor([0.0, 1, 1])}, "1 follows 1"),
            ({"y0": torch.ones(2).long()}, "floating point"),
            ({"rtol": math.nan}, "rtol"),
            ({"func": lambda t, y: torch.ones(3)}, r"shape \[3\] for a state of shape \[2\]"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(odeon.InputError, message):
                odeon.odeint(**({"func": lambda t, y: -y, "y0": y0, "t": times} | changed))

    def test_failures_and_the_functions_own_errors_arrive(self):
        y0, times = torch.ones(2), torch.tensor([0.0, 2.0])
        for options in ({}, {"first_step": 0.1}):
            with self.assertRaisesRegex(odeon.NumericalError, r"after (1|0\.99)"):
                odeon.odeint(lambda t, y: y * y, y0, times, options=options)
        for kind in (ZeroDivisionError, KeyboardInterrupt):
            calls = []

            def fail(t, y, kind=kind, calls=calls):
                calls.append(t)
                raise kind

            with self.assertRaises(kind):
                odeon.odeint(fail, y0, times)
        self.assertEqual(len(calls), 1)
        self.assertEqual(calls[0].item(), 0)


if __name__ == "__main__":
    unittest.main()
