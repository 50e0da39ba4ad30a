"""Emitted code as a library in this process, so that a test can call it as firmware would."""

import ctypes
from pathlib import Path

import numpy as np
from benchmarks.firmware import Firmware, random_bytes
from support import shell


class Library(Firmware):
    """`code` may wrap the header's inline functions and macros."""

    def __init__(self, model, *options, code=""):
        super().__init__(Path(model), Path("net"), "generic", *options)
        Path("wrappers.c").write_text(f'#include "net.h"\n{code}\n')
        flags = "-std=c99 -pedantic -Wall -Wextra -Werror -DNET_TRACE -fPIC -shared"
        shell(f"cc {flags} -Inet wrappers.c net/*.c -o net.so")
        self.functions = ctypes.CDLL(str(Path("net.so").resolve()))
        sizes = [memory["bytes"] for memory in self.report.get("memories", [])]
        self.memories = [random_bytes(size, 0) for size in sizes or [self.report["ram_bytes"]]]
        self.arena = self.memories[0]
        if len(sizes) > 1:
            self.arena = np.uintp([memory.ctypes.data for memory in self.memories])

    def call(self, name, *arguments):
        """Passes the arena first."""
        return getattr(self.functions, name)(self.arena.ctypes, *arguments)

    def port(self, name):
        return self.view(self.memories[int(self.macros.get(f"{name}_MEMORY", 0))], name)

    def format(self, port):
        scale = np.float32(self.macros[f"{port}_SCALE"].removesuffix("f"))
        return scale, int(self.macros[f"{port}_ZERO_POINT"].strip("()"))

    def put(self, port, reals):
        """NCHW floats, rounded if the port has integers."""
        scale, zero_point = self.format(port)
        place = self.port(port)
        reals = reals.transpose(0, 2, 3, 1) if reals.ndim == 4 else reals
        if place.dtype.kind != "f":
            limits = np.iinfo(place.dtype)
            reals = np.clip(np.rint(reals / scale) + zero_point, limits.min, limits.max)
        place[...] = reals

    def get(self, port):
        """As NCHW floats."""
        scale, zero_point = self.format(port)
        reals = (self.port(port).astype(np.float32) - zero_point) * scale
        return reals.transpose(0, 3, 1, 2) if reals.ndim == 4 else reals
