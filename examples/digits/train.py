"""Trains the digit classifier that the examples run, and writes digits.onnx and seven.txt beside this script.

Needs scikit-learn and onnx. The data is E. Alpaydin and C. Kaynak's "Optical Recognition of Handwritten Digits"
(UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
digits (float[batch, 64] pixels) => (float[batch, 10] probabilities) {
    scaled = Div(pixels, darkest)
    sums = Gemm(scaled, hidden_weights, hidden_bias)
    hidden = Relu(sums)
    scores = Gemm(hidden, output_weights, output_bias)
    probabilities = Softmax(scores)
}
"""
DARKEST = 16


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train_x, test_x, train_y, test_y = train_test_split(pixels, labels, test_size=0.2, random_state=0)
    classifier = MLPClassifier(hidden_layer_sizes=(32,), max_iter=1000, random_state=0).fit(train_x / DARKEST, train_y)
    print(f"accuracy on {len(test_y)} held-out digits: {classifier.score(test_x / DARKEST, test_y):.1%}")

    model = onnx.parser.parse_model(GRAPH)
    model.doc_string = "Classifies a handwritten digit from its 8x8 pixels, each from 0 (white) to 16 (black)."
    weights = {
        "darkest": DARKEST,
        "hidden_weights": classifier.coefs_[0],
        "hidden_bias": classifier.intercepts_[0],
        "output_weights": classifier.coefs_[1],
        "output_bias": classifier.intercepts_[1],
    }
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
    onnx.checker.check_model(model, full_check=True)

    folder = Path(__file__).parent
    onnx.save(model, folder / "digits.onnx")
    np.savetxt(folder / "seven.txt", test_x[test_y == 7][0].reshape(8, 8), fmt="%2d")


if __name__ == "__main__":
    main()
