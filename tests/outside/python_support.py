"""What the tests of the Python package's runs share."""

import contextlib
import io
import os

import torch
from support import InScratchFolder

RATE = 2 / 3
TIMES = torch.linspace(0, 3, 31, dtype=torch.float64)
DECAY = {"t": TIMES, "y": 3 * torch.exp(-RATE * TIMES)}
# A hundred times the solver's tolerance below, which bounds its error over a few dozen steps.
CLOSE = 1e-7


def decay_config(**physics):
    """With `equations=None`, it is for physics in Python."""
    known = {"equations": {"y": "-k * y"}, "states": {"y": 3}, "parameters": {"k": {"fit": 1}}}
    return {
        "physics": known | physics,
        "solver": {"rtol": 1e-9, "atol": 1e-12},
        "data": {"observe": ["y"]},
        "train": {"starts": 1},
    }


class InPython(InScratchFolder):
    """Works in the scratch folder, and keeps what Odeon prints."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        streams = contextlib.ExitStack()
        self.addCleanup(streams.close)
        self.stdout = streams.enter_context(contextlib.redirect_stdout(io.StringIO()))
        self.stderr = streams.enter_context(contextlib.redirect_stderr(io.StringIO()))

    def assert_close(self, found, expected, tolerance=CLOSE):
        values = (x.tolist() if hasattr(x, "tolist") else x for x in (found, expected))
        found, expected = (torch.tensor(x, dtype=torch.float64) for x in values)
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
