"""Run folders that are moved, copied, or wanted by two processes."""

import shutil
import subprocess
import time
import unittest

from support import InScratchFolder

MODEL = """
physics: {equations: {y: k * u}, states: {y: 0}, parameters: {k: {fit: 1}, u: {column: u}}}
solver: {step: 0.5}
data: {file: ../data/it's.csv, time: t, observe: [y]}
"""
ROWS = "t,u,y\n0,1,0\n1,1,2.1\n2,1,3.9\n3,1,6\n"
ENDLESS = ["--set", "train.optimizers=[adam: {iterations: 1e9}]", "--threads", "1"]


class Runs(InScratchFolder):
    def setUp(self):
        super().setUp()
        for part in ("configs", "data"):
            (self.folder / "project" / part).mkdir(parents=True)
        self.config = self.write("project/configs/model.yaml", MODEL)
        self.write("project/data/it's.csv", ROWS)

    def assert_predicts_as_trained(self, run):
        self.odeon("predict", run, "--out", "again", "--overwrite")
        self.assertEqual(self.column("again", "y"), self.column(run, "y"))
        self.assertEqual(self.metrics("again")["warnings"], [])

    def test_run_moves_alone(self):
        self.odeon("train", self.config, "--out", "project/run")
        (self.folder / "project/run").rename(self.folder / "elsewhere")
        self.assert_predicts_as_trained("elsewhere")
        self.odeon("train", self.config, "--out", "elsewhere", "--resume")

    def test_run_moves_with_its_project_again_and_again(self):
        self.odeon("train", self.config, "--out", "project/runs/one/")
        for old, new in (("project", "renamed"), ("renamed", "and: again")):
            (self.folder / old).rename(self.folder / new)
            self.assert_predicts_as_trained(f"{new}/runs/one")
            self.odeon("train", f"{new}/configs/model.yaml", "--out", f"{new}/runs/one", "--resume")

    def test_copied_project_reads_its_own_data(self):
        self.odeon("train", self.config, "--out", "project/run")
        shutil.copytree(self.folder / "project", self.folder / "copy")
        self.write("project/data/it's.csv", ROWS.replace("2.1", "2.2"))
        self.assert_predicts_as_trained("copy/run")
        self.odeon("train", "copy/configs/model.yaml", "--out", "copy/run", "--resume")
        self.assertIn(
            "it's.csv: the data have changed", self.odeon("predict", "project/run", status=2)
        )

    def test_run_is_exported_far_from_its_data(self):
        self.odeon("train", self.config, "--out", "run")
        shutil.rmtree(self.folder / "project")
        self.assertIn("as it was trained, without the data", self.odeon("export", "run"))
        self.assertIn("it's.csv: cannot be read", self.odeon("predict", "run", status=2))

    def test_second_writer_is_refused_until_the_first_dies(self):
        train = ["train", self.config, "--out", "run"]
        self.odeon(*train)
        with subprocess.Popen(
            [self.program, *train, "--overwrite", *ENDLESS],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as first:
            try:
                while first.poll() is None and (self.folder / "run/metrics.json").exists():
                    time.sleep(0.01)
                for command in (
                    [*train, "--overwrite"],
                    [*train, "--resume"],
                    ["simulate", self.config, "--out", "run", "--overwrite"],
                ):
                    self.assertIn("another odeon process", self.odeon(*command, status=2))
                self.assertIn("adam", (self.folder / "run/config.yaml").read_text())
            finally:
                first.kill()
        self.odeon(*train, "--overwrite")
        self.assertFalse((self.folder / "run/.lock").exists())


if __name__ == "__main__":
    unittest.main()
