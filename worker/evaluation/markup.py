"""Builds HTML and SVG in which every plain string is escaped."""

import html
from collections.abc import Iterable


class Markup(str):
    """A string that is HTML already."""

    __slots__ = ()


def element(name: str, *children: str, **attributes: object) -> Markup:
    """`class_` stands for `class`, and `text_anchor` for `text-anchor`."""
    opening = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(_short(value))}"'
        for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Markup) else html.escape(child) for child in children)
    return Markup(f"<{name}{opening}>{content}</{name}>")


def table(headings: Iterable[str], rows: Iterable[Iterable[str | int | float]]) -> Markup:
    """Columns of numbers are aligned right."""
    body = [list(row) for row in rows]
    kinds = ["text" if isinstance(value, str) else "number" for value in body[0]]
    head = (element("th", heading, class_=kind) for heading, kind in zip(headings, kinds, strict=True))
    lines = (
        element(
            "tr", *(element("td", _cell(value), class_=kind) for value, kind in zip(row, kinds, strict=True))
        )
        for row in body
    )
    return element("table", element("thead", element("tr", *head)), element("tbody", *lines))


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        # Isolated, so that right-to-left text cannot reorder its neighbours.
        return element("bdi", value)
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _short(value: object) -> str:
    return str(round(value, 2) if isinstance(value, float) else value)
