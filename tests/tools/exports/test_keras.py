"""Keras 3 models as TensorFlow converts them, against Keras or LiteRT's reference kernels."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from keras import layers
from support import arrays_of, assert_close, assert_same


def mobilenet():
    return keras.applications.MobileNetV2(
        (96, 96, 3), alpha=0.35, weights=None, classes=10, classifier_activation=None
    )


def unet():
    """Keras 3 spells the upsampling with Tile and Reshape."""
    image = keras.Input((32, 32, 3))
    skip = layers.Conv2D(8, 3, padding="same", activation="relu")(image)
    x = layers.MaxPooling2D(4)(layers.BatchNormalization()(skip))
    x = layers.UpSampling2D()(layers.Conv2DTranspose(8, 2, strides=2)(x))
    x = layers.Conv2D(4, 3, padding="same")(layers.Concatenate()([x, skip]))
    return keras.Model(image, layers.Softmax()(x))


def sensor_network():
    x = signal = keras.Input((128, 6))
    for rate in (1, 2, 4):
        x = layers.Conv1D(16, 5, padding="causal", dilation_rate=rate, activation="relu")(x)
        x = layers.MaxPooling1D()(x)
    return keras.Model(signal, layers.Dense(6)(layers.GlobalAveragePooling1D()(x)))


def network_and_samples(build):
    """The batch norms take their statistics from the samples, so that the signal does not fade."""
    keras.utils.set_random_seed(1)
    network = build()
    samples = np.random.default_rng(1).random((8, 1, *network.input_shape[1:]), dtype=np.float32)
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(layer.beta + 1)
    network(samples[:, 0], training=True)
    return network, samples


@pytest.mark.parametrize("build", [unet, sensor_network])
def test_a_float_file_gives_the_results_of_keras(build):
    network, samples = network_and_samples(build)
    Path("model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    np.save("input.npy", samples[0])
    assert_close(arrays_of("dnn-run model.tflite input.npy"), [network(samples[0]).numpy()])


@pytest.mark.parametrize("build", [mobilenet, sensor_network])
def test_an_integer_file_gives_the_bits_of_litert(build):
    """LiteRT has no reference kernel for the U-Net's Tile in 8 bits."""
    network, samples = network_and_samples(build)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path("model.tflite").write_bytes(converter.convert())
    levels = (samples[0] * 255 - 128).astype(np.int8)
    np.save("input.npy", levels)

    litert = Interpreter("model.tflite", experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    litert.set_tensor(litert.get_input_details()[0]["index"], levels)
    litert.invoke()
    expected = litert.get_tensor(litert.get_output_details()[0]["index"])
    assert len(np.unique(expected)) > 2
    for plan in ("", "--smallest"):
        assert_same(arrays_of(f"dnn-run model.tflite input.npy {plan}"), [expected])
