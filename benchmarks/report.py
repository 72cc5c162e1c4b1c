"""Prints results as a Markdown table, row by row."""

import statistics
from collections.abc import Sequence
from typing import Any


class Table:
    """`columns` maps each title to the format of its numbers."""

    def __init__(self, title: str, columns: dict[str, str]) -> None:
        self.title = title
        self.rows: list[dict[str, Any]] = []
        self.faults: list[str] = []
        self._columns = columns
        print(f"\n{title}\n")
        self._print(list(columns))
        self._print(["---"] * len(columns))

    def _print(self, cells: Sequence[str]) -> None:
        widths = [len(title) for title in self._columns]
        padded = [cells[0].ljust(14), *(cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))]
        print(f"| {' | '.join(padded)} |", flush=True)

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        self._print([format(row[title], style) if title in row else "" for title, style in self._columns.items()])

    def fault(self, message: str) -> None:
        self.faults.append(message)
        print(f"FAULT: {message}", flush=True)

    def print_mean(self, column: str) -> None:
        if ratios := [row[column] for row in self.rows if column in row]:
            print(f"\nGeometric mean of {len(ratios)} rows, {column}: {statistics.geometric_mean(ratios):.2f}")
