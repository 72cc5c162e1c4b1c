"""OrtValue and IOBinding."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from omnifer import Tensor, _arrays, _raw

from .capi.onnxruntime_pybind11_state import InvalidArgument

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ONNX_NAMES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}


def _device(kind: str, index: int | None) -> str:
    return f"cuda:{index or 0}" if kind.lower() in ("cuda", "gpu") else kind.lower()


def _dtype(element_type: Any) -> Any:
    """From a NumPy type, or ONNX's number for one."""
    return _raw.omf_dtype_name(element_type) if isinstance(element_type, int) else element_type


class OrtValue:
    """A tensor on some device, or another output of a run."""

    def __init__(self, value: Any) -> None:
        self._value = Tensor(value) if isinstance(value, np.ndarray) else value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        device = _device(device_type, device_id)
        return cls(numpy_obj if device == "cpu" else Tensor(numpy_obj).to(device))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls(Tensor.zeros(shape, _dtype(element_type), _device(device_type, device_id)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls(Tensor(data))

    def __dlpack__(self, **options: Any) -> Any:
        return self._value.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._value.__dlpack_device__()

    def numpy(self) -> NDArray[Any]:
        return self._value.numpy()

    def data_ptr(self) -> int:
        return self._value.address

    def device_name(self) -> str:
        return self._value.device.partition(":")[0]

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        return f"tensor({_ONNX_NAMES.get(self._value.dtype, self._value.dtype.replace('_', ''))})"

    def element_type(self) -> int:
        return _arrays.dtype_code(self._value.dtype)

    def tensor_size_in_bytes(self) -> int:
        return self._value.nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, Tensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, np_arr: NDArray[Any]) -> None:
        """For numbers on the host."""
        if self.device_name() != "cpu" or _raw.omf_dtype_bits(self.element_type()) < 8:
            raise InvalidArgument("only numbers on the host can be updated in place: bind a new OrtValue instead")
        np.copyto(self.numpy(), np_arr, casting="no")


def unwrap(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


def to_host(value: Any) -> Any:
    if isinstance(value, list):
        return [to_host(item) for item in value]
    return value.numpy() if isinstance(value, Tensor) else value


def to_device(value: Any, device: str) -> Any:
    """Only a tensor is moved, and only if it is elsewhere."""
    if isinstance(value, np.ndarray):
        value = Tensor(value)
    return value.to(device) if isinstance(value, Tensor) and value.device != device else value


class IOBinding:
    """The inputs of `run_with_iobinding`, and where its outputs go."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        # For each output, the tensor to write it into, or the device on which to make one.
        self._targets: dict[str, Tensor | str] = {}
        self._outputs: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self._inputs[name] = Tensor.from_address(
            buffer_ptr, shape, _dtype(element_type), _device(device_type, device_id)
        )

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._value

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = _device(device_type, device_id)
        if buffer_ptr is None:
            self._targets[name] = device
        elif element_type is None or shape is None:
            raise ValueError("element_type and shape must come with buffer_ptr")
        else:
            self._targets[name] = Tensor.from_address(buffer_ptr, shape, _dtype(element_type), device)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue._value

    def synchronize_inputs(self) -> None:
        """Does nothing: a run waits for the default stream, or for `user_compute_stream`."""

    def synchronize_outputs(self) -> None:
        """Does nothing: a run returns when its outputs are complete."""

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(output) for output in self._outputs]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [output.to("cpu").numpy() if isinstance(output, Tensor) else to_host(output) for output in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._outputs = []
