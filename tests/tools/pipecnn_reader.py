"""Runs exported PipeCNN files as that design's host and kernels do, with no code of the tools."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

COLUMNS = (
    "layer_type data_w data_h data_n weight_w weight_h weight_n weight_m bias_size memrd_src "
    "conv_x conv_y conv_z conv_stride conv_padding conv_split conv_relu "
    "pool_on pool_x pool_y pool_z pool_size pool_stride lrn_on memwr_dst"
)
POOL_BUFFER = 4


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
    def __init__(self, folder, vec_size=16, lane_num=16):
        self.folder = Path(folder)
        self.vec_size, self.lane_num = vec_size, lane_num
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
        assert maps.shape[1:] == (row["data_n"], row["data_h"], row["data_w"])
        assert row["data_n"] == groups * row["weight_n"]
        assert row["bias_size"] == row["weight_m"] == row["conv_z"] == row["pool_z"]
        assert number == 0 or row["weight_n"] % self.vec_size == 0
        assert row["weight_m"] % (self.lane_num * groups) == row["weight_m"] % self.vec_size == 0
        assert max(row["data_w"], row["data_h"], row["weight_w"] * row["weight_h"]) <= 255
        assert row["memrd_src"] != row["memwr_dst"]
        assert not row["lrn_on"]

    def run(self, images):
        buffers = {0: images}
        rest = self.weights
        for number, (row, precision) in enumerate(zip(self.layers, self.precision, strict=True)):
            maps = buffers[row["memrd_src"]]
            self.check_sizes(number, row, maps)
            shape = [row[f"weight_{axis}"] for axis in "mnhw"]
            weights, bias, rest = np.split(rest, [np.prod(shape), np.prod(shape) + shape[0]])
            groups = row["conv_split"] + 1
            halves = zip(
                np.split(maps, groups, 1), np.split(weights.reshape(shape), groups), strict=True
            )
            sums = [convolve(*half, row["conv_stride"], row["conv_padding"]) for half in halves]
            maps = finish(np.concatenate(sums, 1), bias[:, None, None], *precision)
            assert maps.shape[2:] == (row["conv_y"], row["conv_x"])
            buffers[row["memwr_dst"]] = maps = np.maximum(maps, 0) if row["conv_relu"] else maps
            if row["pool_on"]:
                assert (row["pool_size"], row["pool_stride"]) in ((2, 2), (3, 2))
                windows = sliding_window_view(maps, [row["pool_size"]] * 2, (2, 3))
                buffers[POOL_BUFFER] = maps = windows[:, :, ::2, ::2].max((4, 5))
            assert maps.shape[2:] == (row["pool_y"], row["pool_x"])
        assert rest.size == 0
        return maps

    def run_floats(self, samples):
        """Puts the samples before the image's constant channels, and gives real outputs."""
        frac_din = int(
            re.search(r"frac_din (-?\d+)", (self.folder / "layer_config.h").read_text())[1]
        )
        images = np.repeat(self.image[None], len(samples), 0)
        images[:, : samples.shape[1]] = np.clip(np.floor(samples * 2.0**frac_din + 0.5), -128, 127)
        return self.run(images) * 2.0 ** -self.precision[-1][2]
