"""Runs a model over a Ray dataset, on as many machines as the cluster has. It needs the extra "ray".

scored = omnifer.ray.predict(ray.data.read_parquet("rows"), "model.onnx")
"""

try:
    import ray.data  # noqa: F401
except ImportError as error:
    raise ImportError(f'omnifer.ray needs Ray Data ({error}). Install Omnifer with its extra "ray".') from error

from ._predictor import predict

__all__ = ["predict"]
predict.__module__ = __name__
