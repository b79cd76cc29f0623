"""Runs from Python: configurations, data, results, and their life in the process."""

import csv
import html.parser
import math
import os
import shutil
import signal
import sys
import threading
import time
import unittest
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import odeon
import pandas as pd
import torch
from python_support import DECAY, RATE, TIMES, InPython, decay_config


class Configurations(InPython):
    def test_dict_gives_the_bits_of_the_command(self):
        config = decay_config(states={"y": np.array([3])}, parameters={"k": {"fit": np.float32(1)}})
        run = odeon.train(config, DECAY, threads=1)
        self.assert_close(run.metrics["parameters"]["k"], RATE)
        self.odeon("train", run.path / "config.yaml", "--out", "command")
        self.assertEqual(run.prediction["y"].tolist(), self.column("command", "y"))
        self.assertEqual(odeon.load("command").metrics["parameters"], run.metrics["parameters"])

    def test_files_and_settings(self):
        text = "physics: {equations: {y: -k * y}, states: {y: 3}, parameters: {k: {fit: 1}}}"
        config = Path(self.write("decay.yaml", text))
        run = odeon.simulate(config, settings={"time.output": TIMES, "time.end": np.int64(3)})
        self.assertEqual(run.path.name, "decay-1")
        self.assert_close(run.prediction["y"], 3 * torch.exp(-TIMES), 1e-4)  # Default tolerances
        pd.DataFrame({name: values.numpy() for name, values in DECAY.items()}).to_csv("it's.csv")
        run = odeon.train(decay_config(), Path("it's.csv"), settings={"data.time": "t"})
        self.assert_close(run.metrics["parameters"]["k"], RATE)

    def test_errors_name_the_key(self):
        for parameters, message in [
            ({"k": {"fit": 1, "mni": 0}}, "physics.parameters.k.mni.*did you mean 'min'"),
            ({"k": {"fit": 1, "min": 2}}, "^physics.parameters.k: the start of a fit"),
            ({"k": {"fit": math.nan}}, "'physics.parameters.k.fit' must be a finite number"),
            ({"k": {"fit": object()}}, "'physics.parameters.k.fit' cannot be a object"),
        ]:
            with self.assertRaisesRegex(odeon.InputError, message):
                odeon.train(decay_config(parameters=parameters), DECAY)
        self.assertFalse(Path("runs").exists())

    def test_failed_solve_raises_and_leaves_its_files(self):
        config = {"physics": {"equations": {"y": "y^2"}, "states": {"y": 1}}, "time": {"end": 2}}
        with self.assertRaisesRegex(odeon.NumericalError, "failed at t = "):
            odeon.simulate(config, out="model")
        self.assertTrue(math.isnan(odeon.load("model").prediction["y"].iloc[-1]))
        with self.assertRaisesRegex(odeon.InputError, "already holds a run"):
            odeon.simulate(config, out="model")


class Data(InPython):
    def test_moved_run_holds_its_exact_data_for_the_command(self):
        shutil.move(odeon.train(decay_config(), DECAY).path, "moved")
        with open("moved/given_data.csv") as table:
            self.assertEqual(
                [float(row["y"]) for row in csv.DictReader(table)], DECAY["y"].tolist()
            )
        self.odeon("predict", "moved", "--out", "again")
        self.assertEqual(self.column("again", "y"), self.column("moved", "y"))
        self.assertTrue(odeon.load("moved").export().is_file())

    def test_frame_with_dates_gaps_and_named_nodes(self):
        # The clocks go forward in this night.
        dates = pd.date_range("2024-03-31", periods=8, freq="h", tz="Europe/Berlin")
        rates = {'shed, "north"': 1 / 3, "-cellar": 1 / 7}
        frame = pd.concat(
            pd.DataFrame({"room": room, "y": 3 * np.exp(-rate * np.arange(8))}, dates)
            for room, rate in rates.items()
        )
        frame.iloc[3, 1] = math.nan
        config = decay_config(parameters={"k": {"fit": 1, "per_node": True}})
        run = odeon.train(config, frame, settings={"time.unit": "hours", "data.node": "room"})
        for room, rate in rates.items():
            self.assert_close(run.metrics["parameters"]["k"][room], rate)
        rows = run.prediction[run.prediction["node"] == "-cellar"]
        self.assertEqual(rows["timestamp"].tolist(), dates.tolist())
        self.assertIn("Europe/Berlin", (run.path / "config.yaml").read_text())

    def test_new_inputs_are_predicted(self):
        config = decay_config(
            equations={"y": "k * u"}, parameters={"k": {"fit": 1}, "u": {"column": "u"}}
        )
        run = odeon.train(config, {"t": TIMES, "u": TIMES, "y": 3 + RATE * TIMES**2 / 2})
        new = odeon.predict(run, pd.DataFrame({"t": [0, 1, 2], "u": [True, True, True]}))
        self.assert_close(new.prediction["y"], [3, 3 + RATE, 3 + 2 * RATE])

    def test_matrix_gives_the_elements_of_a_vector(self):
        values = DECAY["y"][:, None] * torch.tensor([1, 2])
        run = odeon.train(decay_config(states={"y": [3, 6]}), {"t": TIMES, "y": values.numpy()})
        self.assert_close(run.prediction["y[1]"], values[:, 1])

    def test_bad_data_are_named(self):
        for data, message in [
            ({"t": [0, 1], "y": [1]}, "columns of one length"),
            ({"t": [0, 1], "y": [3, "much"]}, "^data:3: .*much"),
            ({"t": pd.to_timedelta([0, 1], "s"), "y": [3, 2]}, "'t' holds durations"),
            (np.ones((3, 2)), "data must be a DataFrame"),
        ]:
            with self.assertRaisesRegex(odeon.InputError, message):
                odeon.train(decay_config(), data)

    def test_pandas_is_optional(self):
        with mock.patch.dict(sys.modules, pandas=None):
            table = odeon.train(decay_config(), DECAY).prediction
        self.assertIsInstance(table, dict)
        self.assert_close(table["y"], DECAY["y"])


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


