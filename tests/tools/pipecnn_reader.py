"""Runs exported PipeCNN files as that design's host and kernels do, with no code of the tools."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

COLUMNS = (
    "layer_type data_w data_h data_n weight_w weight_h weight_n weight_m bias_size memrd_src "
    "conv_x conv_y conv_z conv_stride conv_padding conv_split conv_relu "
    "pool_on pool_x pool_y pool_z pool_size pool_stride lrn_on memwr_dst"
)


@dataclass(frozen=True)
class Design:
    """A version of the design, with the settings that it comes with."""

    pool_buffer: int | None  # without one, a pooled result lands in memwr_dst
    largest_input: int
    vec_size: int
    max_layer_num: int
    local_size: int  # of the window and the weight buffer, times VEC_SIZE
    global_size: int


DESIGNS = {
    "392692b": Design(4, 255, 16, 54, 9216, 256 * 256 * 128),
    "116eb73": Design(4, 255, 16, 54, 9216, 256 * 256 * 128),
    "qwik": Design(None, 65535, 8, 16, 27648, 512 * 512 * 64),
}
BUFFER_SIZES = {0: "IN_BUF_SIZE", 1: "OUT_BUF_SIZE", 4: "POOL_BUF_SIZE"}


class WrongOnTheBoardError(Exception):
    pass


def expect(condition, fault):
    if not condition:
        raise WrongOnTheBoardError(fault)


def window_width(row, group_size):
    return row["weight_w"] + (row["conv_x"] > 1) * (group_size - 1) * row["conv_stride"]


def check_reader(design, row, group_size):
    """Counts the reader's steps along a row, in columns of the kernel. In each it sends one, if it
    may, and loads one of the next group's window."""
    kernel, window = row["weight_w"], window_width(row, group_size) % 256
    for first in range(0, row["conv_x"], group_size):
        wanted = min(group_size, row["conv_x"] - first) * kernel
        is_last = first + group_size >= row["conv_x"]
        if is_last:
            steps = max(window, wanted % 256)
        elif design != "qwik" and row["conv_stride"] >= min(kernel, row["weight_h"]):
            steps = window
        else:
            steps = group_size * kernel
        sent = steps if design == "392692b" else min(steps, (row["conv_x"] - first) * kernel)
        expect(sent <= wanted, "the reader sends surplus data")
        expect(sent == wanted, "the reader sends too little")
        expect(steps >= window_width(row, group_size), "the reader loads part of a window")
    if row["conv_x"] <= group_size:
        expect(design != "qwik" or row["conv_y"] == 1, "the reader loads the wrong row")
        expect(not row["conv_split"] or row["conv_y"] > 1, "the reader loads the wrong half")


def in_vectors(channels, vec_size):
    """The bytes of a buffer that holds this map."""
    vectors = channels.reshape(-1, vec_size, *channels.shape[1:])
    return vectors.transpose(0, 2, 3, 1).astype(np.int8).tobytes()


def rnd(value, shift):
    assert 1 <= shift <= 32
    return (value + (1 << (shift - 1))) >> shift


def finish(sums, bias, frac_w, frac_din, frac_dout):
    a = rnd(sums, frac_w + frac_din - frac_dout)
    wrapped = (a + rnd(bias, frac_w - frac_dout) + 128) % 256 - 128
    return np.where(a > 127, 127, np.where(a < -128, -128, wrapped))


