"""The packaged Odeon, unpacked somewhere else and used from outside the tree."""

import os
import re
import shutil
import sys
import unittest
from unittest import mock

from support import BUILD, InScratchFolder


class Package(InScratchFolder):
    def setUp(self):
        super().setUp()
        self.call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packed")
        shutil.unpack_archive(next(self.folder.glob("packed/*.tar.gz")), self.folder / "unpacked")
        self.prefix = next(self.folder.glob("unpacked/*"))
        self.program = self.prefix / "bin/odeon"
        self.examples = self.prefix / "share/odeon/examples"
        environment = mock.patch.dict(os.environ, CMAKE_GENERATOR="Ninja")
        environment.start()
        self.addCleanup(environment.stop)

    def test_plugin_goes_from_new_to_python_in_five_commands(self):
        self.call(self.program, "new", "pack")
        self.call("cmake", "-E", "chdir", "pack", "cmake", "--workflow", "--preset", "default")
        self.odeon("train", "pack/pack.yaml", "--out", "run")
        self.odeon("export", "run")
        printed = self.call(sys.executable, "pack/use.py", "run/model.pt")

        self.assertEqual(self.metrics("run")["backend"], "fused")
        self.assertLess(self.metrics("run")["test_rmse"], 0.005)
        last = float(re.search(r"t = 3600: {'temperature': (.*)}", printed)[1])
        self.assertAlmostEqual(last, self.column("run", "temperature")[-1], 5)

        self.odeon(
            "train",
            "pack/pack.yaml",
            "--backend",
            "fused",
            "--set",
            "train={method: pinn}",
            "--set",
            "physics.parameters.heat={expr: 0.04 * current^2}",
        )
        self.assertIn(
            "heat capacity (J/K)", self.call(self.program, "physics", "pack/build/libpack.so")
        )
        self.assertIn("already exists", self.call(self.program, "new", "pack", status=2))
        library = self.folder / "pack/build/libpack.so"
        library.write_bytes(library.read_bytes().replace(b", LibTorch 2.", b", LibTorch 1."))
        self.assertIn("build it again", self.odeon("simulate", "pack/pack.yaml", status=2))

    def test_no_library_is_looked_for_in_the_working_folder(self):
        for root in (BUILD, self.prefix):
            for binary in [root / "bin/odeon", *root.glob("lib*/libodeon_*.so")]:
                section = self.call(os.environ["READELF"], "--dynamic", binary)
                for entry in re.search(r"path: \[(.*)\]", section)[1].split(":"):
                    self.assertTrue(entry.startswith(("/", "$ORIGIN")), binary)

    def test_programs_build_against_it(self):
        self.call("cmake", "-S", self.examples / "api", "-B", "api", f"-Dodeon_ROOT={self.prefix}")
        self.call("cmake", "--build", "api", "--parallel", "1")
        for name, bound in [("ude", 1e-3), ("pinn", 1e-6), ("own_loss", 1e-2), ("solve", 1e-7)]:
            printed = self.call(self.folder / "api" / name)
            self.assertLess(float(re.search("largest error: (.*)", printed)[1]), bound, name)

        self.odeon("train", self.examples / "swing_pinn.yaml", "--backend", "fused", "--out", "run")
        self.odeon("export", "run")
        self.assertRegex(
            self.call(self.folder / "api/run_exported", "run/model.pt"), r"0\.3990 +-0\.5784"
        )
        self.assertNotIn("libodeon", self.call("ldd", "api/run_exported"))
        self.assertNotIn(str(BUILD), self.call("ldd", self.program))

    def test_doctor_says_what_to_do_about_a_missing_compiler(self):
        self.assertIn("agrees with LibTorch", self.call(self.program, "doctor"))
        with mock.patch.dict(os.environ, ODEON_CXX="/nowhere/c++"):
            self.assertIn("set ODEON_CXX", self.call(self.program, "doctor", status=1))


if __name__ == "__main__":
    unittest.main()
