"""Real frozen graphs against TensorFlow."""

import numpy as np
import pytest
from support import (
    ZOO,
    arrays_of,
    assert_close,
    assert_same,
    needs_zoo,
    refusal,
    run_onnxruntime,
    shell,
)
from zoo import case_names, load_case

pytestmark = needs_zoo

INCEPTION = ZOO / "topologies/inception5h_reconstructed"


@pytest.mark.parametrize("name", case_names("tensorflow"))
def test_case(name):
    case = load_case(name)
    assert_close(arrays_of(f"dnn-run {case.model} {case.input}"), case.expected)
    shell(f"dnn-fold {case.model} -o folded.onnx")
    assert_close(arrays_of(f"cat folded.onnx | dnn-run - {case.input}"), case.expected)
    assert_close(run_onnxruntime("folded.onnx", np.load(case.input)), case.expected)


@pytest.mark.release_only
def test_a_bare_topology_runs_alike_from_text_and_binary():
    sample = np.random.default_rng(0).normal(size=(1, 224, 224, 3)).astype(np.float32)
    np.save("input.npy", sample)
    assert "--random-weights" in refusal(f"dnn-run {INCEPTION}.pb input.npy")
    shell(f"dnn-plan {INCEPTION}.pb --shape 1x224x224x3")
    shell(f"dnn-fold {INCEPTION}.pb --random-weights -o folded.onnx")
    binary = arrays_of(f"dnn-run {INCEPTION}.pb --random-weights input.npy")
    assert_close(binary, run_onnxruntime("folded.onnx", sample))
    assert binary[-1].max() > 1.1 * binary[-1].min()
    assert_same(arrays_of(f"dnn-run {INCEPTION}.pbtxt --random-weights input.npy"), binary)


def test_an_audio_front_end_is_named():
    message = refusal(f"dnn-fold {ZOO}/tensorflow/ds-cnn-s/DS_CNN_S.pb")
    assert all(kind in message for kind in ("DecodeWav", "AudioSpectrogram", "Mfcc"))
