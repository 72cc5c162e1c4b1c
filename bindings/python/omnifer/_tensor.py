"""Tensor: elements on the host or on a GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from . import _arrays, _dlpack, _raw
from ._arrays import Handle
from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Tensor:
    """Elements on the host or on a GPU, exchanged with other libraries through DLPack.

    `Tensor(data)` shares the memory of a NumPy array or of any DLPack producer, such as a PyTorch tensor.
    Strings, types smaller than a byte and nested lists are copied. Memory that comes read-only stays so.
    """

    __slots__ = ("_handle", "_writable")

    def __init__(self, data: Any) -> None:
        self._handle: Handle
        self._writable: bool
        if isinstance(data, Tensor):
            self._handle, self._writable = data._handle, data._writable
        elif hasattr(data, "__dlpack__") and not isinstance(data, np.ndarray):
            self._handle = _dlpack.take(data)
            self._writable = not _raw.omf_tensor_read_only(self._handle)
        else:
            array = np.asarray(data)
            self._handle, self._writable = _arrays.from_array(array), array.flags.writeable

    @classmethod
    def _own(cls, handle: Handle) -> Tensor:
        tensor = cls.__new__(cls)
        tensor._handle, tensor._writable = handle, True
        return tensor

    @classmethod
    def zeros(cls, shape: Sequence[int], dtype: DTypeLike = "float32", device: str = "cpu") -> Tensor:
        """A new row-major tensor of zeros or empty strings."""
        return cls._own(_raw.omf_tensor_create(_arrays.dtype_code(dtype), shape, device))

    @classmethod
    def from_address(
        cls,
        address: int,
        shape: Sequence[int],
        dtype: DTypeLike,
        device: str = "cpu",
        *,
        strides: Sequence[int] | None = None,
        owner: object = None,
    ) -> Tensor:
        """A tensor over memory that nothing checks. `strides` count elements. It keeps `owner` alive."""
        if strides is not None and len(strides) != len(shape):
            raise InvalidArgumentError(f"expected {len(shape)} strides, got {len(strides)}")
        return cls._own(_raw.omf_tensor_wrap(_arrays.dtype_code(dtype), shape, strides, address, device, owner))

    @property
    def dtype(self) -> str:
        """The element type as NumPy and ml_dtypes name it, such as "float32", or "string"."""
        return _raw.omf_dtype_name(_raw.omf_tensor_dtype(self._handle))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size along each axis."""
        return _arrays.shape_of(self._handle)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return tuple(_raw.omf_tensor_stride(self._handle, axis) for axis in range(_raw.omf_tensor_rank(self._handle)))

    @property
    def nbytes(self) -> int:
        """What the elements take in row-major order; 0 for strings."""
        return _raw.omf_tensor_byte_size(self._handle)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return _raw.omf_tensor_device(self._handle)

    @property
    def address(self) -> int:
        """Of the first element, on the tensor's device."""
        return _raw.omf_tensor_data(self._handle)

    def to(self, device: str) -> Tensor:
        """A row-major copy on `device`."""
        return Tensor._own(_raw.omf_tensor_copy_to(self._handle, device))

    def copy_from(self, source: Any) -> None:
        """Overwrites a row-major tensor of numbers with an array or a tensor of its type and shape, on any device."""
        if not self._writable:
            raise InvalidArgumentError("the tensor to copy into is read-only")
        _raw.omf_tensor_copy_from(self._handle, Tensor(source)._handle)

    def numpy(self) -> NDArray[Any]:
        """The elements as an array: a view of a host tensor, and a copy of one on a GPU."""
        if self.device != "cpu":
            return self.to("cpu").numpy()
        array = _arrays.to_array(self._handle)
        if not self._writable:
            array.flags.writeable = False
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        converted = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and converted.size and converted.ctypes.data != self.address:
            raise ValueError(f"{self!r} cannot become this array without a copy")
        return converted

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, index = self.device.partition(":")
        return (_dlpack.CPU, 0) if kind == "cpu" else (_dlpack.CUDA, int(index))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        kind, index = dl_device or self.__dlpack_device__()
        if kind not in (_dlpack.CPU, _dlpack.CUDA):
            raise BufferError(f"cannot export to DLPack device type {kind}")
        versioned = max_version is not None and max_version[0] >= 1
        # Some consumers, such as PyTorch, ignore the read-only flag. So only one that forbids a copy gets such memory.
        shareable = self._writable or (versioned and copy is False)
        must_copy = (kind, index) != self.__dlpack_device__() or not shareable
        if must_copy and copy is False:
            raise BufferError(f"cannot export {self!r} without a copy")
        source = self.to("cpu" if kind == _dlpack.CPU else f"cuda:{index}") if copy or must_copy else self
        return _raw.to_dlpack(source._handle, versioned, max(stream or 0, 0), not source._writable, source is not self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.numpy(), self.device)

    def __repr__(self) -> str:
        return f"<omnifer.Tensor {self.dtype}{list(self.shape)} on {self.device}>"


def _restore(array: NDArray[Any], device: str) -> Tensor:
    return Tensor(array).to(device)


_raw.set_tensor_type(Tensor)
