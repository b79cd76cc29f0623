"""The configurations, commands and Python of the README and docs/, as they are printed."""

import re
import shlex
import sys
import unittest

from support import SOURCE, InScratchFolder

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def blocks_of(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


class Manual(InScratchFolder):
    def test_configurations_run(self):
        blocks = [
            text
            for page in PAGES
            for text in blocks_of(page, "yaml")
            if text.startswith("physics:")
        ]
        self.assertGreaterEqual(len(blocks), 5)
        rows = "".join(f"2024-05-0{1 + h // 24} {h % 24}:00,900,400,50\n" for h in range(25))
        self.write("home.csv", "timestamp,pv_w,load_w,soc\n" + rows)
        for block in blocks:
            self.odeon("train" if "fit:" in block else "simulate", self.write("page.yaml", block))
        self.assertLess(self.metrics("runs/page-1")["test_rmse"], 0.05)

    def test_commands_run(self):
        """The plug-in's are those of test_package, and those for a GPU need one."""
        scratch = self.folder
        count = 0
        for page in PAGES:
            self.folder = scratch / page.stem
            self.folder.mkdir()
            (self.folder / "examples").symlink_to(SOURCE / "examples")
            text = "".join(blocks_of(page, "sh|console")).replace("\\\n", "")
            for command in re.findall(r"^[ $]*odeon (.*)", text, re.MULTILINE):
                if page.stem != "plugins" and "cuda" not in command:
                    self.odeon(*shlex.split(command, comments=True))
                    count += 1
            # test_python_manual has those of the Python package.
            if page.stem not in ("README", "python", "odeint"):
                for program in blocks_of(page, "python"):
                    self.call(sys.executable, "-c", program)
        self.assertGreaterEqual(count, 15)

    def test_every_example_is_run_by_a_test_or_a_page(self):
        tests = "".join(file.read_text() for file in (SOURCE / "tests").rglob("*_test.cpp"))
        commands = "".join(text for page in PAGES for text in blocks_of(page, "sh|console"))
        for example in (SOURCE / "examples").glob("*.yaml"):
            self.assertRegex(tests + commands, rf"\b{example.stem}\b")


if __name__ == "__main__":
    unittest.main()
