"""Runs the odeon command in a scratch folder."""

import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["ODEON_BUILD"])


class InScratchFolder(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="odeon test ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.program = BUILD / "bin/odeon"

    def call(self, *command, status=0):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def odeon(self, *arguments, status=0):
        return self.call(self.program, *arguments, "--threads", "1", status=status)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def metrics(self, run):
        return json.loads((self.folder / run / "metrics.json").read_text())

    def column(self, run, name):
        with open(self.folder / run / "prediction.csv") as table:
            return [float(row[name]) for row in csv.DictReader(table)]
