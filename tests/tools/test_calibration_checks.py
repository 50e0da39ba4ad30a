"""Calibration samples that would spoil the ranges are named, and ordinary ones are not."""

import numpy as np
import pytest
from graphs import Graph
from onnx_models import noise
from support import FASHION, refusal, shell

COMMAND = "dnn-quantize model.onnx good.npy other.npy --no-tuning -o fixed.onnx"


@pytest.fixture
def samples(in_scratch_folder):
    graph = Graph((1, 3, 8, 8))
    graph.save("model.onnx", graph.add("Conv", "input", noise(4, 3, 3, 3)))
    random = np.random.default_rng(0)
    np.save("good.npy", random.random((10, 3, 8, 8), np.float32))
    return random.random((10, 3, 8, 8), np.float32)


def warnings_of(command):
    lines = shell(command).stderr.decode().splitlines()
    return [line for line in lines if " of input " in line]


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_value_that_is_no_number_is_refused(samples, value):
    samples[7, 1, 0, 2] = value
    np.save("other.npy", samples)
    assert "other.npy: sample 7 is NaN or infinite at element 66" in refusal(COMMAND)


def test_blank_images_are_named(samples):
    samples[[3, 5]] = np.array([0.1, 0.2, 0.3])[:, None, None]
    np.save("other.npy", samples)
    (line,) = warnings_of(COMMAND)
    assert "other.npy: sample 3 (and 1 more of 20) of input 'input' is constant: " in line


def test_a_set_of_nothing_but_zeros_voids_the_figures(samples):
    np.save("other.npy", samples * 0)
    (line,) = warnings_of(COMMAND.replace("good.npy", ""))
    assert "no range or SQNR holds" in line


@pytest.mark.parametrize("place", [np.s_[4], np.s_[4, 0, 0, 0]])
def test_an_outlier_is_named(samples, place):
    samples[place] *= -255
    np.save("other.npy", samples)
    (line,) = warnings_of(COMMAND)
    assert f"other.npy: sample 4 of input 'input' reaches {samples.min():.3g}, " in line


@pytest.mark.parametrize(
    ("factor", "options", "is_far"),
    [(1, "--std 255", False), (255, "--std 255", True), (1, "--std 1", True), (255, "", False)],
)
def test_arrays_are_held_against_the_models_preprocessing(samples, factor, options, is_far):
    np.save("other.npy", samples * factor)
    lines = warnings_of(f"{COMMAND.replace('good.npy', '')} {options}")
    assert ["other.npy: sample 0 (and 9 more of 10)" in line for line in lines] == [True] * is_far


def test_real_photos_and_wide_noise_pass(samples):
    np.save("other.npy", np.random.default_rng(1).laplace(size=samples.shape).astype(np.float32))
    assert not warnings_of(COMMAND)
    photos = f"{FASHION}/model.onnx {FASHION}/samples --std 255"
    assert not warnings_of(f"dnn-quantize {photos} --no-tuning -o fixed.onnx")


@pytest.mark.parametrize(("std", "is_far"), [(1, True), (255, False), (65025, True)])
def test_a_profile_is_held_against_the_models_preprocessing(std, is_far):
    model = f"{FASHION}/model.onnx"
    shell(f"dnn-profile {model} {FASHION}/samples --std {std} --save profile.json")
    lines = warnings_of(f"dnn-quantize {model} --std 255 --profile profile.json -o model8.onnx")
    assert ["the profile of input" in line for line in lines] == [True] * is_far
