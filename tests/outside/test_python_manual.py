"""The Python examples of the manual and the tutorial notebook, as they are printed."""

import math
import unittest

import nbclient
import nbformat
from python_support import InPython
from support import SOURCE
from test_manual import blocks_of

TUTORIAL_CHECKS = """
assert abs(run.metrics["parameters"]["gravity"] - 9.81) < 0.01  # Five standard errors
assert abs(explanation["terms"]["friction"]["coefficients"]["(speed * abs(speed))"] - 0.1) < 0.002
assert abs(angle.item() - 1) < 1e-3
"""


class Manual(InPython):
    def test_examples_give_what_their_comments_say(self):
        names = {}
        for block in blocks_of(SOURCE / "docs/python.md", "python"):
            exec(block, names)
        # The page gives them to a few digits.
        self.assert_close(names["run"].metrics["parameters"]["k"], 0.7, 1e-4)
        self.assert_close(names["again"].model.term("loss", [[40]]), [[0.5]], 1e-3)
        self.assert_close(names["tuned"].metrics["parameters"]["k"], math.log(2), 1e-4)

    def test_readme_and_odeint_examples_run(self):
        names = {}
        for page in ("README.md", "docs/odeint.md"):
            exec(*blocks_of(SOURCE / page, "python"), names)
        self.assertAlmostEqual(names["run"].metrics["parameters"]["gravity"], 9.811, 3)
        self.assertEqual(names["y"].shape, (10, 20, 2))
        self.assertGreater(names["net"][0].weight.grad.norm(), 0)

    def test_tutorial_finds_the_pendulum(self):
        notebook = nbformat.read(SOURCE / "examples/tutorial.ipynb", as_version=4)
        self.assertFalse(any(cell.get("outputs") for cell in notebook.cells))
        notebook.cells.append(nbformat.v4.new_code_cell(TUTORIAL_CHECKS))
        nbclient.execute(notebook, cwd=self.folder, timeout=600)
        shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        self.assertTrue(any("<iframe" in o.get("data", {}).get("text/html", "") for o in shown))
        self.assertTrue(any("% " in o["text"] for o in shown if o.get("name") == "stderr"))


if __name__ == "__main__":
    unittest.main()
