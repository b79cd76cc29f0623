"""A slow compiler is announced, can be stopped, and leaves nothing behind."""

import os
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import InScratchFolder

DECAY = """
physics: {equations: {y: -k * y}, states: {y: 1}, parameters: {k: {fit: 1, min: 0}}}
time: {end: 2, output: 0.5}
solver: {step: 0.01}
data: {simulate: {parameters: {k: 0.3}}}
train: {optimizers: [adam: {iterations: 30}, levenberg_marquardt: {iterations: 3}]}
"""

# Like GCC's driver, it has a child and makes files. It is slow on sources that match $SLOW_ON.
SLOW_COMPILER = """#!/bin/sh
for word; do
  case $word in *.cpp) source=$word ;; esac
  if [ "$previous" = -o ]; then product=$word; fi
  previous=$word
done
if [ -n "$source" ] && grep -q "$SLOW_ON" "$source"; then
  echo partial >"$product"
  echo partial >"$TMPDIR/assembly.s"
  (trap '' TERM INT; exec sleep "$SLOW_SECONDS") &
  echo $$ $! >started.part && mv started.part started
  wait
fi
exec "$CXX" "$@"
"""
JACOBIAN_KERNEL = "define ODEON_VARIANT 2"


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class Compiling(InScratchFolder):
    def setUp(self):
        super().setUp()
        self.config = self.write("model.yaml", DECAY)
        self.compiler = self.folder / self.write("slow c++", SLOW_COMPILER)
        self.compiler.chmod(0o755)
        self.cache = self.folder / "kernel's; $(cache)"
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir()

    def start(self, command, slow_on="Generated", seconds=60):
        """Gives Odeon's process once the slow compiler runs."""
        (self.folder / "started").unlink(missing_ok=True)
        variables = {
            "ODEON_CXX": str(self.compiler),
            "ODEON_CACHE": str(self.cache),
            "TMPDIR": str(self.temporary),
            "SLOW_ON": slow_on,
            "SLOW_SECONDS": str(seconds),
        }
        job = subprocess.Popen(
            [self.program, command, self.config, "--threads", "1", "--out", "run", "--overwrite"],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enterContext(job)
        self.addCleanup(job.kill)
        self.assertTrue(comes_true((self.folder / "started").exists, 120))
        return job

    def leftovers(self):
        compilers = (self.folder / "started").read_text().split()
        return [
            *filter(is_running, compilers),
            *self.temporary.iterdir(),
            *(entry for entry in self.cache.iterdir() if entry.suffix not in (".so", ".cpp")),
        ]

    def test_slow_compiling_is_announced_once_and_is_no_warning(self):
        abandoned = self.cache / "compiling.1-a.part"
        abandoned.mkdir(parents=True)
        os.utime(abandoned, (0, 0))
        job = self.start("train", seconds=1.1)
        printed = job.communicate()[1]
        self.assertEqual(job.returncode, 0, printed)
        self.assertEqual(printed.count("compiling"), 1, printed)
        self.assertNotRegex(printed, "warning: .*compil")
        self.assertEqual(self.leftovers(), [])

    def test_any_signal_ends_odeon_and_its_compiler_within_a_second(self):
        # `train` catches signals. `simulate` leaves them alone, as a program of one's own may.
        for command in ("simulate", "train"):
            for how in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                with self.subTest(command=command, how=how):
                    job = self.start(command)
                    job.send_signal(how)
                    self.assertNotEqual(job.wait(timeout=1), 0)
                    comes_true(lambda: not self.leftovers(), 1)
                    self.assertEqual(self.leftovers(), [])
                    self.assertNotIn("eagerly", job.stderr.read())

    def test_signal_while_a_later_kernel_compiles_loses_no_training(self):
        job = self.start("train", slow_on=JACOBIAN_KERNEL)
        job.send_signal(signal.SIGINT)
        self.assertIn("stopped and saved", job.communicate(timeout=1)[1])
        self.assertEqual(self.leftovers(), [])
        self.assertNotIn("adam", self.odeon("train", self.config, "--out", "run", "--resume"))
        self.odeon("train", self.config, "--out", "whole")
        self.assertEqual(self.column("run", "y"), self.column("whole", "y"))


if __name__ == "__main__":
    unittest.main()
