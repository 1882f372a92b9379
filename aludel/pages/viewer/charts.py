"""Line charts as inline SVG. Each series has its own mark as well as its own colour."""

import math
from collections.abc import Mapping, Sequence

from ..page import Html, join, tag

_MARKS = "\u25cf\u25a0\u25b2\u25c6\u25bc\u25cb\u25a1"
_COLOURS = 5
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 280, 12, 130
Series = dict[int, tuple[float, str]]  # For each version that has a value: that, and the address of its runs.


def _style(index: int) -> tuple[str, str]:
    return _MARKS[index % len(_MARKS)], f"s{index % _COLOURS}"


def legend(names: Sequence[str]) -> Html:
    marks = (tag("span", _style(index)[0], class_=_style(index)[1]) for index in range(len(names)))
    return tag("p", *(tag("span", mark, f" {name}") for mark, name in zip(marks, names, strict=True)), class_="legend")


def _ceiling(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value)) if value > 0 else 1
    return next(unit * step for step in (1, 2, 4, 6, 8, 10, 20) if unit * step >= value)


def chart(title: str, versions: int, lines: Mapping[str, Series], top: float | None, remark: str) -> Html:
    known = [value for series in lines.values() for value, _ in series.values()]
    if not known:
        return tag("div", tag("h3", title), tag("p", "Not measured.", class_="dim"), class_="card")
    highest = top or _ceiling(max(known))

    def x(version: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * ((version - 1) / (versions - 1) if versions > 1 else 0.5), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / highest, 1)

    parts = []
    for value in (0, highest / 2, highest):
        parts.append(tag("line", x1=_LEFT - 12, x2=_RIGHT + 12, y1=y(value), y2=y(value)))
        parts.append(tag("text", f"{value:,g}", x=_LEFT - 18, y=y(value) + 4, text_anchor="end"))
    for version in range(1, versions + 1, math.ceil(versions / 6)):
        parts.append(tag("text", f"v{version}", x=x(version), y=_BOTTOM + 22, text_anchor="middle"))
    for index, (name, series) in enumerate(lines.items()):
        mark, colour = _style(index)
        drawn = [tag("polyline", points=" ".join(f"{x(version)},{y(point[0])}" for version, point in series.items()))]
        for version, (value, address) in series.items():
            sign = tag("text", mark, x=x(version), y=y(value) + 5, text_anchor="middle", class_="mark")
            drawn.append(tag("a", tag("title", f"{name}, v{version}: {value:g}"), sign, href=address))
        parts.append(tag("g", *drawn, class_=colour))
    picture = tag("svg", join(parts), viewBox="0 0 300 160", role="group", aria_label=f"{title} by version")
    return tag("div", tag("h3", title), picture, tag("span", remark, class_="dim"), class_="card")
