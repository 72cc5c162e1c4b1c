"""Where onnxruntime keeps its exception classes."""
