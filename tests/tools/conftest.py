"""Fixtures for the tests that drive the tools. DNN_BUILD names the build folder to test."""

import os

import pytest
from support import BUILD, IS_SANITIZED, ROOT


def pytest_configure(config):
    if not (BUILD / "cmd" / "dnn-run").exists():
        raise pytest.UsageError(f"no tools in {BUILD}: run scripts/test, or set DNN_BUILD")
    os.environ["PATH"] = f"{BUILD / 'cmd'}{os.pathsep}{os.environ['PATH']}"
    os.environ["DNN_POISON"] = "1"
    # Compiling is the main cost of OpenCL, so all tests and builds share one cache.
    os.environ["XDG_CACHE_HOME"] = str(ROOT / "build" / "test-cache")
    os.environ["POCL_CACHE_DIR"] = str(ROOT / "build" / "test-cache" / "pocl")
    # PoCL would compile each kernel once more for every size of work group.
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    # These let preloaded libraries and the OpenCL drivers work under the sanitizers.
    os.environ["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    leaks = ROOT / "tests" / "opencl" / "driver-leaks.txt"
    os.environ["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0"
    if IS_SANITIZED:
        # Mesa's drivers leak too, and are unloaded before a suppression could name them.
        os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
