"""The report's pictures, as inline SVG."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from worker.evaluation.markup import Markup, element
from worker.evaluation.metrics import NOTHING, CoveragePoint, ReliabilityBin

_WIDTH, _HEIGHT = 440, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 424, 14, 292
_CELL = 30
_NAME_CHARACTERS = 28


@dataclass(frozen=True)
class _Axes:
    """Shares on both axes; the vertical one starts at `floor`."""

    x_title: str
    y_title: str
    floor: float = 0.0

    def at(self, x: float, y: float) -> tuple[float, float]:
        return _LEFT + x * (_RIGHT - _LEFT), _BOTTOM - (y - self.floor) / (1 - self.floor) * (_BOTTOM - _TOP)

    def line(self, points: Sequence[tuple[float, float]], style: str) -> Markup:
        path = " ".join("{:.1f},{:.1f}".format(*self.at(x, y)) for x, y in points)
        return element("polyline", points=path, class_=style)

    def dot(self, x: float, y: float, radius: float, tooltip: str) -> Markup:
        left, top = self.at(x, y)
        return element("circle", element("title", tooltip), cx=left, cy=top, r=radius, class_="dot")

    def draw(self, *marks: Markup) -> Markup:
        parts = []
        for step in range(6):
            x, y = step / 5, self.floor + step / 5 * (1 - self.floor)
            left, top = self.at(x, y)
            parts += [
                self.line([(0, y), (1, y)], "grid"),
                element("text", f"{x:.0%}", x=left, y=_BOTTOM + 18, text_anchor="middle"),
                element("text", f"{y:.0%}", x=_LEFT - 8, y=top + 4, text_anchor="end"),
            ]
        upright = f"translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
        return element(
            "svg",
            *parts,
            element("text", self.x_title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 8, text_anchor="middle"),
            element("text", self.y_title, transform=upright, text_anchor="middle"),
            *marks,
            viewBox=f"0 0 {_WIDTH + 8} {_HEIGHT}",
            role="img",
            aria_label=f"{self.y_title} against {self.x_title.lower()}",
        )


def reliability_plot(bins: Sequence[ReliabilityBin]) -> Markup:
    axes = _Axes("Confidence", "Share right")
    largest = max((part.examples for part in bins), default=1)
    return axes.draw(
        axes.line([(0, 0), (1, 1)], "ideal"),
        axes.line([(part.confidence, part.accuracy) for part in bins], "curve"),
        *(
            axes.dot(
                part.confidence,
                part.accuracy,
                2.5 + 7 * math.sqrt(part.examples / largest),
                f"{part.examples:,} texts at confidence {part.confidence:.2f}: {part.accuracy:.1%} right",
            )
            for part in bins
        ),
    )


def coverage_plot(points: Sequence[CoveragePoint]) -> Markup:
    lowest = min((point.precision for point in points), default=0.0)
    axes = _Axes("Coverage", "Precision", floor=min(math.floor(lowest * 10) / 10, 0.9))
    return axes.draw(
        axes.line([(point.coverage, point.precision) for point in points], "curve"),
        *(
            axes.dot(
                point.coverage,
                point.precision,
                1.8,
                f"Confidence {point.min_confidence:.3f} or more: {point.coverage:.1%} of texts,"
                f" {point.precision:.1%} right",
            )
            for point in points
        ),
    )


def confusion_matrix(labels: Sequence[str], shown: Sequence[int], counts: Counter[tuple[int, int]]) -> Markup:
    """Rows are true labels. A cell's shade is its share of the row."""
    other = len(labels)
    names = {at: labels[at] for at in shown} | {other: "(another label)", NOTHING: "(none)"}
    cells, totals = Counter[tuple[int, int]](), Counter[int]()
    for (true, given), count in counts.items():
        cells[true, given if given in names else other] += count
        totals[true] += count
    columns = [*shown, *(extra for extra in (other, NOTHING) if any(cells[true, extra] for true in shown))]
    margin = 16 + 7 * min(max((len(names[at]) for at in columns), default=0), _NAME_CHARACTERS)

    parts = []
    for number, given in enumerate(columns):
        upright = f"translate({margin + (number + 0.5) * _CELL + 4} {margin - 6}) rotate(-90)"
        parts.append(_name(names[given], transform=upright))
    for row, true in enumerate(shown):
        top = margin + row * _CELL
        parts.append(_name(names[true], x=margin - 6, y=top + _CELL / 2 + 4, text_anchor="end"))
        for column, given in enumerate(columns):
            left, count = margin + column * _CELL, cells[true, given]
            parts.append(element("rect", x=left, y=top, width=_CELL, height=_CELL, class_="grid"))
            if count:
                kind = "right" if given == true else "none" if given == NOTHING else "wrong"
                tooltip = f"{names[true]} → {names[given]}: {count:,} of {totals[true]:,}"
                parts.append(_matrix_cell(left, top, count, count / totals[true], kind, tooltip))
    width, height = margin + len(columns) * _CELL + 1, margin + len(shown) * _CELL + 1
    return element("svg", *parts, width=width, height=height, role="img", aria_label="Confusion matrix")


def _name(name: str, **placement: object) -> Markup:
    short = name if len(name) <= _NAME_CHARACTERS else name[: _NAME_CHARACTERS - 1] + "…"
    return element("text", short, element("title", name), **placement)


def _matrix_cell(left: int, top: int, count: int, share: float, kind: str, tooltip: str) -> Markup:
    # The root keeps a rare mistake visible beside a full diagonal.
    shade = 0.06 + 0.6 * math.sqrt(share)
    figure = str(count) if count < 10_000 else f"{count // 1000}k"
    return element(
        "g",
        element("title", tooltip),
        element("rect", x=left, y=top, width=_CELL, height=_CELL, class_=kind, fill_opacity=shade),
        element("text", figure, x=left + _CELL / 2, y=top + _CELL / 2 + 4, class_="count"),
    )
