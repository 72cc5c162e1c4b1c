"""What libraries import of onnxruntime's Python tools merely to run a model, for where it is not installed."""
