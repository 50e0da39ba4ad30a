"""Darknet cfgs against Darknet's library, and the YOLOv4 fork's additions against OpenCV."""

import json
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from libdarknet import Network, load_photo
from PIL import Image
from support import (
    PHOTOS,
    ZOO,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    needs_zoo,
    refusal,
    shell,
)
from ways import run_every_way

CFGS = PHOTOS.parent / "cfg"
RECURRENT = {"gru", "rnn", "rnn.train"}
FEED_FORWARD = sorted(path.stem for path in CFGS.glob("*.cfg") if path.stem not in RECURRENT)
CONV = "convolutional filters=4 size=3 pad=1 activation=leaky"  # 4 + 4 * 3 * 9 weights


def write_net(layers, weights, size=(3, 10, 14), header=(0, 2, 0, 7, 0)):
    """Each layer is its kind and its options. Returns a sample, which is also in input.npy."""
    sections = ["net channels={} height={} width={} batch=1".format(*size), *layers]
    lines = [word if "=" in word else f"[{word}]" for word in " ".join(sections).split()]
    Path("net.cfg").write_text("\n".join(lines) + "\n")
    start = struct.pack(f"<{len(header)}i", *header)
    Path("net.weights").write_bytes(start + np.asarray(weights, np.float32).tobytes())
    sample = np.random.default_rng(1).normal(size=(1, *size)).astype(np.float32)
    np.save("input.npy", sample)
    return sample


def signed(count):
    return np.random.default_rng(count).normal(0, 0.4, count)


def norm(channels):
    """Scales, means, and variances down to where Darknet's two rules differ tenfold."""
    return [*signed(2 * channels), *np.geomspace(1e-7, 2, channels)]


def run(options=""):
    return run_every_way(f"net.cfg {options}")


def assert_as_darknet(sample, shape):
    expected = Network("net.cfg", "net.weights").predict(sample, (1, *shape))
    assert_close(run("--darknet-bn cpu"), [expected])


ORIGINAL = {
    "pad overrides padding": (["conv filters=2 size=5 pad=1 padding=1 stride=2"], 152, (2, 5, 7)),
    "padding": (["conv filters=2 size=3 padding=2 activation=relu"], 56, (2, 12, 16)),
    "groups": (["conv filters=6 size=2 groups=3 activation=linear"], 30, (6, 9, 13)),
    "connected": (["connected output=5"], 5 + 5 * 420, (5, 1, 1)),
    # Darknet allots [local] too little workspace, so a convolution must ask for more.
    "local": ([CONV, "local filters=2 size=3 stride=2 pad=1"], 182 + 35 * 72, (2, 5, 7)),
    "pool of stride 1": (["maxpool size=2 stride=1"], 0, (3, 10, 14)),
    "pool that is not SAME": (["maxpool size=3 stride=2"], 0, (3, 5, 7)),
    "pool on odd sizes": (["maxpool size=2 stride=2", "maxpool stride=2"], 0, (3, 3, 4)),
    "pool with padding": (["maxpool size=3 stride=1 padding=1"], 0, (3, 9, 13)),
    "avgpool": (["avgpool", "softmax temperature=2", "cost"], 0, (3, 1, 1)),
    "softmax in groups": (["softmax groups=6"], 0, (3, 10, 14)),
    "reorg": ([CONV, "reorg stride=2"], 112, (16, 5, 7)),
    "reorg with extra": (["reorg extra=2 stride=1", "softmax"], 0, (422, 1, 1)),
    "route": (["maxpool size=3", CONV, "route layers=-1,0,-2"], 112, (10, 10, 14)),
    "shortcut from fewer": (["maxpool", CONV, "shortcut from=-2"], 112, (4, 10, 14)),
    "shortcut from more and larger": (
        [CONV, "conv filters=2 size=2 stride=2", "shortcut from=0 activation=leaky"],
        146,
        (2, 5, 7),
    ),
    "shortcut from smaller": (
        [CONV, "maxpool stride=2", "upsample stride=2 scale=0.5", "shortcut from=1"],
        112,
        (4, 10, 14),
    ),
    "crop": (["crop crop_height=7 crop_width=9 flip=1"], 0, (3, 7, 9)),
    "crop alone": (["crop crop_height=10 crop_width=3 noadjust=1"], 0, (3, 10, 3)),
    "dropout": ([CONV, "dropout probability=.5"], 112, (4, 10, 14)),
    "logistic": (["logistic"], 0, (3, 10, 14)),
} | {
    name: ([f"conv filters=2 activation={name}"], 8, (2, 10, 14))
    for name in ["elu", "hardtan", "loggy", "ramp", "relie", "selu", "tanh"]
}


