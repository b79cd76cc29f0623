"""The command as a process: exit statuses, numbered folders, signals."""

import signal
import subprocess
import time
import unittest

from support import SOURCE, InScratchFolder

LONG_RUN = [
    "train",
    SOURCE / "examples/battery_paper.yaml",
    "--set",
    "train.optimizers=[{adam: {iterations: 2500}}, {lbfgs: {iterations: 30}}]",
]


class Command(InScratchFolder):
    def test_exit_status_tells_bad_input_from_numerical_failure(self):
        config = self.write(
            "y.yaml", "physics: {equations: {y: y^2}, states: {y: 1}}\ntime: {end: 0.5}"
        )
        self.assertIn("runs/y-1/report.html", self.odeon("simulate", config))
        self.assertIn(
            "node 0 failed", self.odeon("simulate", config, "--set", "time.end=2", status=1)
        )
        self.assertIn(
            "did you mean 'end'", self.odeon("simulate", config, "--set", "time.ned=2", status=2)
        )
        self.assertIn("cannot be read", self.odeon("train", "absent.yaml", status=2))
        self.assertIn("no folder made by", self.odeon("predict", "runs/y-1", status=2))
        self.odeon("simulate", config, "--nonsense", status=2)
        self.assertEqual(
            sorted(run.name for run in (self.folder / "runs").iterdir()), ["y-1", "y-2"]
        )

    def test_fitted_value_survives_into_a_new_process(self):
        config = self.write(
            "y.yaml",
            "physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1, min: 0}}}\n"
            "time: {end: 2}\ndata: {simulate: {noise: 0.01, parameters: {k: 0.3}}}",
        )
        self.odeon("train", config, "--out", "run")
        self.odeon("predict", "run", "--out", "again")
        self.assertEqual(self.metrics("again")["parameters"], self.metrics("run")["parameters"])
        self.assertEqual(self.column("again", "y"), self.column("run", "y"))

    def stop_after(self, seconds, how):
        command = [self.program, *LONG_RUN, "--threads", "1", "--out", "broken", "--resume"]
        with subprocess.Popen(
            command, cwd=self.folder, stderr=subprocess.PIPE, text=True
        ) as process:
            while process.poll() is None and not (self.folder / "broken/config.yaml").exists():
                time.sleep(0.01)
            time.sleep(seconds)
            process.send_signal(how)
            return process.communicate()[1]

    def test_interrupted_and_killed_run_resumes_to_the_same_bits(self):
        self.odeon(*LONG_RUN, "--out", "whole")
        self.stop_after(0.05, signal.SIGKILL)
        # On a busy machine, the signal may come before the first iteration.
        for seconds in (1.2, 2.4, 4.8):
            printed = self.stop_after(seconds, signal.SIGINT)
            if "stopped while compiling" not in printed:
                break
        self.assertIn("stopped and saved", printed)
        self.assertIn("has not finished", self.odeon("predict", "broken"))
        self.stop_after(0.8, signal.SIGKILL)
        self.odeon(*LONG_RUN, "--out", "broken", "--resume")
        self.assertEqual(self.column("broken", "energy"), self.column("whole", "energy"))
        self.assertEqual(self.metrics("broken")["iterations"], self.metrics("whole")["iterations"])


if __name__ == "__main__":
    unittest.main()
