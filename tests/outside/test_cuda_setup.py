"""Finding CUDA, with made-up installations of it."""

import os
import re
import shutil
import unittest

from support import BUILD, SOURCE, InScratchFolder

PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(probe NONE)
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
set(LibTorch_PREFIX ${CMAKE_SOURCE_DIR}/site/torch)
set(ODEON_NVCC ${CMAKE_SOURCE_DIR}/toolkit/bin/nvcc CACHE FILEPATH "")
find_package(OdeonCuda REQUIRED)
message(STATUS "headers in ${ODEON_CUDA_INCLUDE}")
"""


class Setup(InScratchFolder):
    def put(self, name, text=""):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)

    def headers(self, folder, version):
        self.put(f"{folder}/include/crt/host_defines.h")
        self.put(f"{folder}/include/cuda_runtime_api.h", f"#define CUDART_VERSION  {version}\n")

    def configure(self, status):
        command = ["env", "-u", "CUDA_HOME", "cmake", "--fresh", "-GNinja", "-S.", "-Bbuild"]
        return self.call(*command, f"-DCMAKE_MODULE_PATH={SOURCE}/cmake", status=status)

    def test_headers_must_be_those_of_libtorchs_own_cuda(self):
        self.put("CMakeLists.txt", PROJECT)
        self.put("site/torch/version.py")
        for library in ("libcudart.so.13", "libnvrtc.so.13"):
            self.put(f"site/nvidia/cu13/lib/{library}")
        self.assertIn("cuda-toolkit[crt]", self.configure(status=1))
        self.headers("toolkit", 12090)
        self.assertRegex(self.configure(status=1), r"version\s+13")
        self.headers("toolkit", 13010)
        self.assertRegex(self.configure(status=0), "headers in .*/toolkit/include")
        self.headers("site/nvidia/cu13", 13000)
        self.assertRegex(self.configure(status=0), "headers in .*/cu13/include")

    def test_run_insists_on_cuda_where_there_is_a_gpu(self):
        shutil.copy(SOURCE / "run", self.folder)
        shutil.copytree(SOURCE / "cmake", self.folder / "cmake")
        self.put("packages/pyvenv.cfg")
        self.put("packages/.installed", (SOURCE / "cmake/requirements.txt").read_text())
        self.put("packages/bin/cmake", '#!/bin/sh\necho "$@"\nexit 1\n')
        for gpus, status in (("one", 0), ("none", 1)):
            self.put(f"{gpus}/nvidia-smi", f"#!/bin/sh\nexit {status}\n")
            variables = [f"PATH={self.folder / gpus}:{os.environ['PATH']}", "ODEON_ENV=packages"]
            printed = self.call("env", "-u", "ODEON_CUDA", *variables, "./run", status=1)
            self.assertEqual("REQUIRE_FIND_PACKAGE_OdeonCuda=ON" in printed, gpus == "one")

    def test_nvrtc_finds_its_builtins_without_the_loaders_cache(self):
        tests = BUILD / "bin/odeon_tests"
        headers = self.call(os.environ["READELF"], "--program-headers", tests)
        loader = re.search(r"interpreter: (.*)\]", headers)[1]
        printed = self.call(loader, "--inhibit-cache", tests, "--gtest_filter=*NewerThanNvrtc*")
        self.assertIn("PASSED  ] 1 test", printed)


if __name__ == "__main__":
    unittest.main()