@pytest.mark.parametrize("name", ORIGINAL)
def test_layer(name):
    layers, count, shape = ORIGINAL[name]
    assert_as_darknet(write_net(layers, signed(count)), shape)


@pytest.mark.parametrize(
    ("layer", "weights", "shape"),
    [
        (f"{CONV} batch_normalize=1", [*signed(4), *norm(4), *signed(108)], (4, 10, 14)),
        ("connected output=4 batch_normalize=1", [*signed(4 + 1680), *norm(4)], (4, 1, 1)),
    ],
)
def test_batch_norm(layer, weights, shape):
    assert_as_darknet(write_net([layer], weights), shape)


def test_lone_batch_norm():
    """By the rule, since Debian's Darknet crashes on this layer."""
    weights = np.array(norm(3), np.float32)
    sample = write_net(["batchnorm"], weights)
    scale, mean, variance = weights.reshape(3, 3, 1, 1)
    assert_close(run("--darknet-bn cpu"), [(sample - mean) / (np.sqrt(variance) + 1e-6) * scale])


def test_the_forks_batch_norm_has_a_bias_and_epsilon_inside_the_root():
    weights = np.array([*signed(3), *norm(3)], np.float32)
    sample = write_net(["batchnorm"], weights)
    bias, scale, mean, variance = weights.reshape(4, 3, 1, 1)
    assert_close(run(), [(sample - mean) / np.sqrt(variance + 1e-5) * scale + bias])


@pytest.mark.parametrize(
    "header", [(0, 1, 0, 7), (1, 0, 0, 7, 0), (0, 1000, 0, 7), (1001, 0, 0, 7)]
)
def test_header(header):
    sample = write_net(["connected output=5"], signed(5 + 5 * 420), header=header)
    assert_as_darknet(sample, (5, 1, 1))


def test_header_of_a_32_bit_build():
    write_net([CONV], signed(112))
    expected = run()
    write_net([CONV], signed(112), header=(0, 2, 0, 7))
    assert_same(run(), expected)


@pytest.mark.parametrize("count", [0, 111, 113, 500])
def test_weights_that_do_not_fit(count):
    write_net([CONV], signed(count))
    line = refusal("dnn-fold net.cfg")
    assert f"net.weights does not fit this cfg: it has {20 + 4 * count} bytes, and 468 are" in line


def test_weights_of_the_first_layers_serve_a_cut():
    write_net([CONV], signed(112))
    expected = run()
    write_net([CONV, CONV], signed(112))
    assert_same(run("--to convolutional0"), expected)
    assert "convolutional1" in refusal("dnn-fold net.cfg")


def write_tree():
    parents = [-1, -1, -1, 0, 0, 2, 2, 2, 4]
    Path("net.tree").write_text("".join(f"n{i} {parent}\n" for i, parent in enumerate(parents)))
    return parents


def test_tree_softmax():
    parents = write_tree()
    sample = write_net(
        ["conv filters=9 activation=linear", "avgpool", "softmax tree=net.tree"], signed(36)
    )
    assert_as_darknet(sample, (9, 1, 1))
    scores = Network("net.cfg", "net.weights").predict(sample, (9,))
    for index, parent in enumerate(parents):
        scores[index] *= scores[parent] if parent >= 0 else 1
    scores[parents[3:]] = 0
    best = json_of("dnn-run net.onnx input.npy | dnn-decode net.onnx --json")["classes"]
    assert [item["index"] for item in best] == list(np.argsort(-scores)[:5])
    assert [item["score"] for item in best] == pytest.approx(sorted(scores)[:3:-1], rel=1e-4)


