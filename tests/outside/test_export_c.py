"""Models exported as C, compiled with strict flags and stepped as a controller would."""

import ctypes
import itertools
import json
import math
import os
import re
import shutil
import unittest

from support import SOURCE, InScratchFolder

UNTRAINED = "train: {optimizers: [{adam: {iterations: 0}}]}\ndata: {simulate: {}}\n"
WARNINGS = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
C99 = ["-x", "c", "-std=c99", *WARNINGS]
CXX = os.environ["CXX"]
OK, STOPPED, BAD_ARGUMENT, OUT_OF_RANGE = range(4)
NO_DOSE = math.nan


def doubles(values):
    return None if values is None else (ctypes.c_double * len(values))(*values)


class Model:
    """One model_t, whose first members are the time, the states and the outputs."""

    def __init__(self, library):
        self.library = ctypes.CDLL(library)
        self.library.model_message.restype = ctypes.c_char_p
        self.library.model_get.restype = ctypes.c_double
        self.memory = doubles([math.nan] * (ctypes.c_long.in_dll(self.library, "size").value // 8))
        self.columns = self.names("state") + self.names("output")

    def names(self, kind):
        first = ctypes.c_char_p.in_dll(self.library, f"model_{kind}_names")
        names = ctypes.cast(ctypes.addressof(first), ctypes.POINTER(ctypes.c_char_p))
        return [name.decode() for name in itertools.takewhile(lambda x: x is not None, names)]

    def __getitem__(self, column):
        return self.memory[(["t", *self.columns]).index(column)]

    def init(self, node=0, inputs=None):
        return self.library.model_init(self.memory, node, doubles(inputs))

    def start(self, t, states=None, inputs=None):
        arrays = doubles(states), doubles(inputs)
        return self.library.model_start(self.memory, ctypes.c_double(t), *arrays)

    def step(self, until, inputs=None, inputs_at_end=None):
        arrays = doubles(inputs), doubles(inputs_at_end)
        return self.library.model_step(self.memory, ctypes.c_double(until), *arrays)

    def set(self, name, value):
        index = self.names("parameter").index(name)
        return self.library.model_set(self.memory, index, ctypes.c_double(value))

    def get(self, name):
        return self.library.model_get(self.memory, self.names("parameter").index(name))

    def message(self, status):
        return self.library.model_message(status).decode()


class WithExportedC(InScratchFolder):
    def export(self, config, *options, run="run"):
        if isinstance(config, str):
            config = self.write("model.yaml", config)
        self.odeon("train", config, "--out", run, *options)
        self.odeon("export", run, "--format", "c")

    def exported(self, config, *options):
        """Warnings that need an optimiser are left to the tests that build programs."""
        self.export(config, *options)
        return self.compiled()

    def compiled(self):
        size = self.write("size.c", '#include "run/model.c"\nconst long size = sizeof(model_t);\n')
        self.call(CXX, *C99, "-shared", "-fPIC", size, "-o", "model.so", "-lm")
        if shutil.which("clang"):
            self.call("clang", *C99, "-fsyntax-only", "run/model.c")
        return Model(self.folder / "model.so")

    def assert_at(self, model, tolerance, **expected):
        for column, value in expected.items():
            self.assertAlmostEqual(model[column], value, delta=tolerance, msg=f"t = {model['t']}")

    def assert_repeats_run(self, model, tolerance):
        """In prediction.csv, a new node begins where the time falls back."""
        expected = {name: self.column("run", name) for name in model.columns}
        nodes = itertools.count()
        last = math.inf
        for row, t in enumerate(self.column("run", "t")):
            if t < last:
                self.assertEqual(model.init(next(nodes)), OK)
            self.assertEqual(model.step(last := t), OK)
            self.assert_at(model, tolerance, **{x: expected[x][row] for x in expected})


class ExportC(WithExportedC):
    def test_program_in_the_manual_runs_and_needs_only_libm(self):
        page = (SOURCE / "docs/export-c.md").read_text()
        config, program, output = (
            re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]
            for language in ["yaml", "c", "text"]
        )
        self.write("home.csv", "timestamp,load_w\n2024-05-01 0:00,400\n2024-05-01 1:00,900\n")
        self.export(config)
        self.call(CXX, *C99, "-O2", "-c", "run/model.c")
        main = self.write("main.c", program)
        self.call(CXX, *C99, "-Irun", main, "-x", "none", "model.o", "-lm", "-o", "controller")
        self.assertEqual(self.call(self.folder / "controller"), output)
        symbols = self.call(os.environ.get("READELF", "readelf"), "-sW", "model.o")
        needed = set(re.findall(r" UND (\w+)", symbols))
        # A compiler may turn a loop into one of the last three.
        self.assertLessEqual(needed, {"sqrt", "pow", "memcpy", "memmove", "memset"})
        sections = self.call(os.environ.get("READELF", "readelf"), "-SW", "model.o")
        for size in re.findall(r"\.(?:data|bss) +\w+ +\w+ \w+ (\w+)", sections):
            self.assertEqual(int(size, 16), 0)

    def test_network_with_fixed_steps_repeats_the_run_on_every_node(self):
        model = self.exported(SOURCE / "examples/battery_losses.yaml")
        self.assert_repeats_run(model, 1e-9)
        self.assertIn('/* in "kWh" */', (self.folder / "run/model.h").read_text())

    def test_events_on_the_edges_of_calls_act_once_and_after_the_result(self):
        model = self.exported(
            "physics:\n  equations: {x: -1, n: 0, m: 0}\n  states: {x: {fit: 0.5}, n: 0, m: 0}\n"
            "  events: [{falls: x, set: {x: 0.5, n: n + 1}}, {every: 0.3, set: {m: m + 1}}]\n"
            f"time: {{end: 2}}\n{UNTRAINED}"
        )
        for period in [1, 3, 5, 7]:
            model.init()
            for tenths in range(period, 200, period):
                self.assertEqual(model.step(tenths * 0.1), OK)
                falls, ticks = (tenths - 1) // 5, (tenths - 1) // 3 + 1
                self.assert_at(model, 1e-9, n=falls, m=ticks, x=0.5 * (falls + 1) - tenths * 0.1)

    def test_modes_last_from_call_to_call(self):
        config = (SOURCE / "tests/cases/switches/sticking_friction.yaml").read_text()
        model = self.exported(config.replace("x: 2", "x: {fit: 2}") + UNTRAINED)
        self.assert_repeats_run(model, 1e-6)
        self.assert_at(model, 1e-6, x=0.025, v=0)

    def test_a_ball_that_comes_to_rest_fails_by_name_and_stays_failed(self):
        model = self.exported(
            "physics:\n  equations: {h: v, v: -9.81}\n  states: {h: {fit: 1}, v: 0}\n"
            f"  events: [{{falls: h, set: {{v: -0.7 * v}}}}]\ntime: {{end: 1}}\n{UNTRAINED}"
        )
        model.init()
        status = [model.step(0.01 * k) for k in range(1, 300)][-1]
        self.assertIn("piles up", model.message(status))
        self.assert_at(model, 1e-5, t=math.sqrt(2 / 9.81) * 1.7 / 0.3)
        self.assertTrue(math.isnan(model["h"]))
        self.assertEqual((model.start(5, [2, 0]), model.step(5.5)), (OK, OK))
        self.assert_at(model, 1e-9, h=2 - 9.81 / 8)

    def test_inputs_are_held_or_straight_and_bad_arguments_change_nothing(self):
        self.write("data.csv", "t,u,y\n0,1,0\n1,1,2\n")
        model = self.exported(
            "physics:\n  equations: {y: k * power}\n  states: {y: {observed: first}}\n"
            "  parameters: {k: {fit: 1}, power: {column: u}}\n  limits: {y: {max: 9}}\n"
            "  outputs: {sum: y + power}\ndata: {file: data.csv, time: t, observe: [y]}"
        )
        self.assertEqual((model.init(1, [0]), model.step(1, [0])), (BAD_ARGUMENT, BAD_ARGUMENT))
        model.init(0, [0])
        self.assertAlmostEqual(model.get("k"), 2, 6)
        model.set("k", 2)
        model.start(5, [1], [0])
        model.step(6, [0], [1])
        self.assert_at(model, 1e-9, y=2, sum=3)
        for arguments in [(5, [1]), (math.nan, [1]), (7, None), (7, [1], [math.nan])]:
            self.assertEqual(model.step(*arguments), BAD_ARGUMENT)
        model.step(16, [1])
        self.assert_at(model, 1e-9, y=9, sum=10)
        model.step(17, [-1])
        self.assert_at(model, 1e-9, y=7, sum=6)

    def test_doses_come_from_an_input_and_a_stop_holds_the_state(self):
        self.write("data.csv", "t,dose\n0,1\n1,\n2,3\n")
        model = self.exported(
            "physics:\n  equations: {y: -k * y}\n  states: {y: 0}\n  parameters: {k: {fit: 1}}\n"
            "  events: [{column: dose, set: {y: y + dose}}, {falls: y - 0.1, stop: true}]\n"
            "data: {file: data.csv, time: t, simulate: {}}"
        )
        model.init(0, [NO_DOSE])
        for until, dose, status, y in [
            (0.5, 2, OK, 2 * math.exp(-0.5)),
            (1, NO_DOSE, OK, 2 / math.e),
            (2, 2, OK, (2 / math.e + 2) / math.e),
            (9, NO_DOSE, STOPPED, 0.1),
            (10, 5, STOPPED, 0.1),
        ]:
            self.assertEqual(model.step(until, [dose]), status)
            self.assert_at(model, 1e-7, t=until, y=y)

    def test_tables_and_switches_of_time_act_inside_a_call_and_beyond_the_training(self):
        model = self.exported(
            "physics:\n  equations: {y: u, z: t % 1 < duty}\n  states: {y: {fit: 0}, z: 0}\n"
            "  parameters: {u: {steps: [[0, 1], [0.25, 3], [2, -1]]}, duty: 0.125}\n"
            f"  outputs: {{now: u}}\ntime: {{end: 3}}\nsolver: {{step: 0.7}}\n{UNTRAINED}"
        )
        model.init()
        model.step(2)
        self.assert_at(model, 1e-9, y=5.5, z=0.25, now=-1)
        model.step(500)
        self.assert_at(model, 1e-9, y=5.5 - 498, z=62.5)
        model.set("duty", 0.75)
        model.step(502)
        self.assert_at(model, 1e-9, z=64)

    def test_stiff_method_takes_over_and_a_short_pulse_is_found(self):
        model = self.exported(
            "physics:\n  equations: {y: k * (cos(t) - y), z: exp(-((t - 0.5) / 1e-4)^2)}\n"
            "  states: {y: 0, z: 0}\n  parameters: {k: {fit: 1}}\n"
            f"time: {{end: 1}}\n{UNTRAINED}"
        )
        model.init()
        model.set("k", 1e9)  # Explicit steps alone would run out.
        self.assertEqual([model.step(t) for t in [0.3, 1]], [OK, OK])
        self.assert_at(model, 1e-7, y=math.cos(1))
        self.assert_at(model, 1e-10, z=1e-4 * math.sqrt(math.pi))

    def test_sparse_stiff_method_takes_over_the_timers_and_the_start(self):
        model = self.exported(
            "physics:\n  equations: {u: 'k * diff(diff(concat(n, u, 0)))', n: 0}\n"
            "  states: {u: {expr: 'linspace(0, 1, 19)'}, n: 1}\n"
            "  parameters: {k: {fit: 1e6}, first: {expr: initial(n)}}\n"
            "  events: [{every: 0.7, from: 0.35, set: {n: n + first}}]\n"
            f"time: {{end: 2, output: 1}}\n{UNTRAINED}"
        )
        model.init()
        model.start(0, [0] * 19 + [2])
        self.assertEqual([model.step(t) for t in [1, 2]], [OK, OK])
        self.assert_at(model, 1e-7, **{"n": 8, "u[9]": 4})

    def test_algebraic_variables_follow_their_inputs(self):
        self.write("data.csv", "t,p\n0,2\n1,10\n2,10\n")
        model = self.exported(
            "physics:\n  equations: {y: k * a}\n  algebraic: {a: b^3 + b - p, b: a - 2 * b}\n"
            "  states: {y: 0, a: 0, b: 0}\n"
            "  parameters: {k: {fit: 1}, p: {column: p, interpolate: hold}}\n"
            "data: {file: data.csv, time: t, simulate: {}}"
        )
        model.init(0, [2])
        self.assert_at(model, 1e-8, a=2, b=1)
        model.step(1, [2], [10])
        self.assert_at(model, 1e-8, y=2, a=4)
        model.step(2, [30])
        self.assert_at(model, 1e-8, y=8, a=6)

    def test_arrays_with_a_network_in_each_cell_and_a_sparse_stiff_method(self):
        model = self.exported(
            SOURCE / "examples/fisher_kpp.yaml",
            "--set=solver={method: rodas4}",
            "--set=train.optimizers=[{adam: {iterations: 0}}]",
        )
        self.assert_repeats_run(model, 1e-6)

    def test_ensemble_gives_the_mean_of_its_members(self):
        model = self.exported(
            "physics:\n  equations: {y: -k * y + n}\n  states: {y: 1}\n"
            "  parameters: {k: {fit: 2}, n: {network: {inputs: [y], hidden: [11]}}}\n"
            "time: {end: 1, output: 0.1}\ndata: {simulate: {noise: 0.05, parameters: {n: 0.1}}}\n"
            "train: {ensemble: 3, optimizers: [{adam: {iterations: 20}}]}"
        )
        self.assert_repeats_run(model, 1e-7)

    def test_pinn_repeats_the_run_and_refuses_other_times(self):
        short = "train={method: pinn, tolerance: 10, optimizers: [{adam: {iterations: 200}}]}"
        self.check_pinn(self.exported(SOURCE / "examples/swing_classic.yaml", "--set", short))

    def test_windowed_pinn_does_the_same(self):
        self.check_pinn(self.exported(SOURCE / "examples/swing_pinn.yaml"))

    def check_pinn(self, model):
        self.assert_repeats_run(model, 1e-11)
        self.assertEqual([model.step(1e3), model.start(0, [0, 0])], [OUT_OF_RANGE] * 2)
        self.assertIn("the PINN knows one trajectory", model.message(OUT_OF_RANGE))

    def test_surrogate_takes_parameters_and_refuses_what_it_does_not_know(self):
        model = self.exported(
            "physics:\n  equations: {y: -k * y}\n  states: {y: {range: [0, 2]}}\n"
            "  parameters: {k: {range: [0, 1]}}\ntime: {end: 1}\n"
            "train: {method: pinn, horizon: 0.25, points: 300, network: {hidden: [12]}}"
        )
        model.init()
        model.set("k", 0.2)
        model.start(0, [1.5])
        model.step(3)
        self.assert_at(model, 1e-4, y=1.5 * math.exp(-0.6))
        model.start(0, [2.5])
        self.assertIn("y from 0 to 2", model.message(model.step(3)))

    def test_names_stay_text(self):
        nodes = ["a b", "a_b", "a-b", '*/ "x" /*', "??/", "one\\", "Zürich", "%s{}", "two\nlines"]
        quoted = [name.replace('"', '""') for name in nodes]
        rows = "".join(f'"{name}",{t},{1 + t}\n' for name in quoted for t in [0, 1])
        self.write("data.csv", "site,t,int\n" + rows)
        event = json.dumps('*/ ??/\n"\\')
        model = self.exported(
            "physics:\n  equations: {int: double, NULL_: 0, STATES: 0}\n"
            "  states: {int: 1, NULL_: 0, STATES: 0}\n  parameters: {double: {fit: 2}}\n"
            f"  events: [{{name: {event}, at: 0.5, set: {{STATES: 1}}}}]\n"
            "data: {file: data.csv, time: t, node: site, observe: [int]}"
        )
        self.assertCountEqual(model.names("node"), nodes)
        self.assertEqual(model.columns, ["int", "NULL_", "STATES"])
        index = self.write(
            "index.c", '#include "run/model.h"\nint main(void) { return model_NODE_a_b; }\n'
        )
        self.call(CXX, *C99, index, "-o", "index")
        self.call(self.folder / "index", status=model.names("node").index("a_b"))

    def test_two_models_share_a_cpp_program(self):
        for run, rate in [("slow", 1), ("fast", 3)]:
            physics = (
                f"equations: {{y: -k * y}}, states: {{y: 1}}, parameters: {{k: {{fit: {rate}}}}}"
            )
            self.export(f"physics: {{{physics}}}\ntime: {{end: 1}}\n{UNTRAINED}", run=run)
            self.call(
                CXX, *C99, "-O2", f"-DMODEL_PREFIX={run}", "-c", f"{run}/model.c", f"-o{run}.o"
            )
        main = self.write(
            "main.cpp",
            '#include <cstdio>\n#define MODEL_PREFIX slow\n#include "slow/model.h"\n'
            '#define MODEL_PREFIX fast\n#include "fast/model.h"\n'
            "int main() {\n  slow_t a;\n  fast_t b;\n"
            "  slow_init(&a, 0, nullptr);\n  fast_init(&b, 0, nullptr);\n"
            "  fast_step(&b, 0.5, nullptr, nullptr);\n  fast_t copy = b;\n  b = {};\n"
            "  slow_step(&a, 1, nullptr, nullptr);\n  fast_step(&copy, 1, nullptr, nullptr);\n"
            '  std::printf("%.6f %.6f", a.states[slow_STATE_y], copy.states[fast_STATE_y]);\n}\n',
        )
        self.call(CXX, *WARNINGS, main, "slow.o", "fast.o", "-o", "both")
        self.assertEqual(self.call(self.folder / "both"), f"{math.exp(-1):.6f} {math.exp(-3):.6f}")

    def test_matrix_without_a_band_is_refused_by_name(self):
        config = (
            "physics:\n  equations: {u: z - k * u, z: -sum(u) / 1500}\n"
            "  states: {u: {expr: 'linspace(0, 1, 1500)'}, z: 0}\n  parameters: {k: {fit: 1}}\n"
            f"time: {{end: 1, output: 1}}\nsolver: {{method: rodas4}}\n{UNTRAINED}"
        )
        self.odeon("train", self.write("model.yaml", config), "--out", "run")
        message = self.odeon("export", "run", "--format", "c", status=2)
        self.assertRegex(message, "as C: its stiff .* 1501 rows .* torchscript and python carry it")
        self.assertFalse((self.folder / "run/model.h").exists())


if __name__ == "__main__":
    unittest.main()
