"""Draws the GPU benchmark's ratios as a bar chart in SVG: a group for each model, and a bar for each batch size."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 640, 130, 40, 58, 30
BAR, GAP = 14, 6
LONGEST = 3
# They stay apart for the colour-blind.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")


def _text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{color}"/>'


def draw(title: str, rows: Sequence[Mapping[str, Any]], column: str) -> str:
    """Each row has a "model", the ratio under `column`, and perhaps a "batch". A bar ends at LONGEST."""
    models, batches = (list(dict.fromkeys(row.get(key) for row in rows)) for key in ("model", "batch"))
    group = BAR * len(batches) + GAP
    bottom = TOP + group * len(models)
    halves = math.ceil(2 * min(LONGEST, max(1, *(row[column] for row in rows))))
    unit = 2 * (WIDTH - LEFT - RIGHT) / halves
    parts = [_box(0, 0, WIDTH, bottom + BOTTOM, "white"), _text(12, 22, title, more=' font-weight="bold"')]
    for number, batch in enumerate(filter(None, batches)):
        x = LEFT + 90.0 * number
        parts += [_box(x, 35, 10, 10, COLORS[number % len(COLORS)]), _text(x + 15, 44, f"batch {batch}")]
    for half in range(halves + 1):
        x = LEFT + half * unit / 2
        parts.append(_box(x, TOP, 1, bottom - TOP, "#555" if half == 2 else "#ddd"))
        parts.append(_text(x, bottom + 16, "1 (the peer)" if half == 2 else f"{half / 2:g}", "middle"))
    parts += [_text(LEFT - 8, TOP + (i + 0.5) * group + 4, str(model), "end") for i, model in enumerate(models)]
    for row in rows:
        number = batches.index(row.get("batch"))
        length = min(row[column], LONGEST) * unit
        y = TOP + GAP / 2 + models.index(row["model"]) * group + number * BAR
        parts.append(_box(LEFT, y, length, BAR - 1, COLORS[number % len(COLORS)]))
        parts.append(_text(LEFT + length + 4, y + 11, f"{row[column]:.2f}"))
    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([head, f"<title>{escape(title)}</title>", *parts, "</svg>", ""])