@pytest.mark.parametrize(
    ("layers", "count"),
    [
        (["convolutional filters=4 size=1 activation=mish"], 16),
        (["convolutional filters=4 size=1 activation=swish"], 16),
        ([CONV, "route layers=-1 groups=2 group_id=1"], 112),
        ([CONV, "avgpool", "scale_channels from=-2"], 112),
        ([CONV, "convolutional filters=4 size=1 activation=logistic", "sam from=-2"], 132),
    ],
)
def test_fork_layer(layers, count):
    sample = write_net(layers, signed(count))
    net = cv2.dnn.readNetFromDarknet("net.cfg", "net.weights")
    net.setInput(sample)
    assert_close(run(), [net.forward()])


@pytest.mark.parametrize("option", ["stride=2", "padding=1"])
def test_a_window_of_one_pixel_slides_like_any_other(option):
    """The original's CPU code multiplies the input as it lies, whatever the stride or padding."""
    sample = write_net([f"convolutional filters=2 size=1 {option} activation=linear"], signed(8))
    net = cv2.dnn.readNetFromDarknet("net.cfg", "net.weights")
    net.setInput(sample)
    assert_close(run(), [net.forward()])


def test_fork_windows():
    weights = signed(2 + 54).astype(np.float32)
    layer = "conv filters=2 size=3 pad=1 dilation=2 stride_x=2 stride_y=1 activation=linear"
    sample = np.pad(write_net([layer], weights)[0], [(0, 0), (2, 2), (2, 2)])
    windows = np.lib.stride_tricks.sliding_window_view(sample, (5, 5), (1, 2))[:, :, ::2, ::2, ::2]
    expected = np.einsum("cyxij,ocij->oyx", windows, weights[2:].reshape(2, 3, 3, 3))
    assert_close(run(), [(expected + weights[:2, None, None])[None]])


def test_reorg3d_is_space_to_depth():
    blocks = write_net(["reorg3d stride=2"], []).reshape(3, 5, 2, 7, 2)
    assert_same(run(), [blocks.transpose(2, 4, 0, 1, 3).reshape(1, 12, 5, 7)])


@pytest.mark.parametrize("option", ["antialiasing=1", "xnor=1", "activation=plse", "made_up=1"])
def test_option_that_is_refused(option):
    write_net([f"conv filters=2 {option}"], signed(8))
    assert option in refusal("dnn-fold net.cfg")


def test_unsupported_sections_are_named_at_once():
    write_net([CONV, "lstm output=2", CONV, "crnn"], signed(500))
    line = refusal("dnn-fold net.cfg")
    assert "lstm1" in line and "crnn3" in line and line.endswith("--to convolutional0")
    assert run("--to convolutional0")[0].shape == (1, 4, 10, 14)


