"""predict: a pool of Ray's workers, each with one session."""

from __future__ import annotations

import inspect
import os
from typing import TYPE_CHECKING, Any, Callable, Mapping, Sequence

import ray

from .._errors import InvalidArgumentError
from .._session import Session, make_options
from ._columns import Columns, with_columns
from ._shipment import Shipment

if TYPE_CHECKING:
    Named = Mapping[str, Any]


class Predictor:
    """What each worker holds."""

    def __init__(
        self,
        shipment: Shipment,
        outputs: Sequence[str] | None,
        prepare: Callable[[Named], Named] | None,
        finish: Callable[[Named, Named], Named] | None,
    ) -> None:
        self._session, self._folder = shipment.open()
        self._outputs, self._prepare, self._finish = outputs, prepare, finish

    def __call__(self, table: Any) -> Any:
        inputs = (self._prepare or self._inputs_by_name)(Columns(table))
        outputs = self._session.run(inputs, self._outputs, output_device="cpu")
        return with_columns(table, self._finish(inputs, outputs) if self._finish else outputs)

    def _inputs_by_name(self, columns: Named) -> Named:
        for port in self._session.inputs:
            if port.required and port.name not in columns:
                raise InvalidArgumentError(
                    f'the input "{port.name}" is none of the columns {list(columns)}: rename one, or give `prepare`'
                )
        inputs = {port.name: columns[port.name] for port in self._session.inputs if port.name in columns}
        for name, array in inputs.items():
            if array.dtype == object and hasattr(array.flat[0], "shape"):
                raise InvalidArgumentError(f'the rows of the column "{name}" differ in shape: pad them in `prepare`')
        return inputs


def _check(options: Named, **counts: int | None) -> None:
    """On the driver, so that a mistake is not first met by a worker."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and count > 0):
            raise InvalidArgumentError(f"{name}: expected a positive integer, got {count!r}")
    if options["device"] not in ("auto", "cpu", "cuda"):
        raise InvalidArgumentError(
            f'Ray hands out the GPUs: device is "auto", "cpu" or "cuda", not {options["device"]!r}'
        )
    arguments = inspect.signature(Session).bind(b"", **options)
    arguments.apply_defaults()
    make_options({**arguments.arguments, "operators": ()})


def predict(
    dataset: ray.data.Dataset,
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    prepare: Callable[[Named], Named] | None = None,
    finish: Callable[[Named, Named], Named] | None = None,
    outputs: Sequence[str] | None = None,
    batch_size: int = 64,
    workers: int | None = None,
    device: str = "auto",
    threads: int = 1,
    **options: Any,
) -> ray.data.Dataset:
    """The dataset with the model's outputs as further columns. Like any step of Ray Data, it runs when it is consumed.

    Args:
        model: A path on this machine, or bytes. It is sent to the workers with its external data.
        prepare: From a batch's columns, as arrays by name, to the model's inputs. By default each input is the column
            of its name.
        finish: From the model's inputs and outputs to the new columns. By default each output is a column.
        outputs: The names of those to compute; all of them by default.
        batch_size: The most rows in a run.
        workers: How many there are. By default Ray adds them while there is work and room.
        device: "cuda" gives each worker a GPU of its own. "auto" does so if the cluster has one now.
        threads: The cores that each worker reserves and uses.
        options: A Session's other options.
    """
    _check({**options, "device": device}, batch_size=batch_size, workers=workers, threads=threads)
    if not ray.is_initialized():
        ray.init()
    if device == "auto":
        device = "cuda" if ray.cluster_resources().get("GPU") else "cpu"
    return dataset.map_batches(
        Predictor,
        fn_constructor_args=(
            Shipment(model, {**options, "device": device, "threads": threads}),
            outputs,
            prepare,
            finish,
        ),
        batch_size=batch_size,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=threads,
        num_gpus=1 if device == "cuda" else 0,
        udf_modifying_row_count=False,
    )