class Process(InPython):
    def test_report_keeps_names_as_text(self):
        data = DECAY | {"room": ['"></iframe></script><img src=x>'] * len(TIMES)}
        config = decay_config(parameters={"k": {"fit": 1, "per_node": True}})
        run = odeon.train(config, data, settings={"data.node": "room"})
        ((tag, attributes),) = Tags(run._repr_html_()).found
        self.assertEqual(tag, "iframe")
        self.assertEqual(attributes["srcdoc"], (run.path / "report.html").read_text())
        self.assertNotIn("img", dict(Tags(attributes["srcdoc"]).found))

    def test_words_go_through_python(self):
        with self.assertWarnsRegex(odeon.OdeonWarning, "short of train.target_rmse") as caught:
            odeon.train(decay_config(), DECAY, settings={"train.target_rmse": 1e-300})
        self.assertEqual(caught.filename, __file__)
        self.assertIn("train RMSE", self.stdout.getvalue())
        self.assertIn("%", self.stderr.getvalue())
        with warnings.catch_warnings(), self.assertRaises(odeon.OdeonWarning):
            warnings.simplefilter("error")
            odeon.train(decay_config(), DECAY, settings={"train.target_rmse": 1e-300})

    def test_global_state_stays(self):
        def state():
            handler = signal.getsignal(signal.SIGINT)
            modes = torch.get_default_dtype(), torch.is_inference_mode_enabled()
            return torch.get_num_threads(), torch.get_rng_state().tolist(), handler, modes

        with torch.inference_mode():
            before = state()
            run = odeon.train(decay_config(), DECAY, threads=torch.get_num_threads() + 1)
            self.assertEqual(state(), before)
        self.assert_close(run.metrics["parameters"]["k"], RATE)

    def interrupt_when(self, is_time):
        """The thread can only act in time if the GIL is free."""

        def watch():
            deadline = time.monotonic() + 120
            while not is_time() and time.monotonic() < deadline:
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        threading.Thread(target=watch, daemon=True).start()

    def test_interrupted_training_resumes_to_the_same_bits(self):
        config = decay_config() | {"train": {"optimizers": [{"adam": {"iterations": 3000}}]}}
        whole = odeon.train(config, DECAY)
        self.interrupt_when(Path("broken/config.yaml").exists)
        with self.assertRaises(KeyboardInterrupt):
            odeon.train(config, DECAY, out="broken")
        self.assertIn("stopped and saved in broken", self.stderr.getvalue())
        resumed = odeon.train(config, DECAY, out="broken", resume=True)
        self.assertEqual(resumed.metrics["parameters"], whole.metrics["parameters"])

    def test_interrupt_stops_the_compiler(self):
        cache = self.folder / "cache"
        config = {"physics": {"equations": {"y": "-y^5"}, "states": {"y": 1}}, "time": {"end": 2}}
        self.interrupt_when(lambda: any(cache.glob("*")))
        with mock.patch.dict(os.environ, ODEON_CACHE=str(cache)):  # noqa: SIM117
            with self.assertRaises(KeyboardInterrupt):
                odeon.simulate(config, backend="fused")
        self.assertFalse(Path("runs").exists())


if __name__ == "__main__":
    unittest.main()