def convolve(maps, weights, stride, padding):
    padded = np.pad(maps, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = sliding_window_view(padded, weights.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    sums = np.tensordot(windows.astype(float), weights.astype(float), ([1, 4, 5], [1, 2, 3]))
    return sums.transpose(0, 3, 1, 2).astype(np.int64)


class Export:
    """On the design as it comes, but for the settings that dnn-emit's `notes` ask for."""

    def __init__(self, folder, notes="", design="392692b"):
        self.folder = Path(folder)
        self.design_name, self.design = design, DESIGNS[design]
        self.settings = {
            "CONV_GP_SIZE_X": 7,
            "MAX_LAYER_NUM": self.design.max_layer_num,
            **dict.fromkeys(["VEC_SIZE", "LANE_NUM"], self.design.vec_size),
            **dict.fromkeys(["WIN_BUF_SIZE", "WEIGHT_BUF_SIZE"], self.design.local_size),
            **dict.fromkeys(BUFFER_SIZES.values(), self.design.global_size),
        }
        for name, value in re.findall(r"(?:set|raise) ([A-Z_]+) to (\d+)", notes):
            self.settings[name] = int(value)
        self.text = re.sub(
            r"/\*.*?\*/", "", (self.folder / "layer_config.h").read_text(), flags=re.S
        )
        rows = self.table("layer_config").reshape(-1, 25)
        self.layers = [dict(zip(COLUMNS.split(), map(int, row), strict=True)) for row in rows]
        self.precision = self.table("precision_config").reshape(-1, 3).tolist()
        assert len(self.layers) == len(self.precision) == self.defined("LAYER_NUM")
        self.weights = self.bytes_of("weights.dat")
        assert self.weights.size == self.defined("WEIGHTS_FILE_SIZE")
        self.image = self.bytes_of("image.dat").reshape(self.table("input_config")[2::-1])
        assert self.image.size == self.defined("IMAGE_FILE_SIZE")
        self.golden = self.bytes_of("golden.dat").reshape(self.table("output_config")[::-1])

    def table(self, name):
        body = re.search(rf"\b{name}\[[^=]*=(.*?);", self.text, re.S)[1]
        return np.array(re.findall(r"-?\d+", body), int)

    def defined(self, name):
        return int(re.search(rf"#define {name} (\d+)", self.text)[1])

    def bytes_of(self, name):
        return np.fromfile(self.folder / name, np.int8).astype(np.int64)

    def check_sizes(self, number, row, maps):
        groups = row["conv_split"] + 1
        vec_size, lane_num = self.settings["VEC_SIZE"], self.settings["LANE_NUM"]
        assert maps.shape[1:] == (row["data_n"], row["data_h"], row["data_w"])
        assert row["data_n"] == groups * row["weight_n"]
        assert row["bias_size"] == row["weight_m"] == row["conv_z"] == row["pool_z"]
        assert number == 0 or row["weight_n"] % vec_size == 0
        assert row["weight_m"] % (lane_num * groups) == row["weight_m"] % vec_size == 0
        assert max(row["data_w"], row["data_h"]) <= self.design.largest_input
        assert max(row["pool_x"], row["pool_y"], row["weight_w"] * row["weight_h"]) <= 255
        assert not row["lrn_on"]
        vectors = -(-row["weight_n"] // vec_size)
        expect(vectors == 1 or row["data_w"] * row["data_h"] < 2**16, "VEC_SIZE")
        column = vectors * vec_size * row["weight_h"]
        window = window_width(row, self.settings["CONV_GP_SIZE_X"])
        expect(column * window <= self.settings["WIN_BUF_SIZE"], "WIN_BUF_SIZE")
        expect(column * row["weight_w"] <= self.settings["WEIGHT_BUF_SIZE"], "WEIGHT_BUF_SIZE")
        expect(number < self.settings["MAX_LAYER_NUM"], "MAX_LAYER_NUM")

    def store(self, buffers, row, target, maps):
        expect(target != row["memrd_src"], "a layer writes the buffer that it reads")
        expect(maps[0].size <= self.settings[BUFFER_SIZES[target]], BUFFER_SIZES[target])
        buffers[target] = maps

    def results(self, images):
        """Each layer's, in turn. A caller that changes one changes the board's buffer."""
        buffers = {0: images}
        rest = self.weights
        for number, (row, precision) in enumerate(zip(self.layers, self.precision, strict=True)):
            expect(row["memrd_src"] in buffers, "a layer reads a buffer that nothing wrote")
            maps = buffers[row["memrd_src"]]
            self.check_sizes(number, row, maps)
            check_reader(self.design_name, row, self.settings["CONV_GP_SIZE_X"])
            shape = [row[f"weight_{axis}"] for axis in "mnhw"]
            weights, bias, rest = np.split(rest, [np.prod(shape), np.prod(shape) + shape[0]])
            groups = row["conv_split"] + 1
            halves = zip(
                np.split(maps, groups, 1), np.split(weights.reshape(shape), groups), strict=True
            )
            sums = [convolve(*half, row["conv_stride"], row["conv_padding"]) for half in halves]
            maps = finish(np.concatenate(sums, 1), bias[:, None, None], *precision)
            assert maps.shape[2:] == (row["conv_y"], row["conv_x"])
            maps = np.maximum(maps, 0) if row["conv_relu"] else maps
            target = row["memwr_dst"]
            if row["pool_on"]:
                if self.design.pool_buffer:
                    self.store(buffers, row, target, maps)
                    target = self.design.pool_buffer
                assert (row["pool_size"], row["pool_stride"]) in ((2, 2), (3, 2))
                windows = sliding_window_view(maps, [row["pool_size"]] * 2, (2, 3))
                maps = windows[:, :, ::2, ::2].max((4, 5))
            assert maps.shape[2:] == (row["pool_y"], row["pool_x"])
            self.store(buffers, row, target, maps)
            yield maps
        assert rest.size == 0

    def run(self, images):
        *_, last = self.results(images)
        return last

    def run_floats(self, samples):
        """Puts the samples before the image's constant channels, and gives real outputs."""
        frac_din = int(
            re.search(r"frac_din (-?\d+)", (self.folder / "layer_config.h").read_text())[1]
        )
        images = np.repeat(self.image[None], len(samples), 0)
        images[:, : samples.shape[1]] = np.clip(np.floor(samples * 2.0**frac_din + 0.5), -128, 127)
        return self.run(images) * 2.0 ** -self.precision[-1][2]
