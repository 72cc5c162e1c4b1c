"""An engine in a process of its own, so that engines share no threads, memory or GPU state."""

import multiprocessing
import statistics
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

from numpy.typing import NDArray


class WorkerError(Exception):
    """The engine failed; the message has its traceback."""


class Engine:
    """One model with fixed inputs."""

    def run(self) -> Any:
        """One call, which returns when the outputs are complete."""
        raise NotImplementedError

    def output(self) -> NDArray[Any]:
        """The first output of a call."""
        raise NotImplementedError

    def time(self, seconds: float) -> float:
        """The median call of one round, in ms."""
        self.run()
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < deadline:
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1e3


def _serve(pipe: Connection, factory: Callable[..., Engine], arguments: tuple[Any, ...]) -> None:
    try:
        engine = factory(*arguments)
        pipe.send(None)
        while True:
            method, parameters = pipe.recv()
            pipe.send(getattr(engine, method)(*parameters))
    except EOFError:
        pass
    except Exception:
        pipe.send(WorkerError(traceback.format_exc(limit=-4)))


class Worker:
    """Starts making the engine at once, and does not wait for it."""

    def __init__(self, factory: Callable[..., Engine], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, factory, arguments))
        self._process.start()
        theirs.close()
        self._ready = False
        self._failure: WorkerError | None = None

    def _receive(self) -> Any:
        try:
            result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            result = WorkerError(f"the engine's process ended with status {self._process.exitcode}")
        if isinstance(result, WorkerError):
            self._failure = result
        return result

    def wait(self) -> None:
        """Until the engine is made, or has failed: the next call then says so."""
        if not self._ready:
            self._receive()
            self._ready = True

    def call(self, method: str, *parameters: Any) -> Any:
        self.wait()
        if self._failure is None:
            self._pipe.send((method, parameters))
            result = self._receive()
        if self._failure is not None:
            raise self._failure
        return result

    def close(self) -> None:
        self._process.terminate()
        self._process.join()


def alternate(workers: Mapping[str, Worker], rounds: int, seconds: float) -> dict[str, float]:
    """Each engine's best round, in ms a call."""
    times: dict[str, list[float]] = {name: [] for name in workers}
    for _ in range(rounds):
        for name, worker in workers.items():
            times[name].append(worker.call("time", seconds))
            time.sleep(0.1)  # Its threads stop spinning.
    return {name: min(values) for name, values in times.items()}