def boxes_of(command):
    found = json.loads(shell(f"{command} --json").stdout)["boxes"]
    return [
        (b["index"], b["score"], b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"])
        for b in found
    ]


def assert_same_boxes(ours, theirs, pixels):
    assert len(ours) == len(theirs) > 1
    ours, theirs = np.array(ours), np.array(theirs)
    np.testing.assert_allclose(ours[:, :2], theirs[:, :2], atol=1e-3)
    np.testing.assert_allclose(ours[:, 2:], theirs[:, 2:], atol=pixels)


@pytest.mark.parametrize(
    ("head", "channels", "classes"),
    [
        ("yolo classes=3 num=3 mask=2,0 anchors=3,2,9,9,2,5", 16, 3),
        ("region classes=3 num=2 anchors=1.5,1,0.7,2 softmax=1", 16, 3),
        ("detection classes=3 coords=4 num=2 side=4 sqrt=1", 13, 3),
    ],
)
def test_head(head, channels, classes):
    layers = ["maxpool stride=3", f"conv filters={channels} activation=linear", head]
    weights = signed(4 * channels) * (1 if "detection" in head else 2)
    sample = write_net(layers, weights, size=(3, 12, 12))
    net = Network("net.cfg", "net.weights")
    net.predict(sample)
    ours = boxes_of("dnn-run net.cfg input.npy | dnn-decode net.cfg --threshold 0.1")
    assert_same_boxes(ours, net.boxes(classes, 12, 12, 0.1), pixels=1e-3)


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ([0, 1, 0, 0, 0, 0, 0, 0, 0], 1),
        ([0, 0, 5, 0, 0, 0, 0, 0, 0], 2),
        ([0, 0, 5, 0, 0, 0, 3, 0, 0], 6),
        ([5, 0, 0, 0, 3, 0, 0, 0, 0], 8),
    ],
)
def test_a_box_goes_down_the_tree_while_it_is_likely(logits, expected):
    """By the rule, since Darknet's CPU code gives NaN here."""
    write_tree()
    layers = ["conv filters=14 activation=linear", "region classes=9 anchors=1,1 tree=net.tree"]
    write_net(layers, [0] * 5 + logits + [0] * 42, size=(3, 1, 1))
    assert boxes_of("dnn-run net.cfg input.npy | dnn-decode net.cfg") == [
        (expected, 0.5, 0, 0, 1, 1)
    ]


@pytest.mark.parametrize("options", ["scale_x_y=1.2", "scale_x_y=2 new_coords=1"])
def test_fork_head(options):
    activation = "logistic" if "new_coords" in options else "linear"
    layers = [
        "maxpool size=4 stride=4",
        f"convolutional filters=6 size=1 activation={activation}",
        f"yolo classes=1 num=1 mask=0 anchors=1,2 {options}",
    ]
    sample = write_net(layers, [0, 0, 0, 0, 1, 1, *signed(18) / 2], size=(3, 12, 16))
    net = cv2.dnn.readNetFromDarknet("net.cfg", "net.weights")
    net.setInput(sample)
    rows = net.forward()
    centres, halves = rows[:, :2] * [16, 12], rows[:, 2:4] * [8, 6]
    corners = np.clip(np.hstack([centres - halves, centres + halves]), 0, [16, 12] * 2)
    expected = [(0, row[5], *box) for row, box in zip(rows, corners, strict=True) if row[5] > 0]
    ours = boxes_of("dnn-run net.cfg input.npy | dnn-decode net.cfg --threshold 0.2")
    assert_same_boxes(ours, sorted(expected, key=lambda box: -box[1]), pixels=1e-3)


@pytest.mark.parametrize(
    ("options", "power"),
    [("", None), ("nms_kind=greedynms beta_nms=2", 0.6), ("nms_kind=diounms beta_nms=0.3", 0.3)],
)
def test_nms_kind(options, power):
    """By the fork's rule, in which lengths are fractions of the photo's."""
    layers = ["maxpool size=2 stride=2", "convolutional filters=6 size=1 activation=linear"]
    layers.append(f"yolo classes=1 num=1 mask=0 anchors=5,4 {options}")
    write_net(layers, [0, 0, 0, 0, 1, 1, *signed(18) / 4], size=(3, 12, 32))
    shell("dnn-fold net.cfg -o net.onnx && dnn-run net.onnx input.npy -o heads.npy")
    planes = np.load("heads.npy")[0].astype(float)
    active = 1 / (1 + np.exp(-planes))
    centres = (np.mgrid[:6, :16][::-1] + active[:2]).reshape(2, -1).T / [16, 6]
    halves = np.exp(planes[2:4]).reshape(2, -1).T * [5 / 64, 4 / 24]
    low, high, scores = centres - halves, centres + halves, (active[4] * active[5]).ravel()

    def overlap(a, b):
        shared = (np.minimum(high[a], high[b]) - np.maximum(low[a], low[b])).clip(0).prod()
        diagonal = np.maximum(high[a], high[b]) - np.minimum(low[a], low[b])
        distance = np.sum((centres[a] - centres[b]) ** 2) / np.sum(diagonal**2)
        union = 4 * (halves[a].prod() + halves[b].prod()) - shared
        return shared / union - (distance**power if power else 0)

    kept = []
    for box in np.argsort(-scores):
        if all(overlap(better, box) <= 0.2 for better in kept):
            kept.append(box)
    ours = boxes_of("dnn-decode net.onnx heads.npy --threshold 0 --iou 0.2")
    assert [box[1] for box in ours] == pytest.approx(scores[kept], abs=1e-6)
    assert len(kept) < len(scores)


