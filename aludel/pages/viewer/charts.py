"""Line charts as inline SVG. Each series has its own mark as well as its own colour."""

import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from ..page import Html, tag

_MARKS = "\u25cf\u25a0\u25b2\u25c6\u25bc\u25cb\u25a1"
_COLOURS = 5
_RIGHT, _TOP, _BOTTOM = 296, 12, 130
_DIGIT_WIDTH, _MARK_WIDTH = 8.5, 14


class Mark(NamedTuple):
    """One point of a line. ``address`` is that of the list of its runs."""

    version: int
    value: float
    name: str
    address: str


def _format_number(value: float) -> str:
    """Write a number with no exponent."""
    return f"{Decimal(f'{value:.6g}'):,f}"


def _pick_style(index: int) -> tuple[str, str]:
    return _MARKS[index % len(_MARKS)], f"s{index % _COLOURS}"


def render_legend(names: Sequence[str]) -> Html:
    marks = (tag("span", _pick_style(index)[0], class_=_pick_style(index)[1]) for index in range(len(names)))
    return tag("p", *(tag("span", mark, f" {name}") for mark, name in zip(marks, names, strict=True)), class_="legend")


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value)) if value > 0 else 1
    return next(unit * step for step in (1, 2, 4, 6, 8, 10, 20) if unit * step >= value)


def render_chart(title: str, versions: int, lines: Sequence[Sequence[Mark]], top: float | None, remark: str) -> Html:
    marks = [mark for line in lines for mark in line]
    if not marks:
        return tag("div", tag("h3", title), tag("p", "Not measured.", class_="dim"), class_="card")
    highest = top or _round_up(max(mark.value for mark in marks))
    ticks = {value: _format_number(value) for value in (0, highest / 2, highest)}
    left = 8 + _DIGIT_WIDTH * max(map(len, ticks.values()))
    column = (_RIGHT - left) / versions
    counts = Counter(mark.version for mark in marks)
    drawn_so_far: Counter[int] = Counter()

    def x(version: int, offset: float = 0) -> float:
        return round(left + column * (version - 0.5) + offset, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / highest, 1)

    parts = []
    for value, text in ticks.items():
        parts.append(tag("line", x1=left, x2=_RIGHT, y1=y(value), y2=y(value)))
        parts.append(tag("text", text, x=left - 6, y=y(value) + 4, text_anchor="end"))
    for version in range(1, versions + 1, math.ceil(versions / 6)):
        parts.append(tag("text", f"v{version}", x=x(version), y=_BOTTOM + 22, text_anchor="middle"))
    links = []
    for index, line in enumerate(lines):
        symbol, colour = _pick_style(index)
        corners = []
        for mark in line:
            # The marks of one version stand side by side, so that equal ones do not hide each other.
            count = counts[mark.version]
            offset = (drawn_so_far[mark.version] - (count - 1) / 2) * min(_MARK_WIDTH, column / count)
            drawn_so_far[mark.version] += 1
            across, down = x(mark.version, offset), y(mark.value)
            corners.append(f"{across},{down}")
            sign = tag("text", symbol, x=across, y=down + 5, text_anchor="middle", class_=f"mark {colour}")
            tip = tag("title", f"{mark.name}, v{mark.version}: {_format_number(mark.value)}")
            links.append(tag("a", tip, sign, href=mark.address))
        parts.append(tag("polyline", points=" ".join(corners), class_=colour))
    picture = tag("svg", *parts, *links, viewBox="0 0 300 160", role="group", aria_label=f"{title} by version")
    return tag("div", tag("h3", title), picture, tag("span", remark, class_="dim"), class_="card")
