"""Stands in for onnxruntime.transformers."""
