"""A physics module built outside the tree, against the installed package."""

import os
import shutil
import unittest

from support import BUILD, SOURCE, InScratchFolder


class Plugin(InScratchFolder):
    def test_builds_loads_trains_and_exports(self):
        self.call("cmake", "--install", BUILD, "--prefix", "installed")
        self.program = self.folder / "installed/bin/odeon"
        shutil.copytree(SOURCE / "examples/plugin", self.folder / "cell")
        prefixes = f"-DCMAKE_PREFIX_PATH={self.folder}/installed;{os.environ['ODEON_PREFIXES']}"
        self.call("cmake", "-G", "Ninja", "-S", "cell", "-B", "cell/build", prefixes)
        self.call("cmake", "--build", "cell/build")

        self.odeon("train", "cell/cell.yaml", "--backend", "fused", "--out", "run")
        self.assertLess(self.metrics("run")["test_rmse"], 0.005)
        self.odeon("export", "run")

        library = self.folder / "cell/build/libcell.so"
        library.write_bytes(library.read_bytes().replace(b", LibTorch 2.", b", LibTorch 1."))
        self.assertIn("build it again", self.odeon("simulate", "cell/cell.yaml", status=2))


if __name__ == "__main__":
    unittest.main()
