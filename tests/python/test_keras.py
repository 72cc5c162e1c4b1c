"""Keras models that tf2onnx has converted give TensorFlow's answers."""

import catalog
import numpy as np
import pytest
import samples
import side_packages

import omnifer

pytestmark = pytest.mark.models

# Channels-last convolutions with SAME padding; and recurrent layers, which come out as loops.
EXPORT = """
import sys
sys.path.insert(0, sys.argv[1])
import keras, numpy as np, tensorflow as tf, tf2onnx
from keras import layers

keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
images = [random.random((batch, 96, 96, 3), np.float32) * 255 for batch in (8, 1)]
vision = keras.applications.MobileNetV3Small((96, 96, 3), weights=None, classes=10, classifier_activation=None)
for layer in vision.layers:
    if isinstance(layer, layers.BatchNormalization):
        layer.momentum = 0.0  # Statistics that suit the weights.
vision(images[0], training=True)

tokens = keras.Input((None,), dtype="int32")
hidden = layers.Bidirectional(layers.LSTM(24, return_sequences=True))(layers.Embedding(50, 16)(tokens))
hidden = layers.LayerNormalization()(hidden + layers.MultiHeadAttention(2, 8)(hidden, hidden))
text = keras.Model(tokens, layers.Dense(5)(layers.GRU(12)(hidden)))
sentences = [random.integers(0, 50, shape, np.int32) for shape in ((3, 11), (1, 4))]

for name, model, inputs in (("vision", vision, images), ("text", text, sentences)):
    signature = [tf.TensorSpec(model.input_shape, inputs[0].dtype, "x")]
    function = tf.function(lambda x: model(x, training=False), input_signature=signature)
    np.savez(f"{sys.argv[2]}/keras_{name}.npz", *[array for x in inputs for array in (x, function(x).numpy())])
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=f"{sys.argv[2]}/keras_{name}.onnx")
"""


@pytest.mark.parametrize("name", ["vision", "text"])
def test_it_matches_tensorflow(name, device):
    path = catalog.FOLDER / f"keras_{name}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        done = samples.python(
            EXPORT, side_packages.install("tensorflow-cpu==2.20.*", "tf2onnx==1.17.*"), path.parent, timeout=900
        )
        assert done.returncode == 0, done.stderr
    session, arrays = (
        omnifer.Session(path, device=device, precision="strict"),
        list(np.load(path.with_suffix(".npz")).values()),
    )
    for x, expected in zip(arrays[::2], arrays[1::2], strict=True):
        (actual,) = session.run({"x": x}).values()
        assert catalog.relative_error(actual, expected) < 1e-4
