"""Fixtures for the tests that drive the tools. DNN_BUILD names the build folder to test."""

import os

import pytest
from support import BUILD


def pytest_configure(config):
    if not (BUILD / "cmd" / "dnn-run").exists():
        raise pytest.UsageError(f"no tools in {BUILD}: run scripts/test, or set DNN_BUILD")
    os.environ["PATH"] = f"{BUILD / 'cmd'}{os.pathsep}{os.environ['PATH']}"
    os.environ["DNN_POISON"] = "1"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