def dog():
    """As a PNG, since JPEG decoders differ."""
    Image.open(PHOTOS / "dog.jpg").save("dog.png", compress_level=0)
    return "dog.png"


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_photos_are_resized_as_in_darknet(resize):
    write_net(["dropout"], [], size=(3, 48, 40))
    ours = arrays_of(f"dnn-run net.cfg {dog()} --resize {resize}")
    assert_close(ours, [load_photo("dog.png", 40, 48, resize == "letterbox")], 1e-3)


@needs_zoo
@pytest.mark.parametrize(
    ("cfg", "size", "classes"),
    [("yolo-fastest-1.1/yolo-fastest-1.1", 320, 80), ("yolo-lite-voc/tiny-yolov2-trial3", 224, 20)],
)
def test_boxes_in_a_letterboxed_photo(cfg, size, classes):
    stem = ZOO / "darknet" / cfg
    net = Network(f"{stem}.cfg", f"{stem}.weights")
    net.predict(load_photo(dog(), size, size, letterbox=True))
    shell(f"grep -v nms_kind {stem}.cfg > net.cfg")  # the original Darknet lacks that option
    shell(f"dnn-fold net.cfg -w {stem}.weights --darknet-bn cpu --resize letterbox -o net.onnx")
    ours = boxes_of(
        "dnn-run net.onnx dog.png | dnn-decode net.onnx --image dog.png --threshold 0.1"
    )
    assert_same_boxes(ours, net.boxes(classes, 768, 576, 0.1), pixels=0.1)


def test_heads_survive_cuts_and_quantizing():
    head = "yolo classes=1 num=1 anchors=1,2"
    last = "conv filters=6 activation=linear"
    write_net(["maxpool stride=4", last, head, "route layers=0", last, head], signed(48))
    found = "dnn-run {0} input.npy {1} | dnn-decode {0} --threshold 0.1"
    both = boxes_of(found.format("net.cfg", ""))
    parts = [boxes_of(found.format(f"net.cfg --to conv{i}", "")) for i in (1, 4)]
    assert all(parts) and set(both) <= set(parts[0] + parts[1])
    shell(
        "dnn-quantize net.cfg input.npy --to conv4 --activation-bits 16 --weight-bits 16 -o q.onnx"
    )
    assert_same_boxes(boxes_of(found.format("q.onnx", "")), parts[1], pixels=0.01)
    assert boxes_of(found.format("q.onnx", "--raw")) == boxes_of(found.format("q.onnx", ""))


def plan_and_run(path):
    figures = json_of(f"dnn-plan {path} --json")
    assert 0 < figures["lower_bound_bytes"] <= figures["arena_bytes"]
    outputs = arrays_of(f"dnn-run {path} --random-weights --threads 1 {PHOTOS}/dog.jpg")
    assert all(np.isfinite(output).all() and output.any() for output in outputs)


@pytest.mark.release_only
@pytest.mark.parametrize("name", FEED_FORWARD)
def test_debian_cfg_plans(name):
    assert json_of(f"dnn-plan {CFGS / name}.cfg --whole-layers --json")["macs"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", FEED_FORWARD)
def test_debian_cfg_runs(name):
    plan_and_run(CFGS / f"{name}.cfg")


@needs_zoo
@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["*.cfg", "*.prototxt"])
def test_zoo_topologies_run(pattern):
    paths = sorted((ZOO / "topologies").glob(pattern))
    assert paths
    for path in paths:
        plan_and_run(path)
