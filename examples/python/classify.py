"""Classifies a handwritten digit with the bundled model."""

from pathlib import Path

import numpy as np

import omnifer

DIGITS = Path(__file__).resolve().parents[1] / "digits"


def main() -> None:
    pixels = np.loadtxt(DIGITS / "seven.txt", dtype=np.float32)
    for row in pixels:
        print("".join(" .:*#"[int(value) // 4] * 2 for value in row))

    session = omnifer.Session(DIGITS / "digits.onnx")
    probabilities = session.run({"pixels": pixels.reshape(1, 64)})["probabilities"][0]
    print(f"digit {probabilities.argmax()}, probability {probabilities.max():.3f}, on {session.device}")


if __name__ == "__main__":
    main()
