"""Real faults around the command. Each must end in the right answer or a clear error."""

import math
import os
import resource
import signal
import subprocess
import time
import unittest
from unittest import mock

from support import InScratchFolder

DECAY = """
physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1, min: 0}}}
time: {end: 2, output: 0.5}
solver: {step: 0.01}
data: {simulate: {parameters: {k: 0.3}}}
"""


class Faults(InScratchFolder):
    def setUp(self):
        super().setUp()
        self.config = self.write("it's $(a) model.yaml", DECAY)
        self.cache = self.folder / "kernel's; cache"
        self.set_variables(ODEON_CACHE=str(self.cache))

    def set_variables(self, **variables):
        patch = mock.patch.dict(os.environ, variables)
        patch.start()
        self.addCleanup(patch.stop)

    def assert_trains(self, backend="fused"):
        printed = self.odeon("train", self.config, "--out", "a run", "--overwrite")
        self.assert_right("a run", backend)
        return printed

    def assert_right(self, run, backend="fused"):
        self.assertEqual(self.metrics(run)["backend"], backend)
        self.assertAlmostEqual(self.column(run, "y")[-1], math.exp(-0.6), 7)

    def test_eight_processes_fill_one_cache_and_damaged_entries_are_rebuilt(self):
        command = [self.program, "train", self.config, "--threads", "1"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        jobs = [subprocess.Popen(command, cwd=self.folder, **quiet) for _ in range(8)]
        self.assertEqual([job.wait() for job in jobs], [0] * 8)
        runs = list((self.folder / "runs").iterdir())
        self.assertEqual(len(runs), 8)
        for run in runs:
            self.assert_right(run)
        self.assertEqual({entry.suffix for entry in self.cache.iterdir()}, {".so", ".cpp"})
        for number, library in enumerate(self.cache.glob("*.so")):
            whole = library.read_bytes()
            library.write_bytes(
                whole[:3000] if number % 2 else whole[:4096] + bytes(64) + whole[4160:]
            )
        self.assert_trains()

    def test_processors_with_other_vectors_share_a_cache(self):
        self.assert_trains()
        kernels = len(list(self.cache.iterdir()))
        self.set_variables(ATEN_CPU_CAPABILITY="default")
        self.assert_trains()
        self.assertEqual(len(list(self.cache.iterdir())), 2 * kernels)

    def test_unwritable_home_and_missing_compiler_give_the_answer_and_the_remedy(self):
        with mock.patch.dict(os.environ, ODEON_CXX="/nowhere/c++"):
            self.assertIn("set ODEON_CXX", self.assert_trains("eager"))
        self.set_variables(HOME=str(self.folder / self.config))
        del os.environ["ODEON_CACHE"]
        os.environ.pop("XDG_CACHE_HOME", None)
        self.assertIn("set ODEON_CACHE", self.assert_trains("eager"))

    def test_failed_write_names_its_file_and_loses_no_training(self):
        self.assert_trains()

        def allow_small_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            # LLVM's OpenMP keeps 1 KiB in /dev/shm under the process's id. Less would leave an
            # empty file there, which kills any later process that gets the same id.
            resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

        before = {file: file.read_bytes() for file in (self.folder / "a run").iterdir()}
        for arguments in [
            ("train", self.config, "--resume", "--out", "a run"),
            ("export", "a run"),
        ]:
            done = subprocess.run(
                [self.program, *arguments, "--threads", "1"],
                cwd=self.folder,
                preexec_fn=allow_small_files,
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 1, done.stderr)
            self.assertRegex(done.stderr, r"a run/\w+\.\w+: cannot be written")
            self.assertEqual(
                {file: file.read_bytes() for file in (self.folder / "a run").iterdir()}, before
            )

    def test_damaged_checkpoint_is_named_and_left_alone(self):
        self.assert_trains()
        checkpoint = self.folder / "a run/checkpoint.cbor"
        whole = checkpoint.read_bytes()
        for damaged in (b"", whole[:200], whole[:200] + b"?!" + whole[202:]):
            checkpoint.write_bytes(damaged)
            for arguments in [
                ("predict", "a run"),
                ("train", self.config, "--resume", "--out", "a run"),
            ]:
                self.assertIn("checkpoint.cbor: is damaged", self.odeon(*arguments, status=2))
            self.assertEqual(checkpoint.read_bytes(), damaged)

    def test_kill_while_a_checkpoint_is_written_leaves_the_one_before(self):
        many = ["train", self.config, "--set", "train.ensemble=40", "--resume", "--threads", "1"]
        self.call(self.program, *many, "--out", "whole")
        run = self.folder / "broken"
        caught = 0
        for _ in range(4):
            earlier = set(run.glob("checkpoint*.part"))
            with subprocess.Popen(
                [self.program, *many, "--out", run],
                cwd=self.folder,
                stderr=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            ) as job:
                while job.poll() is None and not (run / "checkpoint.cbor").exists():
                    time.sleep(0.001)
                while job.poll() is None and set(run.glob("checkpoint*.part")) <= earlier:
                    pass
                job.kill()
            caught += job.returncode == -signal.SIGKILL
        self.assertGreater(caught, 0)
        self.call(self.program, *many, "--out", run)
        self.assertEqual(self.column("broken", "y"), self.column("whole", "y"))

    def test_sizes_past_the_limits_are_refused_before_any_work(self):
        for setting, message in [
            ("physics.nodes=1e9", "from 1 to 10000000"),
            ("time.output=1e-12", "the limit is"),
            ("solver.step=1e-12", "solver.max_steps"),
            ("data.simulate.samples=1e12", "from 2 to 1e7"),
            ("physics.residual.y={network: {inputs: [y], hidden: [1e6]}}", "1 to 4096 units"),
            ("physics.equations.y=" + "(" * 600 + "y" + ")" * 600, "nested more than"),
            ("train.ensemble=1e6", "from 1 to 1000"),
        ]:
            self.assertIn(message, self.odeon("train", self.config, "--set", setting, status=2))
        self.assertFalse((self.folder / "runs").exists())

    def test_hostile_names_reach_no_kernel_script_or_page(self):
        name = "x\"); system('touch pwned') */</script><b>=1+1"
        quoted = '"' + name.replace('"', '""') + '"'
        self.write(
            "data.csv",
            f"t,node,{quoted}\n"
            + "".join(f"{t},{quoted},{math.exp(-0.3 * t)}\n" for t in range(3)),
        )
        single = name.replace("'", "''")
        config = self.write(
            "named.yaml",
            DECAY.split("data:")[0].replace("min: 0", "per_node: true")
            + f"data: {{file: data.csv, time: t, node: node, observe: {{y: '{single}'}}}}",
        )
        self.odeon("train", config, "--out", "run")
        self.odeon("export", "run")
        self.assert_right("run")
        self.assertEqual(list(self.metrics("run")["parameters"]["k"]), [name])
        self.assertNotIn("</script><b>", (self.folder / "run/report.html").read_text())
        self.assertFalse(any("pwned" in source.read_text() for source in self.cache.glob("*.cpp")))


if __name__ == "__main__":
    unittest.main()
