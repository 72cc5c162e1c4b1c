"""OrtValue and IOBinding."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from omnifer import Error, Tensor, _arrays, _raw

from .capi.onnxruntime_pybind11_state import InvalidArgument, translate

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_ONNX_NAMES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0", "float4_e2m1fn": "float4e2m1"}


def _device(kind: str, index: int | None) -> str:
    return f"cuda:{index or 0}" if kind.lower() in ("cuda", "gpu") else kind.lower()


def _dtype(element_type: Any) -> Any:
    """From a NumPy type, or ONNX's number for one."""
    return _raw.omf_dtype_name(element_type) if isinstance(element_type, int) else element_type


def _row_major(tensor: Tensor) -> Tensor:
    """The tensor itself if it is row-major, or else such a copy."""
    step = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.strides)):
        if size > 1 and stride != step:
            return tensor.to(tensor.device)
        step *= size
    return tensor


def _element_name(dtype: str) -> str:
    return _ONNX_NAMES.get(dtype, dtype.replace("_", ""))


def _type_of(value: Any) -> str:
    """As ONNX writes it. An empty sequence or map does not say what it would hold."""
    if isinstance(value, list):
        return f"seq({_type_of(value[0]) if value else ''})"
    if isinstance(value, dict):
        key, item = next(iter(value.items()), ("", 0.0))
        # A map's numbers come as Python's, and ZipMap, which makes maps, gives float32.
        held = {str: "string", int: "int64"}.get(type(item), "float")
        return f"map({'string' if isinstance(key, str) else 'int64'},tensor({held}))"
    return f"tensor({_element_name(Tensor(value).dtype)})"


class OrtValue:
    """A tensor on some device, or another output of a run.

    A tensor is row-major, as whoever takes `data_ptr()` expects. It shares the memory of a source that is so already.
    """

    def __init__(self, value: Any) -> None:
        self._value = _row_major(Tensor(value)) if isinstance(value, (np.ndarray, np.generic, Tensor)) else value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Shares the memory of a row-major array on the host, and otherwise copies."""
        return cls(to_device(Tensor(numpy_obj), _device(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], onnx_element_type: int) -> OrtValue:
        """Reads the array's bytes as elements of a type that NumPy lacks, such as bfloat16."""
        bits = _raw.omf_dtype_bits(onnx_element_type)
        if data.dtype.hasobject or data.itemsize != (bits + 7) // 8:
            raise InvalidArgument(f"an array of {data.dtype} cannot be read as {_dtype(onnx_element_type)}")
        source = cls(data)._value
        return cls(Tensor.from_address(source.address, data.shape, _dtype(onnx_element_type), owner=source))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """A new tensor of zeros."""
        return cls(Tensor.zeros(shape, _dtype(element_type), _device(device_type, device_id)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        """From a producer, or from the capsule that one has made."""
        return cls(Tensor(data) if hasattr(data, "__dlpack__") else Tensor._own(_raw.from_dlpack(data)))

    def _get_c_value(self) -> OrtValue:
        return _CompiledValue(self._value)

    _ortvalue = property(_get_c_value)

    def _tensor(self) -> Tensor:
        if not isinstance(self._value, Tensor):
            raise RuntimeError("the OrtValue holds no tensor")
        return self._value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._tensor().__array__(dtype, copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()

    def numpy(self) -> NDArray[Any]:
        """A view on the host, and a copy from a GPU."""
        return self._tensor().numpy()

    def data_ptr(self) -> int:
        """The address of the first element, on its device."""
        return self._tensor().address

    def device_name(self) -> str:
        """ "cpu" or "cuda"."""
        return self._tensor().device.partition(":")[0]

    def shape(self) -> list[int]:
        """The size along each axis."""
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """The type as ONNX writes it, such as "tensor(float)"."""
        return _type_of(self._value)

    def element_type(self) -> int:
        """ONNX's number for the type of the elements."""
        first = self._value[0] if isinstance(self._value, list) else self._tensor()
        return _arrays.dtype_code(Tensor(first).dtype)

    def tensor_size_in_bytes(self) -> int:
        """The bytes that the elements take."""
        return self._tensor().nbytes

    def has_value(self) -> bool:
        """False for an empty optional."""
        return self._value is not None

    def is_tensor(self) -> bool:
        """Whether it holds a tensor."""
        return isinstance(self._value, Tensor)

    def is_tensor_sequence(self) -> bool:
        """Whether it holds a sequence."""
        return isinstance(self._value, list) and not any(isinstance(item, dict) for item in self._value)

    def is_sparse_tensor(self) -> bool:
        """Always False: Omnifer has no sparse tensors."""
        return False

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        """For numbers on any device. `data` has as many elements, of the same type, in any shape."""
        target, source = self._tensor(), (data if isinstance(data, OrtValue) else OrtValue(data))._tensor()
        if math.prod(source.shape) != math.prod(target.shape):
            raise RuntimeError(f"cannot update an OrtValue of shape {target.shape} from one of shape {source.shape}")
        try:
            if source.shape != target.shape:
                source = Tensor.from_address(source.address, target.shape, source.dtype, source.device, owner=source)
            target.copy_from(source)
        except Error as error:
            raise translate(error) from None


class _CompiledValue(OrtValue):
    """onnxruntime's class wraps a compiled one, for which libraries reach."""

    to_dlpack = OrtValue.__dlpack__


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    """Copies each value into its counterpart, and returns when that is done."""
    if len(src) != len(dst):
        raise InvalidArgument("expected as many destinations as sources")
    for source, target in zip(src, dst):
        target.update_inplace(source)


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
        self._outputs: dict[str, Any] = {}  # of the last run

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Takes an input from an array."""
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        """Takes an input from memory that the caller keeps alive."""
        self._inputs[name] = Tensor.from_address(
            buffer_ptr, shape, _dtype(element_type), _device(device_type, device_id)
        )

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        """Takes an input from an OrtValue."""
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
        """Asks for an output on a device, or in the memory at `buffer_ptr`."""
        device = _device(device_type, device_id)
        if buffer_ptr is None:
            self._targets[name] = device
        elif element_type is None or shape is None:
            raise ValueError("element_type and shape must come with buffer_ptr")
        else:
            self._targets[name] = Tensor.from_address(buffer_ptr, shape, _dtype(element_type), device)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Has an output written into an OrtValue."""
        self._targets[name] = ortvalue._value

    def synchronize_inputs(self) -> None:
        """Does nothing: a run waits for the default stream, or for `user_compute_stream`."""

    def synchronize_outputs(self) -> None:
        """Does nothing: a run returns when its outputs are complete."""

    def get_outputs(self) -> list[OrtValue]:
        """The outputs of the last run, in the order in which they were bound."""
        return [OrtValue(output) for output in self._bound_outputs()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        """The same, copied to the host."""
        outputs = self._bound_outputs()
        return [output.to("cpu").numpy() if isinstance(output, Tensor) else to_host(output) for output in outputs]

    def _bound_outputs(self) -> list[Any]:
        """A tensor that was given is its output even before a run. Any other is None until then."""
        targets = self._targets.items()
        return [self._outputs.get(name) if isinstance(target, str) else target for name, target in targets]

    def clear_binding_inputs(self) -> None:
        """Forgets the inputs."""
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        """Forgets the outputs, and where they go."""
        self._targets.clear()
        self._outputs = {}
