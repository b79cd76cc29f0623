"""Several processes under mpirun."""

import os
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import InScratchFolder

MPIEXEC = os.environ["MPIEXEC"]

FLEET = """
physics:
  nodes: 7
  equations: {y: sin(t + node) - k * y - loss}
  states: {y: 1}
  parameters: {k: {fit: 0.3, min: 0, per_node: true}, loss: {network: {inputs: [y], hidden: [6]}}}
time: {end: 3, output: 0.25}
solver: {step: 0.25}
data: {simulate: {noise: 0.01, parameters: {k: 0.5, loss: {expr: 0.1 * y^2}}}}
train:
  validation: 0.2
  target_rmse: 1e-9
  optimizers:
    - adam: {iterations: 10, batch: 5}
    - adam: {iterations: 3, batch: 2}
    - lbfgs: {iterations: 4}
    - levenberg_marquardt: {iterations: 4}
"""

PINN = """
physics: {equations: {y: -sin(y)}, states: {y: 1}}
time: {end: 1}
train:
  method: pinn
  tolerance: 10
  points: 50
  network: {hidden: [6]}
  optimizers: [adam: {iterations: 10}, levenberg_marquardt: {iterations: 3}]
"""


class Allocation(InScratchFolder):
    def test_shell_of_an_interactive_allocation_runs_one_process(self):
        fleet = self.write("fleet.yaml", FLEET)
        self.call("env", "SLURM_STEP_NUM_TASKS=4", self.program, "simulate", fleet, "--out", "run")
        self.assertEqual(len(self.column("run", "y")), 7 * 13)

    def test_threads_follow_the_affinity_mask(self):
        one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
        command = [self.program, "simulate", self.write("fleet.yaml", FLEET), "--out", "run"]
        self.call("env", "OMP_NUM_THREADS=8", "MKL_DYNAMIC=false", *one_core, *command)
        self.assertEqual(self.metrics("run")["threads"], 1)


@unittest.skipUnless(MPIEXEC or os.environ.get("CI"), "built without MPI")
class Processes(InScratchFolder):
    def command(self, ranks, *arguments):
        return [MPIEXEC, "-n", str(ranks), self.program, *arguments, "--threads", "1"]

    def test_one_two_and_three_ranks_agree_on_uneven_shares(self):
        surrogate = PINN.replace("{y: 1}", "{y: {range: [0, 2]}}") + "  horizon: 0.25"
        for text in [FLEET, PINN + "  resample: true", surrogate]:
            config = self.write("model.yaml", text)
            for ranks in (1, 2, 3):
                self.call(*self.command(ranks, "train", config, f"--out=run{ranks}", "--overwrite"))
            alone = self.metrics("run1")
            for run in ("run2", "run3"):
                self.assertEqual(self.metrics(run)["iterations"], alone["iterations"])
                for found, expected in zip(
                    self.column(run, "y"), self.column("run1", "y"), strict=True
                ):
                    self.assertAlmostEqual(found, expected, delta=1e-9)
                for node, error in alone["standard_errors"].get("k", {}).items():
                    found = self.metrics(run)["standard_errors"]["k"][node]
                    self.assertAlmostEqual(found / error, 1, delta=1e-6)

    def test_ranks_divide_the_cores_that_they_share(self):
        cores = sorted(os.sched_getaffinity(0))[:2]
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))]
        job = [MPIEXEC, "-n", "2", self.program, "train", self.write("model.yaml", FLEET)]
        self.call("env", "OMP_NUM_THREADS=8", *pinned, *job, "--out", "run")
        self.assertEqual(self.metrics("run")["threads"], 1)

    def test_only_the_leader_writes_and_speaks(self):
        config = self.write("model.yaml", FLEET)
        self.assertEqual(self.call(*self.command(2, "train", config)).count("report.html"), 1)
        self.call(*self.command(2, "simulate", config))
        self.assertEqual(len(list((self.folder / "runs").iterdir())), 2)
        bad = self.call(*self.command(2, "train", config, "--set", "time.ned=1"), status=2)
        self.assertEqual(bad.count("did you mean"), 1)

    def ranks_of(self, marker):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                variables = (process / "environ").read_bytes().split(b"\0")
            except OSError:
                continue
            if f"ODEON_TEST={marker}".encode() in variables:
                ranks = [text[9:] for text in variables if text.startswith(b"PMI_RANK=")]
                found.update({int(rank): int(process.name) for rank in ranks})
        return found

    def test_stopped_or_killed_rank_ends_the_job_with_its_checkpoint_whole(self):
        config = self.write("model.yaml", FLEET)
        long = ["train", config, "--out", "run", "--resume", "--set", "train.patience=1e9"]
        command = self.command(2, *long, "--set", "train.optimizers=[adam: {iterations: 1e8}]")
        for how in (signal.SIGINT, signal.SIGKILL):
            environment = os.environ | {"ODEON_TEST": str(self.folder)}
            with subprocess.Popen(
                command, cwd=self.folder, env=environment, stderr=subprocess.PIPE, text=True
            ) as job:
                self.assertTrue(any("loss" in line for line in job.stderr))
                os.kill(self.ranks_of(self.folder)[1], how)
                job.communicate(timeout=30)
            self.assertNotEqual(job.returncode, 0)
            time.sleep(0.2)
            self.assertEqual(self.ranks_of(self.folder), {})
            self.assertIn("has not finished", self.odeon("predict", "run"))


if __name__ == "__main__":
    unittest.main()
