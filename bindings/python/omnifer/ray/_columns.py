"""Arrow's columns as arrays, and back. Only those that the model reads are converted, so the rest keep their types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ray.data.block import BlockAccessor
from ray.data.extensions import ArrowTensorArray

from .._errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _to_array(name: str, column: Any) -> NDArray[Any]:
    if column.null_count:  # They would turn into NaN.
        raise InvalidArgumentError(f'the column "{name}" has nulls: filter or fill them first')
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type) or pa.types.is_fixed_size_list(column.type):
        lengths = pc.list_value_length(column).to_numpy()
        items = _to_array(name, pc.list_flatten(column))
        if len(set(lengths)) <= 1:
            return items.reshape(len(column), lengths.max(initial=0), *items.shape[1:])
        return np.fromiter(np.split(items, lengths.cumsum()[:-1]), object, len(column))
    return BlockAccessor.for_block(pa.table({name: column})).to_numpy(name)


class Columns(Mapping[str, "NDArray[Any]"]):
    """A batch's columns by name. Lists of one length become an axis, and others an array of arrays."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise KeyError(f'there is no column "{name}" among {list(self)}')
        return _to_array(name, self._table.column(name))

    def __contains__(self, name: object) -> bool:
        return name in self._table.column_names

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.column_names)

    def __len__(self) -> int:
        return self._table.num_columns


def _to_column(rows: Any) -> Any:
    if isinstance(rows, list):
        if not isinstance(rows[0], dict):
            return pa.array(rows)
        # As ZipMap gives them. Arrow would take each for a struct.
        keys, values = (pa.array([item for row in rows for item in part(row)]) for part in (dict.keys, dict.values))
        return pa.MapArray.from_arrays(np.cumsum([0, *map(len, rows)], dtype=np.int32), keys, values)
    if rows.dtype.type.__module__ == "ml_dtypes":  # Arrow has none of its types.
        rows = rows.astype(np.float32)
    return pa.array(rows) if rows.ndim == 1 else ArrowTensorArray.from_numpy(rows)


def with_columns(table: Any, columns: Mapping[str, Any]) -> Any:
    """The table with more columns, each an array or a list with one item for each row."""
    for name, values in columns.items():
        if name in table.column_names:
            raise InvalidArgumentError(f'the dataset already has a column "{name}": rename one, or give `finish`')
        rows = values if isinstance(values, list) else np.asarray(values)
        shape = [len(rows)] if isinstance(rows, list) else list(rows.shape)
        if shape[:1] != [table.num_rows]:
            raise InvalidArgumentError(
                f'"{name}" has the shape {shape} in a batch of {table.num_rows} rows, so it cannot be a column: '
                "leave it out of `outputs`, or give `finish`"
            )
        table = table.append_column(name, _to_column(rows))
    return table
